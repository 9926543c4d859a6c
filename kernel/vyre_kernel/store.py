"""SQLite, with one writer and group commit.

Writers take turns inside one open transaction, each in its own savepoint. One task then appends
everybody's events and commits, so a change and its events are durable together or not at all, and
many calls share one sync.
"""

import asyncio
import shutil
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

import aiosqlite
import structlog

from vyre_kernel import brief, faults
from vyre_kernel.errors import Unavailable
from vyre_kernel.faults import Damaged, StoreFault
from vyre_kernel.readers import Readers, open_direct, open_threaded
from vyre_kernel.vitals import Tally
from vyre_proof.events import NO_EVENT, Entry, link

Row = sqlite3.Row
Hook = Callable[[], object]
Statement = tuple[str, Sequence[object]]

_EVENTS_PER_INSERT = 256
_BRIEF_SECONDS = 0.001  # Up to this, a small commit costs less than a trip to a thread and back.
_FEW_CALLERS, _SMALL_CHANGES, _SMALL_BYTES = 3, 32, 1 << 16
_LONE_COMMITS = 4  # After so many in a row for one caller each, nobody else is expected.
_PRAGMAS = """
    PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
    PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 16777216;
    CREATE TABLE IF NOT EXISTS migrations (owner TEXT PRIMARY KEY, version INTEGER NOT NULL);
"""


@dataclass(slots=True)
class _Batch:
    entries: list[Entry] = field(default_factory=list)
    hooks: list[Hook] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)
    waiters: list[asyncio.Future[bool]] = field(default_factory=list)
    hashes: list[bytes] = field(default_factory=list)
    small: bool = False

    def settle(self, committed: bool) -> None:
        for waiter in self.waiters:
            if not waiter.done():
                waiter.set_result(committed)


