"""Letting teammates into a chat, which takes a passkey, and out of it, which does not."""

from functools import partial
from typing import Literal

from vyre_kernel.contract import (
    Access,
    Call,
    Content,
    Id,
    Identity,
    Invalid,
    JsonObject,
    Kind,
    Principal,
    roles,
)
from vyre_modules.threads import access, journal, reading, seats
from vyre_modules.threads.access import OneThread, own_thread
from vyre_modules.threads.manifest import module


async def let_in(call: Call, thread: str, person: str, *, writes: bool) -> None:
    await call.db.execute(
        """INSERT INTO thread_people (thread, person, writes) VALUES (?1, ?2, ?3)
           ON CONFLICT DO UPDATE SET writes = ?3""",
        *(thread, person, writes),
    )


def changed(call: Call, thread: str) -> None:
    """Has the chat's open streams and running sessions authorized again."""
    call.db.on_commit(partial(call.use(journal.Bells).reshared, thread))
    call.use(Access).narrow(call)
    journal.changed(call, thread)


class Teammate(OneThread):
    person: Id
    """A teammate's id or name."""


class Sharing(Teammate):
    access: Literal["read", "write"] = "write"
    """With `write` they send messages, answer questions and use the workbench."""


class Share(Content):
    thread: str
    person: str
    access: Literal["read", "write"]


async def _teammate(call: Call, args: Teammate) -> Principal:
    people, given = call.use(Identity).live("person"), args.person
    found = [one for one in people if one.answers_to(given)]
    if len(found) != 1:
        why = "several people have that name. Give an id" if found else "nobody has that name or id"
        raise Invalid(f"person: {why}.")
    if found[0].id == (await access.row_of(call, args.id))["owner"]:
        raise Invalid("person: the chat is theirs.")
    return found[0]


async def _prepare_share(call: Call, args: Sharing) -> Share:
    person, thread = await _teammate(call, args), await access.row_of(call, args.id)
    if args.access == "write" and roles.AUDITOR in person.roles:
        raise Invalid("access: an auditor only reads.")
    may = "take part in" if args.access == "write" else "read"
    return Share(
        title=f"Let {person.name} {may} the chat “{thread['title'] or reading.UNTITLED}”",
        thread=args.id,
        person=person.id,
        access=args.access,
    )


async def _tell(call: Call, thread_id: str, person: str, how: str) -> None:
    thread, name = await access.row_of(call, thread_id), call.use(Identity).principals[person].name
    await call.call("workspaces.share", await seats.people_of_workspace(call, thread))
    journal.note(call, thread_id, "notice", f"{name} {how} this chat.")
    changed(call, thread_id)


@module.tool(kind=Kind.ADMIN, resource="threads", needs=own_thread, prepare=_prepare_share)
async def share(call: Call, content: Share) -> JsonObject:
    """Let a teammate read a chat and its files, or take part in it."""
    writes = content.access == "write"
    await let_in(call, content.thread, content.person, writes=writes)
    await _tell(call, content.thread, content.person, "can take part in" if writes else "can read")
    call.emit("thread.shared", f"threads/{content.thread}", person=content.person, writes=writes)
    return {}


@module.tool(kind=Kind.WRITE, resource="threads", needs=own_thread, person_only=True)
async def unshare(call: Call, args: Teammate) -> JsonObject:
    """Take a teammate out of a chat at once."""
    person = (await _teammate(call, args)).id
    leave = "DELETE FROM thread_people WHERE thread = ? AND person = ? RETURNING 1"
    if not await call.db.execute(leave, args.id, person):
        raise Invalid("person: is not in this chat.")
    await _tell(call, args.id, person, "is no longer in")
    call.emit("thread.unshared", f"threads/{args.id}", person=person)
    return {}
