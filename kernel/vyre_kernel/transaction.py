"""One caller's view of the store, and the work that it records there."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from typing import Self

from vyre_kernel.chain import Chain
from vyre_kernel.faults import StoreFault
from vyre_kernel.scrub import Scrubber
from vyre_kernel.store import Hook, Row, Statement, Store, run_hooks
from vyre_kernel.values import JsonObject
from vyre_proof.events import Entry

_ROWS_AT_ONCE = 200


class Transaction:
    """Statements, events and hooks that commit together.

    A writable one takes the writer at its first statement and holds it to the end, so that what it
    reads stays true. Do slow work before the first statement.
    """

    __slots__ = (
        *("_anchor", "_hooks", "_later", "_store", "_undo"),
        *("anchored", "entries", "spoiled", "statements", "writable", "writing"),
    )

    def __init__(self, store: Store, anchor: Callable[[], Awaitable[None]], writable: bool) -> None:
        self._store, self._anchor, self.writable = store, anchor, writable
        self.entries: list[Entry] = []
        self._hooks: list[Hook] = []
        self._later: list[Statement] = []
        self._undo: list[Hook] = []
        self.writing = False
        self.statements = 0
        self.anchored = False  # Whether `commit` also waits for the log's head to reach keys/.
        self.spoiled: BaseException | None = None

    async def rows(self, sql: str, *parameters: object) -> list[Row]:
        if not self.writable:
            return await self._store.read(sql, parameters)
        await self.take_writer()
        return await self._store.change(sql, parameters)

    async def take_writer(self) -> None:
        """From here on no other work commits, so what is in memory stays as it is."""
        if not self.writing:
            await self._store.begin()
            self.writing = True
        elif not self._store.writer.in_transaction:
            raise self._store.unwritable()

    async def row(self, sql: str, *parameters: object) -> Row | None:
        return next(iter(await self.rows(sql, *parameters)), None)

    async def few(self, sql: str, *parameters: object) -> list[Row]:
        """`rows`, for a few that an index finds. It reads on the event loop, so never scan."""
        if not self.writable:
            return self._store.peek(sql, parameters)
        await self.take_writer()
        return await self._store.run_briefly(sql, parameters)

    async def execute(self, sql: str, *parameters: object) -> list[Row]:
        """Makes a change, and gives the rows of its RETURNING clause."""
        self.statements += 1
        return await self.rows(sql, *parameters)

    async def insert_all(self, into: str, rows: Sequence[Sequence[object]]) -> None:
        """`into` is the statement before its VALUES. Many rows share one trip to the writer."""
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = rows[start : start + _ROWS_AT_ONCE]
            places = ",".join([f"({','.join('?' * len(part[0]))})"] * len(part))
            await self.execute(f"{into} VALUES {places}", *(value for row in part for value in row))

    def later(self, sql: str, *parameters: object) -> None:
        """Makes a change as part of the commit, without waiting for the writer.

        Nobody sees it before then, and it must be unable to fail: it shares its fate with other
        callers' work. It suits appending to a journal.
        """
        if not self.writable:
            raise RuntimeError("a change in a transaction that only reads")
        self.statements += 1
        self._later.append((sql, parameters))

    def on_commit(self, hook: Hook) -> None:
        """Runs `hook` once the commit is durable. State in memory changes only this way."""
        self._hooks.append(hook)

    def on_rollback(self, hook: Hook) -> None:
        self._undo.append(hook)

    async def commit(self) -> None:
        if self.spoiled:
            raise self.spoiled
        entries, hooks, later, undo = self.entries, self._hooks, self._later, self._undo
        self.entries, self._hooks, self._later, self._undo = [], [], [], []
        if self.writing:
            self.writing = False
            committed = await (await asyncio.shield(self._store.end(True, entries, hooks, later)))
        elif entries or hooks or later:
            committed = await self._store.commit(entries, hooks, later)
        else:
            return
        if not committed:
            run_hooks(undo)
            raise self._store.unwritable()
        if self.anchored:
            try:
                await self._anchor()
            except StoreFault as fault:
                raise StoreFault(f"This was done, but is not yet safe. {fault}") from None

    async def rollback(self) -> None:
        undo = self._undo
        self.entries, self._hooks, self._later, self._undo = [], [], [], []
        self.anchored, self.spoiled = False, None
        run_hooks(undo)
        if self.writing:
            self.writing = False
            await asyncio.shield(self._store.end(False, [], []))


class Work:
    """A transaction, with the chain and the decision that its events are recorded under."""

    def __init__(
        self, db: Transaction, scrubber: Scrubber, chain: Chain, decision: str, now: int
    ) -> None:
        self.db, self.scrubber, self.chain = db, scrubber, chain
        self.decision, self.now = decision, now

    def emit(self, event: str, resource: str, /, **data: object) -> None:
        self.db.entries.append(self.entry(event, resource, data))

    def entry(self, event: str, resource: str, data: JsonObject) -> Entry:
        _, encoded = self.scrubber.encode({**data, "salt": os.urandom(16).hex()})
        resource = self.scrubber.text(resource)
        return Entry(self.now, event, self.chain.links, resource, self.decision, encoded)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        try:
            if error is None:
                await self.db.commit()
        finally:
            await self.db.rollback()
