"""Starting a chat, choosing its agents, sharing it, and putting it away."""

from typing import Annotated, Literal

from pydantic import Field

from vyre_kernel.contract import (
    Blobs,
    Call,
    Conflict,
    Content,
    Id,
    Identity,
    Invalid,
    JsonObject,
    Kind,
    Line,
    Row,
    limits,
    new_id,
)
from vyre_modules.threads import access, journal, named, reading, seats, sharing, talk
from vyre_modules.threads.access import OneThread, Words, own_thread, the_thread
from vyre_modules.threads.manifest import module

Title = Annotated[Line, Field(max_length=200), access.Unlogged]
Budget = Annotated[int, Field(ge=0, le=10**15)]


class Setting(seats.NewSeat):
    title: Title = ""
    """The default is the start of the first message."""
    project: Id | None = None
    """The project that it works in, in a clone of its own."""
    ask_first: bool = False
    """Whether each command and edit in the sandbox waits for a yes."""
    budget: Budget = 0
    """The most tokens that it may use. 0 is no budget."""


class NewThread(Setting, named.Choice):
    text: Words = ""
    """A first message."""


async def open_thread(
    call: Call, args: Setting, purpose: str | None = None, workspace: str | None = None
) -> tuple[Row, JsonObject]:
    """The new chat, with no agent in it yet, and the engine that was chosen for one."""
    call.db.writable = call.db.writing  # Cloning takes time, so the writer is not taken yet.
    engine = await args.settle(call)
    call.db.writable = True
    wanted = {"project": args.project, "name": "A chat's files"}
    workspace = workspace or (await call.call("workspaces.add", wanted))["id"]
    (thread,) = await call.db.execute(
        "INSERT INTO threads VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0, ?, ?) RETURNING *",
        *(new_id("t_"), call.chain.person, call.scrubber.text(args.title.strip()), args.project),
        *(workspace, args.ask_first, purpose, args.budget or None, call.now, call.now),
    )
    await sharing.let_in(call, thread["id"], call.chain.person, writes=True)
    call.emit("thread.added", f"threads/{thread['id']}", project=args.project, purpose=purpose)
    journal.changed(call, thread["id"])
    return thread, engine


@module.tool(kind=Kind.WRITE, resource="threads/new", person_only=True, most_bytes=2 * limits.MIB)
async def add(call: Call, args: NewThread) -> JsonObject:
    """Start a chat."""
    call.db.writable = call.db.writing
    args, agent = await named.chosen(call, args, args.project, [call.chain.person])
    thread, engine = await open_thread(call, args)
    await named.seat(call, thread, args, engine, agent)
    if args.text.strip():
        await talk.say(call, thread, args.text)
    return await reading.view(call, thread["id"])


class Changes(OneThread):
    title: Title | None = None
    archived: bool | None = None
    ask_first: bool | None = None
    """It applies from the next turn."""
    budget: Budget | None = None
    """0 takes the budget away."""


@module.tool(kind=Kind.WRITE, resource="threads", needs=own_thread, person_only=True)
async def update(call: Call, args: Changes) -> JsonObject:
    """Rename a chat, archive it or bring it back, make it ask first, or give it a budget."""
    await call.db.execute(
        """UPDATE threads SET title = coalesce(?, title), archived = coalesce(?, archived),
           ask_first = coalesce(?, ask_first), budget = nullif(coalesce(?, budget), 0)
           WHERE id = ?""",
        args.title and call.scrubber.text(args.title.strip()),
        *(args.archived, args.ask_first, args.budget, args.id),
    )
    call.emit("thread.changed", f"threads/{args.id}")
    journal.changed(call, args.id)
    return await reading.view(call, args.id)


class Joining(OneThread, named.Choice):
    pass


@module.tool(kind=Kind.WRITE, resource="threads", needs=own_thread, person_only=True)
async def add_agent(call: Call, args: Joining) -> JsonObject:
    """Bring another agent into a chat. It answers when a person mentions it."""
    await named.join(call, await access.row_of(call, args.id), args)
    return await reading.view(call, args.id)


class OneSeat(OneThread):
    name: seats.Handle | None = None
    """Which agent. The default is the chat's first."""


async def _idle_seat(call: Call, args: OneSeat) -> Row:
    seat = await seats.named(call, args.id, args.name)
    if await call.db.row("SELECT 1 FROM thread_turns WHERE seat = ?", seat["id"]):
        raise Conflict(f"@{seat['name']} is still answering. Stop it, or wait, and try again.")
    return seat


