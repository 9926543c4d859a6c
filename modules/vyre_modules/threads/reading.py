"""Reading chats: lists, frames from any number on, search and export."""

import re
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Annotated, Literal

from pydantic import Field

from vyre_kernel.contract import (
    Args,
    Call,
    Download,
    Id,
    Identity,
    JsonObject,
    Kind,
    ModuleWork,
    Need,
    NotFound,
    Row,
    Stream,
    filtered,
    iso_time,
    paged,
    to_json,
)
from vyre_modules.threads import access, journal, places, seats
from vyre_modules.threads.access import OneThread, the_thread
from vyre_modules.threads.manifest import module
from vyre_modules.threads.rooms import Rooms

UNTITLED = "New chat"
Items = AsyncGenerator[tuple[Need | None, JsonObject], None]
Number = Annotated[int, Field(ge=0, le=2**62)]

_STATE = """CASE
    WHEN EXISTS (SELECT 1 FROM thread_questions WHERE thread = threads.id AND answer IS NULL)
    THEN 'asking'
    WHEN EXISTS (SELECT 1 FROM thread_turns WHERE thread = threads.id) THEN 'working'
    ELSE 'idle' END AS state"""


def _summary(work: ModuleWork, thread: Row) -> JsonObject:
    return {
        **{name: thread[name] for name in ("id", "state", "project", "purpose")},
        "title": thread["title"] or UNTITLED,
        "owner": work.use(Identity).describe([thread["owner"]])[0],
        "archived": bool(thread["archived"]),
        "created": iso_time(thread["created"]),
        "updated": iso_time(thread["updated"]),
    }


async def view(call: Call, thread_id: str) -> JsonObject:
    call.use(Rooms).expect_turn()
    (thread,) = await call.db.rows(f"SELECT *, {_STATE} FROM threads WHERE id = ?", thread_id)
    people = await call.db.rows("SELECT * FROM thread_people WHERE thread = ?", thread_id)
    drafts = [row["draft"] for row in people if row["person"] == call.chain.person]
    room, seated = call.use(Rooms).open.get(thread_id), await seats.of(call, thread_id)
    awake = [seat for seat, live in room.lives.items() if not live.ended.is_set()] if room else []
    identity = call.use(Identity)
    return {
        **_summary(call, thread),
        "workspace": thread["workspace"],
        "ask_first": bool(thread["ask_first"]),
        "budget": thread["budget"],
        "runs_on": " and ".join(sorted({places.name_of(places.last(seat)) for seat in seated})),
        "agents": [{**seats.view(seat), "awake": seat["id"] in awake} for seat in seated],
        "people": [
            {**identity.describe([row["person"]])[0], "writes": bool(row["writes"])}
            for row in people
        ],
        "sessions": seats.sessions_in(call, "thread", thread_id),
        "may_write": call.may(await access.need_of(call, Kind.WRITE, thread_id)),
        "may_change": call.may(await access.need_of(call, Kind.WRITE, thread_id, owning=True)),
        "draft": drafts[0] if drafts else "",
        "last": await journal.last(call, thread_id),
        "usage": await call.call("providers.spent", {"purpose": thread_id}),
    }


@module.tool(kind=Kind.READ, resource="threads", needs=the_thread, person_only=True)
async def get(call: Call, args: OneThread) -> JsonObject:
    """Describe a chat: its agents, its people, your draft, and the tokens that it has used."""
    return await view(call, args.id)


class Filter(Args):
    archived: bool = False
    jobs: bool = False
    """The chats in which agents did jobs, in place of those that people started."""
    project: Id | None = None
    cursor: Annotated[str, Field(pattern=r"^\d{1,16} t_[0-9a-f]{24}$")] | None = None
    """From the page before."""
    limit: Annotated[int, Field(ge=1, le=100)] = 50


@module.tool(kind=Kind.READ, resource="threads", needs=filtered, person_only=True)
async def list_(call: Call, args: Filter) -> JsonObject:
    """List your chats and those shared with you, the most recently used first."""
    call.use(Rooms).expect_turn()
    mine, (updated, before) = access.mine(call), (args.cursor or f"{2**62} ~").split()
    rows = await call.db.rows(
        f"""SELECT *, {_STATE} FROM threads WHERE archived = ? AND (purpose NOT NULL) = ?
            AND project IS coalesce(?, project) AND (updated, id) < (?, ?) AND {mine.sql}
            ORDER BY updated DESC, id DESC LIMIT ?""",
        *(args.archived, args.jobs, args.project, int(updated), before, *mine.parameters),
        args.limit + 1,
    )
    page, cursor = paged(rows, args.limit, lambda row: f"{row['updated']} {row['id']}")
    return {"threads": [_summary(call, row) for row in page], "cursor": cursor}


class Since(OneThread):
    after: Number = 0
    """The number of the last frame that you have."""


class Page(Since):
    limit: Annotated[int, Field(ge=1, le=5000)] = journal.PAGE


@module.tool(kind=Kind.READ, resource="threads", needs=the_thread, person_only=True)
async def frames(call: Call, args: Page) -> JsonObject:
    """Read a chat's frames. They are numbered from 1, with no gaps."""
    found = await journal.read(call, args.id, args.after, args.limit)
    return {"frames": found, "last": await journal.last(call, args.id)}


class Window(OneThread):
    messages: Annotated[int, Field(ge=1, le=1000)] = 20
    before: Number = 2**62


