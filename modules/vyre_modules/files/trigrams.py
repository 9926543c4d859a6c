"""Spares a search the texts that cannot hold its words, by the runs of three characters in each.

It learns what searches have read, and lives only in memory: nothing of a text reaches the disk.
A text that holds a vault value is never ruled out, or a search's speed would tell of that value.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable

import aiosqlite

from vyre_kernel.contract import Gateway, ModuleWork, Scrubber, from_json, limits
from vyre_modules.files.manifest import module

_MOST_BYTES = 32 * limits.MIB  # Once it is this large, further texts are read at each search.
_MOST_WAITING = 8 * limits.MIB  # Characters. A later search brings the texts that found no room.
_AT_ONCE = limits.MIB  # Characters taken in between two chances for a search to ask.
_TABLE = """CREATE VIRTUAL TABLE texts USING fts5(
    text, content='', detail=none, columnsize=0, tokenize='trigram case_sensitive 1')"""
_SIZE = """SELECT (page_count - freelist_count) * page_size
           FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""


class Trigrams:
    def __init__(self, db: aiosqlite.Connection, gateway: Gateway, scrubber: Scrubber) -> None:
        self._db, self._gateway, self._scrubber = db, gateway, scrubber
        self._using, self._full = asyncio.Lock(), False
        self._numbers: dict[str, int] = {}  # Each blob's row. It is replaced, never changed.
        self._waiting: dict[str, str] = {}
        self._waiting_size = 0
        self._clean: set[str] = set()  # Blobs with no value of the vault as it was at `_edition`.
        self._edition = scrubber.edition

    async def ask(self, words: Iterable[str]) -> Callable[[str, str], bool]:
        """Gives a test of a blob and one of the words: whether its text surely lacks that word."""
        async with self._using:
            possible = {word: await self._rows_with(word) for word in words}
            numbers, clean = self._numbers, self._still_clean()

        def lacks(blob: str, word: str) -> bool:
            if (rows := possible[word]) is None or blob not in clean or blob not in numbers:
                return False
            return numbers[blob] not in rows

        return lacks

    def learn(self, blob: str, text: str) -> None:
        """The text, as it is searched, has just been found to hold no vault value."""
        self._still_clean().add(blob)
        no_room = self._full or self._waiting_size > _MOST_WAITING
        if no_room or blob in self._numbers or blob in self._waiting:
            return
        if not self._waiting:
            self._gateway.start(self._take_in())
        self._waiting[blob] = text
        self._waiting_size += len(text)

    def forget(self) -> None:
        """All of it, since one text cannot be taken out without its words."""
        self._gateway.start(self._empty())

    def _still_clean(self) -> set[str]:
        if self._edition != self._scrubber.edition:
            self._clean, self._edition = set(), self._scrubber.edition
        return self._clean

    async def _take_in(self) -> None:
        while self._waiting:
            async with self._using:
                texts, before = dict[str, str](), self._waiting_size
                while self._waiting and before - self._waiting_size < _AT_ONCE:
                    blob, text = self._waiting.popitem()
                    texts[blob] = text
                    self._waiting_size -= len(text)
                if not self._full:
                    await self._insert(texts)

    async def _insert(self, texts: dict[str, str]) -> None:
        new = texts.keys() - self._numbers.keys()
        numbers = {blob: number for number, blob in enumerate(new, len(self._numbers))}
        rows = [(number, texts[blob]) for blob, number in numbers.items()]
        await self._db.executemany("INSERT INTO texts (rowid, text) VALUES (?, ?)", rows)
        await self._db.commit()
        ((size,),) = await self._db.execute_fetchall(_SIZE)
        self._numbers, self._full = self._numbers | numbers, size > _MOST_BYTES

    async def _empty(self) -> None:
        async with self._using:
            self._numbers, self._waiting, self._waiting_size, self._full = {}, {}, 0, False
            self._clean = set()
            await self._db.executescript("INSERT INTO texts (texts) VALUES ('delete-all')")

    async def _rows_with(self, word: str) -> set[int] | None:
        """None if the word is too short to tell."""
        runs = {word[start : start + 3] for start in range(len(word) - 2)}
        quoted = " ".join('"' + run.replace('"', '""') + '"' for run in runs if "\0" not in run)
        if not quoted:
            return None
        found = "SELECT json_group_array(rowid) FROM texts WHERE texts MATCH ?"
        ((rows,),) = await self._db.execute_fetchall(found, [quoted])
        return set(from_json(rows))


@module.lifespan
async def remembering(work: ModuleWork) -> AsyncIterator[Trigrams]:
    async with aiosqlite.connect(":memory:") as db:
        await db.executescript(_TABLE)
        yield Trigrams(db, work.use(Gateway), work.scrubber)
