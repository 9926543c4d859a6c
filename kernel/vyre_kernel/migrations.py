"""Brings the database up to the present formats: all at once or not at all, after a copy."""

import asyncio
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path

from vyre_kernel import limits, schema
from vyre_kernel.errors import CannotStart
from vyre_kernel.flows import journal
from vyre_kernel.home import Home, sync_folder
from vyre_kernel.store import Store

Owners = Mapping[str, Sequence[str]]

# Blobs and sealed values have no header, so their versions are kept with the tables'.
KERNEL: Owners = {
    "kernel": schema.MIGRATIONS,
    "kernel.blobs": [""],
    "kernel.flows": journal.MIGRATIONS,
    "kernel.seal": [""],
}
COPY_LIFE = 7 * limits.DAY  # A copy has whatever is erased after it, so it must not stay.
_STEPS_BETWEEN_LOOKS = 100_000  # Of SQLite's machine, between looks at whether to give up.


class Migrations:
    def __init__(self, home: Home, store: Store) -> None:
        self._home, self._store = home, store
        self._copied = asyncio.Event()

    async def versions(self, owners: Owners, program: str = "Vyre") -> dict[str, int]:
        """The stored formats. Refuses one that is newer than its owner knows."""
        versions = {row[0]: row[1] for row in await self._store.read("SELECT * FROM migrations")}
        for owner, steps in owners.items():
            if versions.get(owner, 0) > len(steps):
                raise CannotStart(
                    f"The database was written by a newer {program} ({owner} format"
                    f" {versions[owner]}; this one reads up to {len(steps)}). Upgrade {program}."
                )
        return versions

    async def run(self, owners: Owners, program: str = "Vyre") -> None:
        """Runs the steps that these owners have not run. On any failure, nothing has changed."""
        versions = await self.versions(owners, program)
        pending = {name: s for name, s in owners.items() if versions.get(name, 0) < len(s)}
        if not pending:
            return
        copy = self._home.upgrades / f"vyre-{sum(versions.values())}.db"
        try:
            if versions:
                await self._keep_copy(copy)
            async with self._store.alone():
                await self._apply(pending, versions)
        except CannotStart:
            copy.unlink(missing_ok=True)
            raise

    async def expire_copies(self) -> None:
        while True:
            self._copied.clear()
            waits = []
            for copy in self._home.upgrades.glob("*"):
                with suppress(FileNotFoundError):
                    left = copy.stat().st_mtime + COPY_LIFE / limits.SECOND - time.time()
                    if left > 0:
                        waits.append(left)
                    else:
                        await asyncio.to_thread(copy.unlink)
            with suppress(TimeoutError):
                async with asyncio.timeout(min(waits, default=None)):
                    await self._copied.wait()

    async def _keep_copy(self, copy: Path) -> None:
        try:
            copy.parent.mkdir(mode=0o700, exist_ok=True)
            await self._store.copy(copy, durable=True)
            sync_folder(copy.parent)
        except (OSError, sqlite3.Error) as error:
            raise CannotStart(
                f"The database must be copied before it is upgraded, and that failed: {error}."
                f" Nothing was changed. Make room in {copy.parent}."
            ) from None
        self._copied.set()

    async def _apply(self, pending: Owners, versions: Mapping[str, int]) -> None:
        cancelled = threading.Event()

        def apply() -> None:
            with closing(self._store.connect()) as db:  # Closing rolls back what is unfinished.
                db.set_progress_handler(cancelled.is_set, _STEPS_BETWEEN_LOOKS)
                _migrate(db, pending, versions)

        applying = asyncio.get_running_loop().run_in_executor(None, apply)
        try:
            await asyncio.shield(applying)
        finally:
            cancelled.set()
            await asyncio.gather(applying, return_exceptions=True)


def _migrate(db: sqlite3.Connection, pending: Owners, versions: Mapping[str, int]) -> None:
    doing = "The upgrade"
    try:
        # With them on, the usual way to rebuild a table deletes the rows that refer to it.
        db.execute("PRAGMA foreign_keys = OFF")
        db.execute("BEGIN IMMEDIATE")
        db.set_authorizer(_no_commit)
        for owner, steps in pending.items():
            for version in range(versions.get(owner, 0), len(steps)):
                doing = f"The upgrade of {owner} to format {version + 1}"
                for statement in _statements(steps[version]):
                    db.execute(statement).fetchall()
            db.execute("REPLACE INTO migrations VALUES (?, ?)", (owner, len(steps)))
        db.set_authorizer(None)
        doing = "The upgrade"
        if orphan := db.execute("PRAGMA foreign_key_check").fetchone():
            raise sqlite3.IntegrityError(f"a row of {orphan[0]} would refer to none of {orphan[2]}")
        db.commit()
    except sqlite3.Error as error:
        raise CannotStart(f"{doing} failed: {error}. The database is as it was.") from None


def _no_commit(action: int, *details: str | None) -> int:
    return sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_TRANSACTION else sqlite3.SQLITE_OK


def _statements(script: str) -> Iterator[str]:
    """`executescript` would commit first."""
    statement = ""
    for part in script.split(";"):
        statement += part + ";"
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
    yield statement