class Switch(OneSeat, seats.Engine):
    instructions: Words | None = None


@module.tool(kind=Kind.WRITE, resource="threads", needs=own_thread, person_only=True)
async def switch(call: Call, args: Switch) -> JsonObject:
    """Change an agent's provider, account, model or instructions. The conversation carries over."""
    thread, seat = await access.row_of(call, args.id), await _idle_seat(call, args)
    wish = seats.Engine(provider=args.provider, account=args.account, model=args.model)
    if same := args.provider in (None, seat["provider"]):
        kept = {name: getattr(args, name) or seat[name] for name in seats.Engine.model_fields}
        wish = seats.Engine(**kept)
    engine = await wish.settle(call)
    await call.db.execute(
        """UPDATE thread_seats SET provider = ?, title = ?, account = ?, model = ?,
           instructions = coalesce(?, instructions) WHERE id = ?""",
        *(engine[field] for field in ("provider", "title", "account", "model")),
        *(args.instructions and call.scrubber.text(args.instructions), seat["id"]),
    )
    if not same:
        await _replace_session(call, thread, seat, engine)
    now = f"Now with {engine['title']}, {engine['model']}. The conversation carries over."
    journal.note(call, args.id, "notice", now)
    journal.changed(call, args.id)
    return await reading.view(call, args.id)


async def _replace_session(call: Call, thread: Row, seat: Row, engine: JsonObject) -> None:
    """The old session's principal stays, so that what it asked for can still be approved."""
    if seat["agent"]:
        raise Invalid("provider: a job or a named agent keeps the provider that it began with.")
    taken = [other["name"] for other in await seats.of(call, thread["id"])]
    renamed = seat["name"] == seat["provider"] and engine["provider"] not in taken
    await call.db.execute(
        """UPDATE thread_seats SET session = ?, name = ?, cursor = NULL, unfinished = NULL, seen = 0
           WHERE id = ?""",
        await seats.open_session(call, thread, seat["id"], engine["title"]),
        *(engine["provider"] if renamed else seat["name"], seat["id"]),
    )
    call.emit("sessions.ended", f"threads/{thread['id']}", sessions=[seat["session"]])


async def _revoke_sessions(call: Call, place: Literal["thread", "seat"], which: str) -> None:
    for session in seats.sessions_in(call, place, which):
        await call.use(Identity).revoke(call, session)


@module.tool(kind=Kind.WRITE, resource="threads", needs=own_thread, person_only=True)
async def remove_agent(call: Call, args: OneSeat) -> JsonObject:
    """Take an agent out of a chat. What it said stays, and its open requests are withdrawn."""
    seat = await _idle_seat(call, args)
    if len(await seats.of(call, args.id)) == 1:
        raise Conflict("A chat needs an agent. Add another first, or switch this one.")
    await call.db.execute("DELETE FROM thread_seats WHERE id = ?", seat["id"])
    await _revoke_sessions(call, "seat", seat["id"])
    call.emit("sessions.ended", f"threads/{args.id}", sessions=[seat["session"]])
    journal.note(call, args.id, "notice", f"@{seat['name']} left.")
    return await reading.view(call, args.id)


class Erasure(Content):
    thread: str
    frames: int
    also_erases: str


async def _prepare_erase(call: Call, args: OneThread) -> Erasure:
    thread = await access.row_of(call, args.id)
    return Erasure(
        title=f"Erase the chat “{thread['title'] or reading.UNTITLED}”",
        thread=args.id,
        frames=await journal.last(call, args.id),
        also_erases="Its attachments, and the files in its workspace",
    )


@module.tool(
    kind=Kind.DELETE,
    resource="threads",
    needs=the_thread,
    prepare=_prepare_erase,
    person_only=True,
    local=True,
)
async def erase(call: Call, content: Erasure) -> JsonObject:
    """Erase a chat for good, with its attachments and its workspace."""
    thread, resource = await access.row_of(call, content.thread), f"threads/{content.thread}"
    sessions = [seat["session"] for seat in await seats.of(call, content.thread)]
    await call.db.execute("DELETE FROM threads WHERE id = ?", content.thread)
    # The index keeps deleted words until it is rebuilt.
    await call.db.execute("INSERT INTO thread_search (thread_search) VALUES ('optimize')")
    await call.use(Blobs).erase(call, resource)
    await _revoke_sessions(call, "thread", content.thread)
    sessions.append(f"terminal_{content.thread}")
    call.emit("thread.erased", resource, sessions=sessions, workspace=thread["workspace"])
    sharing.changed(call, content.thread)
    return {}
