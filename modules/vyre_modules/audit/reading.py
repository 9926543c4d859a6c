"""Listing, watching and feeding events."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import replace
from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from vyre_kernel.contract import (
    Args,
    Call,
    Conflict,
    JsonObject,
    Kind,
    Log,
    Need,
    NotFound,
    Stream,
    from_json,
    limits,
    paged,
)
from vyre_modules.audit.filters import Filter, reads_all
from vyre_modules.audit.index import END, Index, Query
from vyre_modules.audit.manifest import LOG, OWN, module
from vyre_modules.audit.terms import NOTABLE
from vyre_modules.audit.views import EventView, views

Seq = Annotated[int, Field(ge=0, lt=END)]
_PAGE = 200
_GATHER_SECONDS = 0.25  # A busy log is followed in a few steps a second, and not call by call.
_LONGEST_WAIT = 50
_ANY_SIZE = 4 * limits.BODY_BYTES


class Shown(Filter):
    routine: bool | None = None
    """Whether to include allowed reads and bookkeeping. By default, only when a tool, a type or a
    decision is named."""

    async def shown(self, call: Call) -> Query:
        exact = bool(self.tool or self.type or self.decision)
        routine = exact if self.routine is None else self.routine
        return await self.query(call, *(() if routine else (NOTABLE,)))


class Paging(Shown):
    cursor: Annotated[str, Field(pattern=r"^[0-9]{1,18}$")] | None = None
    """From the page before."""
    limit: Annotated[int, Field(ge=1, le=_PAGE)] = 50


class Events(TypedDict):
    events: list[EventView]
    cursor: str | None
    size: int


@module.tool(name="log.list", kind=Kind.READ, resource=OWN, person_only=True)
async def list_(call: Call, args: Paging) -> Events:
    """List events, newest first. Owners, admins and auditors see all, and others their own.

    `size` is where `log.watch` goes on from.
    """
    size, query = call.use(Log).size, await args.shown(call)
    query = replace(query, before=min(query.before, int(args.cursor or END), size + 1))
    seqs = await call.use(Index).find(query, args.limit + 1, newest=True)
    page, cursor = paged(seqs, args.limit, str)
    events = (await views(call, page))[::-1]
    return {"events": events, "cursor": cursor, "size": size}


class One(Args):
    seq: Seq
    """The event's number."""


@module.tool(name="log.get", kind=Kind.READ, resource=OWN, person_only=True)
async def get(call: Call, args: One) -> EventView:
    """Read one event, with its data however long that is."""
    query = replace(await Filter().query(call), after=max(args.seq - 1, 0), before=args.seq + 1)
    if not (seqs := await call.use(Index).find(query)):
        raise NotFound("the event is missing, or someone else's")
    return (await views(call, seqs, _ANY_SIZE))[0]


class Watched(Shown):
    after: Seq | None = None
    """The number of the last event that you have. By default it begins now."""


@module.tool(name="log.watch", kind=Kind.READ, resource=OWN, person_only=True)
async def watch(call: Call, args: Watched) -> Stream:
    """Follow the log: `{"ready": true}`, then `{events}`, oldest first, whenever there are any."""
    log, index = call.use(Log), call.use(Index)
    await args.shown(call)
    start = log.size if args.after is None else min(args.after, log.size)

    async def batches(seen: int) -> AsyncGenerator[tuple[Need | None, JsonObject], None]:
        yield None, {"ready": True}
        while True:
            size = await log.grown_past(seen)
            need = Need(Kind.READ, LOG if reads_all(call) else OWN)
            query = await args.shown(call)
            query = replace(query, after=max(query.after, seen), before=min(query.before, size + 1))
            if seqs := await index.find(query, _PAGE):
                yield need, {"events": await views(call, seqs)}
            seen = seqs[-1] if len(seqs) == _PAGE else size
            if seen == size:
                await asyncio.sleep(_GATHER_SECONDS)

    return Stream(batches(start))


class Feeding(Args):
    cursor: Annotated[str, Field(pattern=r"^[0-9]{1,18}\.[0-9a-f]{16}$")] | None = None
    """From the reply before. Without one, the feed begins at the first event."""
    limit: Annotated[int, Field(ge=1, le=1000)] = 500
    seconds: Annotated[float, Field(ge=0)] = 0
    """How long to wait if there is nothing new. More than 50 counts as 50."""


class Feed(TypedDict):
    events: list[EventView]
    cursor: str
    more: bool


@module.tool(name="log.feed", kind=Kind.READ, resource=LOG, named_only=True)
async def feed(call: Call, args: Feeding) -> Feed:
    """Get every event after a cursor, oldest first and with no gap, for another system to keep."""
    log, seen = call.use(Log), int((args.cursor or "0").partition(".")[0])
    if args.cursor and await _cursor(log, seen) != args.cursor:
        raise Conflict(
            "cursor: the log no longer has that event, so it was rolled back or is another log."
            " Find out why, then begin again without a cursor."
        )
    call.step_aside()
    with suppress(TimeoutError):
        async with asyncio.timeout(min(args.seconds, _LONGEST_WAIT)):
            await _news(call, seen)
    if not reads_all(call):
        raise NotFound("revoked while waiting")
    last = min(seen + args.limit, log.size)
    events = await views(call, range(seen + 1, last + 1))
    return {"events": events, "cursor": await _cursor(log, last), "more": last < log.size}


async def _news(call: Call, seen: int) -> None:
    """Waits for an event other than a read of the feed, so that no reader keeps one busy."""
    log = call.use(Log)
    while True:
        size = await log.grown_past(seen)
        if size - seen > _PAGE:
            return
        for row in await log.pick(range(seen + 1, size + 1), 0):
            if (from_json(row["body"])["type"], row["tool"]) != ("call.allowed", "log.feed"):
                return
        seen = size


async def _cursor(log: Log, seq: int) -> str:
    """The commitment is salted, so an event of another history has another."""
    rows = await log.pick([seq], 0)
    return f"{seq}.{from_json(rows[0]['body'])['commit'][:16]}" if rows else ""
