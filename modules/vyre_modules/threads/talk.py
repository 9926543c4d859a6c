"""Taking part in a chat: messages, drafts, and stopping a turn."""

import re
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from vyre_kernel.contract import (
    Call,
    Conflict,
    Gateway,
    Id,
    Identity,
    Invalid,
    JsonObject,
    Kind,
    Limit,
    ModuleWork,
    Row,
    limits,
    new_id,
    to_json,
)
from vyre_modules.threads import access, files, journal, named, seats
from vyre_modules.threads.access import OneThread, Words, the_thread
from vyre_modules.threads.manifest import module
from vyre_modules.threads.rooms import wake_on_commit

QUEUED = 50
VYRE = {"id": "vyre", "name": "Vyre"}  # The author of what no person wrote.
_TITLE_CHARACTERS = 60
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_MENTION = re.compile(r"(?<![\w@/.])@([A-Za-z][\w-]*)(?![\w/-])")


def _mentions(text: str) -> list[str]:
    return list(dict.fromkeys(name.lower() for name in _MENTION.findall(_CODE.sub(" ", text))))


def addressed(text: str, everyone: Sequence[Row]) -> list[Row]:
    """The agents that a person's message mentions, in that order, or else the chat's first."""
    by_name = {seat["name"]: seat for seat in everyone}
    return [by_name[name] for name in _mentions(text) if name in by_name] or [everyone[0]]


async def enqueue(
    work: ModuleWork, thread: str, to: Sequence[Row], asker: Sequence[str], message: JsonObject
) -> list[str]:
    """A message is shown where it is answered. Until then it is `queued`."""
    ((waiting,),) = await work.db.few("SELECT count(*) FROM thread_turns WHERE thread = ?", thread)
    if waiting >= QUEUED and message["author"] != VYRE:
        raise Limit(f"{QUEUED} messages wait in this chat, which is the limit.")
    message = work.scrubber.value({"id": new_id("m_"), "files": [], **message})
    turns = [new_id("turn_") for _ in to]
    wake_on_commit(work, thread)  # Before the chat's readers, so the provider hears first.
    # In an idle chat, the asker's own commit also begins the first turn.
    begins = not waiting and tuple(asker) == work.chain.lasting.links
    for place, (turn, seat) in enumerate(zip(turns, to, strict=True)):
        await work.db.execute(
            """INSERT INTO thread_turns (id, thread, seat, asker, message, shown, state)
               VALUES (?, ?, ?, ?, ?, ?, ?)""",
            *(turn, thread, seat["id"], to_json(asker), to_json(message).decode()),
            bool(place or not waiting),
            "begun" if begins and not place else "queued",
        )
    if waiting:
        journal.append(work, thread, [{"type": "queued", **message}])
    else:
        journal.show_message(work, thread, message)
    if begins:
        await journal.start_turn(work, thread, turns[0], to[0])
    return turns


async def say(
    call: Call,
    thread: Row,
    text: str,
    attached: Sequence[str] = (),
    asker: Sequence[str] | None = None,
) -> list[str]:
    """Queues the calling person's message, or with `asker`, that chain's."""
    text = call.scrubber.text(text.strip())
    if not text and not attached:
        raise Invalid("text: write a message, or attach a file.")
    if asker is None:
        await named.call_in(call, thread, _mentions(text))
    links, everyone = asker or call.chain.lasting.links, await seats.of(call, thread["id"])
    (author,) = call.use(Identity).describe([call.chain.person if asker is None else links[-1]])
    message: JsonObject = {"author": {"id": author["id"], "name": author["name"]}, "text": text}
    message["files"] = [await files.described(call, thread["id"], file) for file in attached]
    if any(seat["agent"] is None for seat in everyone):
        await seats.ensure_chat_agent(call, thread["owner"])
    if asker is None and (addresses := [word for word in text.split() if "://" in word]):
        await call.call("web.mention", {"text": "\n".join(addresses)})
    call.db.later(
        "UPDATE threads SET title = iif(title = '', ?, title), archived = 0 WHERE id = ?",
        *(_title(text), thread["id"]),
    )
    to = addressed(text if asker is None else "", everyone)
    return await enqueue(call, thread["id"], to, links, message)


def _title(text: str) -> str:
    line = " ".join(text[: 10 * _TITLE_CHARACTERS].partition("\n")[0].split())
    line = "".join(filter(str.isprintable, line))
    return line if len(line) <= _TITLE_CHARACTERS else line[:_TITLE_CHARACTERS].rstrip() + "…"


class Draft(OneThread):
    text: Words = ""


class Message(Draft):
    files: Annotated[list[Id], Field(max_length=20)] = []
    """Ids from `threads.attach`."""


def _keep_draft(call: Call, thread: str, text: str) -> None:
    keep = "UPDATE thread_people SET draft = ? WHERE thread = ? AND person = ?"
    call.db.later(keep, call.scrubber.text(text), thread, call.chain.person)


@module.tool(
    kind=Kind.WRITE,
    resource="threads",
    needs=the_thread,
    person_only=True,
    most_bytes=2 * limits.MIB,
)
async def send(call: Call, args: Message) -> JsonObject:
    """Send a message. @name picks who answers. It waits its turn if an agent is at work."""
    committed = call.use(Gateway).work(writable=False)
    thread, after = await access.row_of(committed, args.id), await journal.last(committed, args.id)
    _keep_draft(call, args.id, "")
    return {"turns": await say(call, thread, args.text, args.files), "after": after}


@module.tool(
    kind=Kind.WRITE,
    resource="threads",
    needs=the_thread,
    person_only=True,
    most_bytes=2 * limits.MIB,
)
async def save_draft(call: Call, args: Draft) -> JsonObject:
    """Keep what you have typed, for any of your screens. Nobody else sees it."""
    _keep_draft(call, args.id, args.text)
    return {}


class Queued(OneThread):
    message: Id


async def drop_queued(call: Call, thread: str, message: str | None) -> list[str]:
    """Drops one waiting message, or all of them, and gives their turns."""
    dropped = await call.db.execute(
        """DELETE FROM thread_turns WHERE thread = ?1 AND state = 'queued'
           AND message ->> 'id' = coalesce(?2, message ->> 'id') RETURNING id, message ->> 'id'""",
        *(thread, message),
    )
    for turn, said in dropped:
        journal.append(call, thread, [{"type": "unqueued", "id": said, "turn": turn}])
    journal.changed(call, thread)
    return [turn for turn, _ in dropped]


@module.tool(kind=Kind.WRITE, resource="threads", needs=the_thread, person_only=True)
async def unqueue(call: Call, args: Queued) -> JsonObject:
    """Take back a message that still waits."""
    if not await drop_queued(call, args.id, args.message):
        raise Conflict("That message no longer waits.")
    return {}


async def halt(call: Call, thread: str) -> bool:
    """Stops the first turn, and any other agent's answer to the same message."""
    first = "SELECT id, message FROM thread_turns WHERE thread = ? ORDER BY number LIMIT 1"
    if (turn := await call.db.row(first, thread)) is None:
        return False
    await call.db.execute(
        "UPDATE thread_turns SET stopped = 1 WHERE thread = ? AND message = ?",
        *(thread, turn["message"]),
    )
    wake_on_commit(call, thread)
    return True


@module.tool(kind=Kind.WRITE, resource="threads", needs=the_thread, person_only=True)
async def interrupt(call: Call, args: OneThread) -> JsonObject:
    """Stop the answer that is under way. Messages that wait are then answered."""
    return {"stopped": await halt(call, args.id)}
