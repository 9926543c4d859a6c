"""Finds events. For each block of the log and each term, a bitmap says which events have it.

No call waits for the index or writes to it. It catches up shortly after the log has grown, and
before every query. The unfinished block is in memory, so the store is written once a block.
Terms are stored as hashes, so the index holds no text that would have to be erased.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from functools import reduce
from hashlib import blake2b
from itertools import islice
from operator import and_, or_

from vyre_kernel.contract import (
    Gateway,
    Log,
    ModuleWork,
    Row,
    Toolbox,
    Unavailable,
    from_json,
    to_json,
)
from vyre_modules.audit.manifest import module
from vyre_modules.audit.terms import EVERY, terms_of

BLOCK = 4096
END = 2**62  # Beyond any event's number or time.
_AT_ONCE = 1024  # Events taken in between two chances for a call to run.
_DELAY_SECONDS = 2
_MOST_BLOCKS = 128  # In one read.
_LIST = "(SELECT value FROM json_each(?))"


@dataclass(frozen=True)
class Query:
    """Events with a term of each group, `since <= time < until` and `after < seq < before`."""

    groups: Sequence[Sequence[str]]
    since: int = 0
    until: int = END
    after: int = 0
    before: int = END
    among: Sequence[int] | None = None


@dataclass
class _Block:
    number: int
    bits: Mapping[int, int] = field(default_factory=dict)
    times: list[int] = field(default_factory=list)

    @property
    def last(self) -> int:
        return self.number * BLOCK + len(self.times)


class Index:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._log = gateway, gateway.use(Log)
        self._open: _Block | None = None
        self._catching_up = asyncio.Lock()

    async def keep_up(self) -> None:
        while True:
            await asyncio.sleep(_DELAY_SECONDS)
            with suppress(Unavailable):  # With a full disk, the next round tries again.
                await self._log.grown_past((await self._catch_up()).last)

    async def find(self, query: Query, most: int = END, *, newest: bool = False) -> list[int]:
        """The numbers of the oldest events that match, or of the newest, in that order."""
        found: list[int] = []
        async with aclosing(self._matches(query, newest)) as matches:
            async for block, bits in matches:
                found += islice(_numbers(block, bits, newest), min(most - len(found), BLOCK))
                if len(found) == most:
                    break
        return found

    async def count(self, query: Query) -> int:
        return sum([bits.bit_count() async for _, bits in self._matches(query, False)])

    async def _matches(self, query: Query, newest: bool) -> AsyncGenerator[tuple[int, int], None]:
        groups = [[_hash(term) for term in group] for group in query.groups or [[EVERY]]]
        current = await self._catch_up()
        if recent := _select(query, groups, current.number, current.bits):
            recent &= _in_time(query, current.times)
        if newest:
            yield current.number, recent
        async for block, bits in self._stored(query, groups, current.number, newest):
            yield block, bits
        if not newest:
            yield current.number, recent

    async def _stored(
        self, query: Query, groups: list[list[int]], stored: int, newest: bool
    ) -> AsyncIterator[tuple[int, int]]:
        low, high = query.after // BLOCK, min((query.before - 2) // BLOCK, stored - 1)
        db, at_once = self._gateway.work(writable=False).db, 2
        with_term = f"AND block IN (SELECT block FROM audit_terms WHERE term IN {_LIST})"
        order = f"ORDER BY block {'DESC' if newest else 'ASC'}"
        sql = f"""SELECT block, earliest, latest, term, shift, bits FROM (
                      SELECT * FROM audit_blocks
                      WHERE block BETWEEN ? AND ? AND latest >= ? AND earliest < ?
                      {with_term * len(groups)} {order} LIMIT ?
                  ) CROSS JOIN audit_terms USING (block) WHERE term IN {_LIST} {order}"""
        lists = [to_json(group).decode() for group in groups]
        every = to_json([term for group in groups for term in group]).decode()
        while low <= high:
            blocks: dict[int, list[Row]] = defaultdict(list)
            bounds = (low, high, query.since, query.until)
            for row in await db.rows(sql, *bounds, *lists, at_once, every):
                blocks[row[0]].append(row)
            for block, rows in blocks.items():
                by_term = {row[3]: int.from_bytes(row[5]) << row[4] for row in rows}
                bits = _select(query, groups, block, by_term)
                if bits and not query.since <= rows[0][1] <= rows[0][2] < query.until:
                    (times,) = await db.rows("SELECT times FROM audit_times WHERE block = ?", block)
                    bits &= _in_time(query, from_json(times[0]))
                yield block, bits
            if len(blocks) < at_once:
                return
            low, high = (low, min(blocks) - 1) if newest else (max(blocks) + 1, high)
            at_once = min(at_once * 16, _MOST_BLOCKS)

    async def _catch_up(self) -> _Block:
        """The unfinished block, with all that was committed before this call. It never changes."""
        wanted = self._log.size
        async with self._catching_up:
            if self._open is None:
                db = self._gateway.work(writable=False).db
                self._open = _Block((await db.rows("SELECT count(*) FROM audit_blocks"))[0][0])
            while self._open.last < wanted:
                block = self._open
                last = min(wanted, block.last + _AT_ONCE, (block.number + 1) * BLOCK)
                block = self._extended(block, last, await self._log.outline(block.last, last))
                if len(block.times) == BLOCK:
                    await self._store(block)
                    block = _Block(block.number + 1)
                self._open = block
            return self._open

    def _extended(self, block: _Block, last: int, outline: list[Row]) -> _Block:
        first, tools = block.number * BLOCK + 1, self._gateway.use(Toolbox)
        times = block.times + [0] * (last - block.last)
        by_term: dict[str, int] = defaultdict(int)
        for head, tool, seqs, their_times in outline:
            alike = 0
            for seq, time in zip(from_json(seqs), from_json(their_times), strict=True):
                alike |= 1 << seq - first
                times[seq - first] = time
            kind, chain, resource = from_json(head)
            for term in terms_of(tools, kind, chain, resource, tool and str(tool)):
                by_term[term] |= alike
        bits = defaultdict(int, block.bits)
        for term, more in by_term.items():
            bits[_hash(term)] |= more
        return _Block(block.number, bits, times)

    async def _store(self, block: _Block) -> None:
        async with self._gateway.work() as work:
            for term, bits in sorted(block.bits.items()):
                shift = (bits & -bits).bit_length() - 1
                packed = (bits >> shift).to_bytes((bits.bit_length() - shift + 7) // 8)
                row = (term, block.number, shift, packed)
                work.db.later("REPLACE INTO audit_terms VALUES (?, ?, ?, ?)", *row)
            span = (block.number, min(block.times), max(block.times))
            work.db.later("REPLACE INTO audit_blocks VALUES (?, ?, ?)", *span)
            times = (block.number, to_json(block.times))
            work.db.later("REPLACE INTO audit_times VALUES (?, ?)", *times)


@module.lifespan
async def indexing(work: ModuleWork) -> AsyncIterator[Index]:
    gateway = work.use(Gateway)
    index = Index(gateway)
    gateway.start(index.keep_up())
    yield index


def _hash(term: str) -> int:
    return int.from_bytes(blake2b(term.encode(), digest_size=8).digest(), signed=True)


def _select(query: Query, groups: list[list[int]], block: int, by_term: Mapping[int, int]) -> int:
    first = block * BLOCK + 1
    start, stop = (min(max(seq - first, 0), BLOCK) for seq in (query.after + 1, query.before))
    masks = [reduce(or_, (by_term.get(term, 0) for term in group), 0) for group in groups]
    if query.among is not None:
        masks.append(sum(1 << seq - first for seq in query.among if 0 <= seq - first < BLOCK))
    return reduce(and_, masks, ((1 << stop) - 1) >> start << start)


def _in_time(query: Query, times: list[int]) -> int:
    """An event has the time at which its call began, so times are only roughly in order."""
    since, until = query.since, query.until
    if (since, until) == (0, END):
        return -1
    return int("".join(["1" if since <= time < until else "0" for time in reversed(times)]), 2)


def _numbers(block: int, bits: int, newest: bool) -> Iterator[int]:
    while bits:
        place = (bits if newest else bits & -bits).bit_length() - 1
        bits ^= 1 << place
        yield block * BLOCK + 1 + place
