"""Connections to the database, and those of them that read what has been committed."""

import asyncio
import sqlite3
from collections.abc import Callable, Sequence
from pathlib import Path
from sqlite3 import Row

import aiosqlite

from vyre_kernel import brief

_READERS = 4
_READ_ONLY = "PRAGMA query_only = ON"


class Readers:
    def __init__(self, path: Path, explain: Callable[[Exception], Exception]) -> None:
        self._path, self._explain = path, explain
        self._idle: list[aiosqlite.Connection] = []
        self._reading = asyncio.Semaphore(_READERS)
        self._peeker = open_direct(path)
        self._peeker.execute(_READ_ONLY)

    async def close(self) -> None:
        for _ in range(_READERS):
            await self._reading.acquire()
        for connection in self._idle:
            await connection.close()
        self._peeker.close()

    async def read(self, sql: str, parameters: Sequence[object] = ()) -> list[Row]:
        """Reads what has been committed. Only what proves to take long goes to a thread."""
        try:
            if brief.is_read(sql):
                await asyncio.sleep(0)  # Or a long series of reads would keep the loop to itself.
                if (rows := brief.attempt(self._peeker, sql, parameters)) is not None:
                    return rows
            return await self._read_in_thread(sql, parameters)
        except sqlite3.Error as error:
            raise self._explain(error) from None

    def peek(self, sql: str, parameters: Sequence[object] = ()) -> list[Row]:
        """Reads at once, with no other task in between."""
        try:
            return self._peeker.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise self._explain(error) from None

    async def _read_in_thread(self, sql: str, parameters: Sequence[object]) -> list[Row]:
        async with self._reading:
            idle = self._idle
            reader = idle.pop() if idle else (await open_threaded(self._path, _READ_ONLY))[0]
            try:
                return list(await reader.execute_fetchall(sql, parameters))
            finally:
                idle.append(reader)


def open_direct(path: Path) -> sqlite3.Connection:
    direct = sqlite3.connect(
        path, isolation_level=None, cached_statements=512, check_same_thread=False
    )
    direct.row_factory = Row
    return direct


async def open_threaded(
    path: Path, pragmas: str
) -> tuple[aiosqlite.Connection, sqlite3.Connection]:
    direct = open_direct(path)
    connection = await aiosqlite.Connection(lambda: direct, iter_chunk_size=64)
    try:
        await connection.executescript(pragmas)
    except BaseException:
        await connection.close()
        raise
    return connection, direct
