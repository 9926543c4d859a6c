"""One moment of the database, the log's head and the blobs, while calls go on."""

import asyncio
import shutil
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import NamedTuple

from vyre_kernel.blobs import FREE_BYTES, Blobs
from vyre_kernel.errors import Unavailable
from vyre_kernel.home import Home
from vyre_kernel.log import Log
from vyre_kernel.store import Store


class Snapshot(NamedTuple):
    database: Path
    head: Path  # Signed over exactly the events in `database`.
    erased_blobs: Path  # A blob that has left its own folder since then lies here.
    events: int


class Snapshots:
    def __init__(self, home: Home, store: Store, log: Log, blobs: Blobs) -> None:
        self._home, self._store, self._log, self._blobs = home, store, log, blobs
        self._turn = asyncio.Lock()

    async def clear(self) -> None:
        if self._home.snapshot.exists():
            await asyncio.to_thread(shutil.rmtree, self._home.snapshot)

    @asynccontextmanager
    async def take(self) -> AsyncIterator[Snapshot]:
        """Its files last as long as the block. Never call it with the writer held."""
        folder = self._home.snapshot
        async with self._turn:
            try:
                with self._blobs.sparing(folder / "blobs"):
                    yield await self._fill(folder)
            finally:
                await self.clear()

    async def _fill(self, folder: Path) -> Snapshot:
        database, head, blobs = folder / "vyre.db", folder / "head", folder / "blobs"
        try:
            blobs.mkdir(mode=0o700, parents=True)
            if shutil.disk_usage(folder).free < self._home.database.stat().st_size + FREE_BYTES:
                raise Unavailable("The server's disk has no room for a copy of the database.")
            await self._store.copy(database, durable=False)
            with closing(sqlite3.connect(database)) as copy:
                (size,) = copy.execute("SELECT max(seq) FROM events").fetchone()
            await self._store.append([], [])  # The hooks of every copied commit have then run.
            head.write_text(await self._log.checkpoint_at(size), "utf-8")
        except (OSError, sqlite3.Error) as error:
            raise Unavailable(f"The database cannot be copied: {error}.") from None
        return Snapshot(database, head, blobs, size)