class Store:
    def __init__(
        self, path: Path, writer: aiosqlite.Connection, direct: sqlite3.Connection
    ) -> None:
        self.size, self.last_hash = 0, NO_EVENT
        self.on_events: Callable[[list[bytes]], None] = lambda hashes: None
        self.subscribers: dict[str, dict[str, Hook]] = {}  # By event type: name, and how to wake.
        self.writer = writer
        self.tally = Tally()
        self._fault: StoreFault | None = None  # The latest, until a commit succeeds.
        self._direct = direct  # The writer's own connection, without its thread.
        self._small_seconds = 0.0  # A moving average of how long a small commit takes.
        self._changes = direct.total_changes  # As of the last commit.
        self._lone = 0  # Commits in a row that had one caller.
        self._behind = False  # Whether the thread may still have a statement that was cancelled.
        self._path = path
        self._turn = asyncio.Lock()
        self._copying = asyncio.Lock()  # The write-ahead log cannot be emptied under a copy.
        self._batch = _Batch()
        self._committer: asyncio.Task[None] | None = None
        self._readers = Readers(path, self._explain)
        self.read, self.peek = self._readers.read, self._readers.peek
        self._finisher = ThreadPoolExecutor(1)  # The default one may be busy with long work.

    @classmethod
    async def open(cls, path: Path) -> "Store":
        return cls(path, *await open_threaded(path, _PRAGMAS))

    async def close(self) -> None:
        while self._committer:
            await self._committer
        await self._readers.close()
        await self.writer.close()
        self._finisher.shutdown()

    def connect(self) -> sqlite3.Connection:
        """A further writer, for whoever is `alone`."""
        writer = open_direct(self._path)
        writer.executescript(_PRAGMAS)
        return writer

    @asynccontextmanager
    async def alone(self) -> AsyncIterator[None]:
        """Commits what is open, and makes every writer wait."""
        async with self._turn:
            await self._commit_batch()
            yield

    async def copy(self, target: Path, *, durable: bool) -> None:
        """Writes one moment of the database to a new file. Writers go on meanwhile."""

        def write() -> None:
            target.unlink(missing_ok=True)
            with closing(open_direct(self._path)) as source, closing(open_direct(target)) as copy:
                copy.executescript(f"PRAGMA journal_mode = OFF; PRAGMA synchronous = {2 * durable}")
                source.backup(copy)

        async with self._copying:
            writing = asyncio.get_running_loop().run_in_executor(None, write)
            try:
                await asyncio.shield(writing)
            finally:
                await asyncio.wait([writing])

    async def run(self, sql: str, parameters: Sequence[object] = ()) -> list[Row]:
        """For whoever has the writer."""
        self._behind = True
        try:
            rows = await self.writer.execute_fetchall(sql, parameters)
        except sqlite3.Error as error:
            raise self._explain(error) from None
        self._behind = False
        return list(rows)

    async def run_briefly(self, sql: str, parameters: Sequence[object] = ()) -> list[Row]:
        """`run`, without the trip to the thread unless a statement there must go first."""
        if self._behind:
            return await self.run(sql, parameters)
        try:
            return self._direct.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise self._explain(error) from None

    def unwritable(self) -> StoreFault:
        """What to tell a caller whose work was not committed."""
        why = self._fault or "Run `vyre doctor` on the server."
        return StoreFault(f"The log cannot be written, so this was not done. {why}")

    async def change(self, sql: str, parameters: Sequence[object]) -> list[Row]:
        """`run`, which spares the trip for a short read, and for a few small changes."""
        if brief.is_read(sql) and not self._behind:
            await asyncio.sleep(0)
            try:
                if (rows := brief.attempt(self._direct, sql, parameters)) is not None:
                    return rows
            except sqlite3.Error as error:
                raise self._explain(error) from None
        small = brief.is_change(sql) and self._is_small([(sql, parameters)])
        return await (self.run_briefly if small else self.run)(sql, parameters)

    async def begin(self) -> None:
        """Waits for the writer, and opens a savepoint. `end` must follow."""
        await self._turn.acquire()
        try:
            if not self.writer.in_transaction:
                await self.run_briefly("BEGIN")
            await self.run_briefly("SAVEPOINT work")
        except BaseException:
            # A cancelled statement still runs, so the writer is given up only behind it.
            await asyncio.shield(self._give_up_turn())
            raise

    async def end(
        self, keep: bool, entries: list[Entry], hooks: list[Hook], later: Sequence[Statement] = ()
    ) -> asyncio.Future[bool]:
        """Closes the savepoint, and hands the writer on."""
        try:
            if not keep:
                await self.run("ROLLBACK TO work")
            await self.run_briefly("RELEASE work")
        except (sqlite3.Error, StoreFault):
            # SQLite ends the whole transaction on some errors, such as a full disk. The changes of
            # earlier writers are then gone, so their events must go too.
            batch, self._batch = self._batch, _Batch()
            outcome = asyncio.get_running_loop().create_future()
            batch.waiters.append(outcome)
            await self._abandon(batch, explained=self._fault is not None)
            return outcome
        else:
            return self.append(entries, hooks, later)
        finally:
            self._turn.release()

    def append(
        self, entries: list[Entry], hooks: list[Hook], later: Sequence[Statement] = ()
    ) -> asyncio.Future[bool]:
        """Joins the next commit. The future says whether it succeeded."""
        loop, batch = asyncio.get_running_loop(), self._batch
        outcome = loop.create_future()
        batch.entries += entries
        batch.hooks += hooks
        batch.statements += later
        batch.waiters.append(outcome)
        if self._committer is None:
            self._committer = loop.create_task(self._commit_all())
        return outcome

    async def commit(self, entries: list[Entry], hooks: list[Hook], later: list[Statement]) -> bool:
        """`append`, and its outcome. A caller who has been alone for a while waits for nobody."""
        idle = self._lone >= _LONE_COMMITS and self._committer is None and not self._turn.locked()
        small = not later and len(entries) == 1 and len(entries[0].data) < _SMALL_BYTES
        if not (idle and small and self._small_seconds < _BRIEF_SECONDS):
            return await self.append(entries, hooks, later)
        # Whoever else commits in this turn of the loop shows that it is no longer alone.
        self._lone, batch = 0, _Batch(entries, hooks, later, small=True)
        asyncio.get_running_loop().call_soon(self._still_alone)
        try:
            self._link(batch)
            took = self._finish(batch.statements)
        except Exception as error:
            self._note_failure(explained=isinstance(self._explain(error), StoreFault))
            with suppress(sqlite3.Error):
                self._direct.rollback()  # With no wait, or it could undo the next writer's change.
            return False
        self._conclude(batch, took)
        return True

    async def purge(self, rewrite: bool) -> None:
        """Empties the write-ahead log and, if asked, rewrites the database. Writers wait meanwhile.

        `secure_delete` is not enough: a row that SQLite moved leaves a copy in its former page.
        """
        if rewrite and shutil.disk_usage(self._path).free < 2 * self._path.stat().st_size:
            raise StoreFault(f"The server's disk lacks room for a rewrite. {faults.MAKE_ROOM}")
        async with self._copying, self.alone():
            if rewrite:
                await self.run("VACUUM")
            ((busy, _, _),) = await self.run("PRAGMA wal_checkpoint(TRUNCATE)")
        if busy:
            raise Unavailable("Another program is reading the database.")

    async def _give_up_turn(self) -> None:
        try:
            await self.run("SELECT 1")
        finally:
            self.append([], [])
            self._turn.release()

    async def _commit_all(self) -> None:
        while self._batch.waiters:
            async with self._turn:
                await self._commit_batch()
        self._committer = None

    async def _commit_batch(self) -> None:
        batch, self._batch = self._batch, _Batch()
        self._lone = self._lone + 1 if len(batch.waiters) == 1 else 0
        try:
            self._link(batch)
            if self._is_brief(batch):
                took = self._finish(batch.statements)
            else:
                loop = asyncio.get_running_loop()
                took = await loop.run_in_executor(self._finisher, self._finish, batch.statements)
        except Exception as error:
            await self._abandon(batch, explained=isinstance(self._explain(error), StoreFault))
        else:
            self._conclude(batch, took)

    def _still_alone(self) -> None:
        if self._committer is None:
            self._lone = _LONE_COMMITS

    def _link(self, batch: _Batch) -> None:
        """Chains the batch's events to the log, and adds the statements that store them."""
        if isinstance(self._fault, Damaged):  # Writing on could spread the damage.
            raise Damaged()
        statements, values, last = batch.statements, list[object](), self.last_hash
        for seq, entry in enumerate(batch.entries, self.size + 1):
            last, body = link(entry, seq, last)
            batch.hashes.append(last)
            values += (seq, last, body, entry.data)
            if entry.type in self.subscribers:
                for name, wake in self.subscribers[entry.type].items():
                    statements.append(("INSERT INTO deliveries VALUES (?, ?)", (name, seq)))
                    batch.hooks.append(wake)
        for start in range(0, len(values), 4 * _EVENTS_PER_INSERT):
            part = values[start : start + 4 * _EVENTS_PER_INSERT]
            rows = "(?,?,?,?)" + ",(?,?,?,?)" * (len(part) // 4 - 1)
            statements.append(("INSERT INTO events VALUES " + rows, part))

    def _is_brief(self, batch: _Batch) -> bool:
        """Whether to wait for the sync on the event loop: for a few callers, on a fast disk."""
        batch.small = len(batch.waiters) <= _FEW_CALLERS and self._is_small(batch.statements)
        return batch.small and self._small_seconds < _BRIEF_SECONDS

    def _conclude(self, batch: _Batch, seconds: float) -> None:
        if batch.small:
            self._small_seconds += (seconds - self._small_seconds) / 32
        if hashes := batch.hashes:
            self.tally.add(batch.entries, seconds)
            if self._fault and not isinstance(self._fault, Damaged):
                self._fault = None
                structlog.get_logger().info("the store works again")
            self.size, self.last_hash = self.size + len(hashes), hashes[-1]
            self.on_events(hashes)
        run_hooks(batch.hooks)
        batch.settle(True)

    def _is_small(self, statements: list[Statement]) -> bool:
        if len(statements) + self._direct.total_changes - self._changes > _SMALL_CHANGES:
            return False
        given = (value for _, parameters in statements for value in parameters)
        return sum(len(value) for value in given if isinstance(value, str | bytes)) < _SMALL_BYTES

    def _finish(self, statements: list[Statement]) -> float:
        """The rest of a transaction, and its sync. Gives the seconds that they took."""
        direct, start = self._direct, time.perf_counter()
        if len(statements) > 1 and not direct.in_transaction:  # One alone is a transaction.
            direct.execute("BEGIN IMMEDIATE")
        for statement in statements:
            direct.execute(*statement)
        direct.commit()
        self._changes = direct.total_changes
        return time.perf_counter() - start

    def _explain(self, error: Exception) -> Exception:
        """Gives a fault of the disk or the file its words, and tells the daemon's log once."""
        if (fault := faults.of_database(error)) is None:
            return error
        if str(fault) != str(self._fault) and not isinstance(self._fault, Damaged):
            self._fault = type(fault)(*fault.args)  # Without the frames that raising will add.
            structlog.get_logger().error(str(fault), cause=str(error))
        return fault

    def _note_failure(self, *, explained: bool) -> None:
        self.tally.failed_commits += 1
        if not explained:
            structlog.get_logger().exception("commit failed")

    async def _abandon(self, batch: _Batch, *, explained: bool) -> None:
        self._note_failure(explained=explained)
        with suppress(sqlite3.Error):
            await self.writer.rollback()
        batch.settle(False)


def run_hooks(hooks: list[Hook]) -> None:
    for hook in hooks:
        try:
            hook()
        except Exception:
            structlog.get_logger().exception("hook failed")