@module.tool(kind=Kind.READ, resource="threads", needs=the_thread, person_only=True)
async def recent(call: Call, args: Window) -> JsonObject:
    """Find the frame after which a chat's last few messages begin, to read from there."""
    starts = await call.db.rows(
        """SELECT n - 1 FROM thread_frames INDEXED BY thread_messages
           WHERE thread = ? AND type = 'message' AND n <= ? ORDER BY n DESC LIMIT 2 OFFSET ?""",
        *(args.id, args.before, args.messages - 1),
    )
    return {"after": starts[0][0] if len(starts) == 2 else 0}


@module.tool(kind=Kind.READ, resource="threads", needs=the_thread, person_only=True)
async def follow(call: Call, args: Since) -> Stream:
    """Stream a chat's frames from any number on, each once it is durable."""
    bells = call.use(journal.Bells)

    async def items() -> Items:
        after, sharings, need = args.after, None, None
        with bells.follow(args.id) as bell:
            while True:
                bell.clear()
                page = await journal.read(call, args.id, after)
                for frame in page or [{}]:
                    if sharings != bells.sharings:
                        sharings, need = bells.sharings, await _readable(call, args.id)
                    if need is None or not call.may(need):
                        return
                    if frame:
                        after = frame["n"]
                        yield None, frame
                if len(page) < journal.PAGE:
                    await bell.wait()

    return Stream(items())


async def _readable(call: Call, thread: str) -> Need | None:
    try:
        return await access.need_of(call, Kind.READ, thread)
    except NotFound:
        return None


@module.tool(kind=Kind.READ, resource="threads", needs=filtered, person_only=True)
async def watch(call: Call, args: Args) -> Stream:
    """Follow your chats as they change: `{"ready": true}`, then `{id}` for each."""

    async def items() -> Items:
        with call.use(journal.Bells).changes.listen() as changes:
            yield None, {"ready": True}
            while thread := await changes.get():
                mine = access.mine(call)
                find = f"SELECT 1 FROM threads WHERE id = ? AND {mine.sql}"
                if await call.db.row(find, thread, *mine.parameters):
                    yield None, {"id": thread}

    return Stream(items())


class Search(Args):
    query: Annotated[str, Field(min_length=1, max_length=500), access.Unlogged]
    """Words that must all appear. The last may be the start of a word."""
    limit: Annotated[int, Field(ge=1, le=100)] = 30


@module.tool(kind=Kind.READ, resource="threads", needs=filtered, person_only=True)
async def search(call: Call, args: Search) -> JsonObject:
    """Search the titles, messages and answers of your chats, archived ones too. Newest first."""
    if not (words := re.findall(r"[^\W_]+", args.query)):
        return {"matches": []}
    mine = access.mine(call)
    titled = await call.db.rows(
        f"""SELECT id, title, 0, '', '' FROM threads WHERE instr(lower(title), lower(?))
            AND {mine.sql} ORDER BY updated DESC LIMIT ?""",
        *(args.query.strip(), *mine.parameters, args.limit),
    )
    said = await call.db.rows(
        f"""SELECT threads.id, title, n, speaker,
            substr(p.text, max(instr(lower(p.text), lower(?)) - 40, 1), 160)
            FROM thread_search CROSS JOIN thread_passages AS p ON p.id = thread_search.rowid
            CROSS JOIN threads ON threads.id = thread WHERE thread_search MATCH ? AND {mine.sql}
            ORDER BY thread_search.rowid DESC LIMIT ?""",
        words[0],  # FTS5's own snippet takes quadratic time in a passage that repeats a word.
        *(" ".join(f'"{word}"' for word in words) + "*", *mine.parameters, args.limit),
    )
    quoted = {row[0] for row in said}
    rows = [*(row for row in titled if row[0] not in quoted), *said][: args.limit]
    matches = [
        {"id": thread, "title": title or UNTITLED, "n": n, "speaker": speaker, "excerpt": excerpt}
        for thread, title, n, speaker, excerpt in rows
    ]
    return {"matches": matches}


class Export(OneThread):
    format: Literal["markdown", "jsonl"] = "markdown"
    """`jsonl` has every frame, with tools' input and output."""


@module.tool(kind=Kind.READ, resource="threads", needs=the_thread, person_only=True)
async def export(call: Call, args: Export) -> Download:
    """Download a whole chat."""
    title = (await access.row_of(call, args.id))["title"] or UNTITLED
    name = "-".join(re.findall(r"\w+", call.scrubber.text(title))) or "chat"

    async def lines() -> AsyncIterator[bytes]:
        async for frame in journal.read_all(call, args.id, 0):
            yield to_json(call.scrubber.value(frame)) + b"\n"

    async def markdown() -> AsyncIterator[bytes]:
        yield call.scrubber.text(f"# {title}\n").encode()
        more, after = "SELECT * FROM thread_passages WHERE thread = ? AND id > ? ORDER BY id", 0
        while page := await call.db.rows(f"{more} LIMIT 100", args.id, after):
            after = page[-1]["id"]
            for row in page:
                yield call.scrubber.text(f"\n## {row['speaker']}\n\n{row['text']}\n").encode()

    if args.format == "jsonl":
        return Download(f"{name}.jsonl", "application/jsonl", lines())
    return Download(f"{name}.md", "text/markdown; charset=utf-8", markdown())
