"""Files of any size, streamed and encrypted, each under its own key. Erasing destroys the key."""

import asyncio
import os
import shutil
import sys
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO, NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from vyre_kernel import faults
from vyre_kernel.errors import NotFound, Unavailable
from vyre_kernel.home import sync_folder
from vyre_kernel.limits import KIB, MIB
from vyre_kernel.seal import Seal
from vyre_kernel.store import Store
from vyre_kernel.transaction import Work
from vyre_kernel.values import new_id

_CHUNK, _TAG = 256 * KIB, 16
_BATCH = 4 * _CHUNK  # What one trip to a thread takes.
FREE_BYTES = 512 * MIB  # Left on the disk, so that the log can always be written.
_FULL = f"The server's disk has under {FREE_BYTES // MIB} MB free. Erase files, or add space."


class Staged(NamedTuple):
    """A blob that is on disk, and that nobody can read until it is kept."""

    id: str
    size: int
    sha256: str
    key: bytes


class Blobs:
    def __init__(self, folder: Path, seal: Seal) -> None:
        self._folder, self._staging, self._seal = folder, folder / "staging", seal
        self._spared: Path | None = None

    async def load(self, store: Store) -> None:
        """Finishes or undoes what a crash left half done."""
        self._staging.mkdir(mode=0o700, parents=True, exist_ok=True)
        for path in self._staging.iterdir():
            if await store.read("SELECT 1 FROM blobs WHERE id = ?", (path.name,)):
                path.replace(self._folder / path.name)
            else:
                path.unlink()

    async def stage(self, work: Work, source: bytes | AsyncIterable[bytes]) -> Staged:
        """Writes the file. Call it before the first statement, and `keep` it in the same work."""
        try:
            return await self._stage(work, source)
        except OSError as error:
            if error.errno not in faults.NO_ROOM:  # It may be the source's.
                raise
            raise faults.of_disk(error) from None

    async def _stage(self, work: Work, source: bytes | AsyncIterable[bytes]) -> Staged:
        blob, key = new_id("blob_"), os.urandom(32)
        cipher, hashed, size = ChaCha20Poly1305(key), sha256(), 0
        path = self._staging / blob
        work.db.on_rollback(partial(path.unlink, missing_ok=True))
        work.db.on_commit(partial(self._settle, blob))

        def write(file: BinaryIO, batch: memoryview, first: int) -> None:
            if shutil.disk_usage(self._folder).free < FREE_BYTES + len(batch):
                raise Unavailable(_FULL)
            last = len(batch) < _BATCH
            for number, start in enumerate(range(0, len(batch) + last, _CHUNK), first):
                chunk = batch[start : start + _CHUNK]
                file.write(cipher.encrypt(_nonce(number, len(chunk) < _CHUNK), chunk, None))
            if last:
                file.flush()
                os.fsync(file.fileno())
                sync_folder(self._staging)

        loop = asyncio.get_running_loop()
        with path.open("xb") as file:
            writing = hashing = loop.run_in_executor(None, file.flush)
            try:
                async for batch in _batches(source):  # Each arrives while the last is written.
                    await asyncio.shield(hashing)
                    await asyncio.shield(writing)
                    hashing = loop.run_in_executor(None, hashed.update, batch)
                    writing = loop.run_in_executor(None, write, file, batch, size // _CHUNK)
                    size += len(batch)
            finally:
                await writing
                await hashing
        return Staged(blob, size, hashed.hexdigest(), key)

    async def keep(self, work: Work, staged: Staged, owner: str) -> None:
        sealed = self._seal.close(staged.key, staged.id)
        await work.db.execute("INSERT INTO blobs VALUES (?, ?, ?)", staged.id, owner, sealed)
        work.db.on_commit(partial(self._publish, staged.id))

    async def open(
        self, work: Work, blob: str, owner: str, start: int = 0, end: int = sys.maxsize
    ) -> AsyncIterator[bytes]:
        """The content, from `start` and before `end`.

        Knowing an id is no authority: the caller names the owner that it authorized.
        """
        chunks = self._decrypt(blob, await self._sealed_key(work, blob, owner), start, end)
        # Not joined: a reader who stalls would keep each batch in memory three times over.
        return (chunk async for batch in _from_thread(chunks) for chunk in batch)

    async def read(self, work: Work, blob: str, owner: str) -> bytes:
        return b"".join([chunk async for chunk in await self.open(work, blob, owner)])

    async def read_each(
        self, work: Work, wanted: Iterable[tuple[str, str]]
    ) -> AsyncIterator[bytes]:
        """`read` for each blob and its owner. Small ones share a trip to the thread."""
        keys = [(blob, await self._sealed_key(work, blob, owner)) for blob, owner in wanted]
        wholes = (b"".join(self._decrypt(blob, key, 0, sys.maxsize)) for blob, key in keys)
        return (whole async for batch in _from_thread(wholes) for whole in batch)

    async def _sealed_key(self, work: Work, blob: str, owner: str) -> bytes:
        find = "SELECT sealed_key FROM blobs WHERE id = ? AND owner = ?"
        if not (rows := await work.db.few(find, blob, owner)):
            raise NotFound(f"{owner} has no blob {blob}")
        return bytes(rows[0][0])

    async def erase(self, work: Work, owner: str) -> None:
        gone = await work.db.execute("DELETE FROM blobs WHERE owner = ? RETURNING id", owner)
        for (blob,) in gone:
            work.db.on_commit(partial(self._remove, blob))

    @contextmanager
    def sparing(self, folder: Path) -> Iterator[None]:
        """Meanwhile an erased blob's file moves to `folder`, as a snapshot may still need it."""
        self._spared = folder
        try:
            yield
        finally:
            self._spared = None

    def _remove(self, blob: str) -> None:
        if self._spared:
            with suppress(OSError):
                (self._folder / blob).replace(self._spared / blob)
        (self._folder / blob).unlink(missing_ok=True)

    def _publish(self, blob: str) -> None:
        (self._staging / blob).replace(self._folder / blob)

    def _settle(self, blob: str) -> None:
        """Removes the file after this commit's other hooks, unless one of them has kept it."""
        asyncio.get_running_loop().call_soon(
            partial((self._staging / blob).unlink, missing_ok=True)
        )

    def _decrypt(self, blob: str, sealed_key: bytes, start: int, end: int) -> Iterator[bytes]:
        cipher = ChaCha20Poly1305(self._seal.open(sealed_key, blob))
        try:
            with (self._folder / blob).open("rb") as file:
                file.seek(start // _CHUNK * (_CHUNK + _TAG))
                for offset in range(start - start % _CHUNK, end, _CHUNK):
                    chunk = file.read(_CHUNK + _TAG)
                    last = len(chunk) < _CHUNK + _TAG
                    plain = cipher.decrypt(_nonce(offset // _CHUNK, last), chunk, None)
                    yield plain[max(start - offset, 0) : end - offset]
                    if last:
                        return
        except (InvalidTag, FileNotFoundError):
            raise Unavailable("A stored file is missing or damaged. Look in a backup.") from None


async def _from_thread(pieces: Iterator[bytes]) -> AsyncIterator[list[bytes]]:
    """The pieces, made in a thread, a batch at a time."""

    def take() -> tuple[list[bytes], bool]:
        batch, size = [], 0
        for piece in pieces:
            batch.append(piece)
            if (size := size + len(piece)) >= _BATCH:
                return batch, True
        return batch, False

    more = True
    while more:
        batch, more = await asyncio.to_thread(take)
        if batch:
            yield batch


def _nonce(number: int, last: bool) -> bytes:
    """Numbers each chunk and marks the last, so that none can be moved or cut off."""
    return number.to_bytes(11) + last.to_bytes(1)


async def _batches(source: bytes | AsyncIterable[bytes]) -> AsyncIterator[memoryview]:
    """Full batches, then one that is shorter and may be empty."""
    if isinstance(source, bytes):
        for start in range(0, len(source) + 1, _BATCH):
            yield memoryview(source)[start : start + _BATCH]
        return
    waiting = bytearray()
    async for piece in source:
        waiting += piece
        if whole := len(waiting) - len(waiting) % _BATCH:
            full, waiting = memoryview(waiting), waiting[whole:]
            for start in range(0, whole, _BATCH):
                yield full[start : start + _BATCH]
    yield memoryview(waiting)
