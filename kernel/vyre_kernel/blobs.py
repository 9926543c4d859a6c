"""Files of any size, streamed and encrypted, each under its own key. Erasing destroys the key."""

import asyncio
import os
from collections.abc import AsyncIterable, AsyncIterator
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO, NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from vyre_kernel.errors import NotFound, Unavailable
from vyre_kernel.home import sync_folder
from vyre_kernel.limits import KIB
from vyre_kernel.seal import Seal
from vyre_kernel.store import Store
from vyre_kernel.transaction import Work
from vyre_kernel.values import new_id

_CHUNK, _TAG = 256 * KIB, 16


class Staged(NamedTuple):
    """A blob that is on disk, and that nobody can read until it is kept."""

    id: str
    size: int
    sha256: str
    key: bytes


class Blobs:
    def __init__(self, folder: Path, seal: Seal) -> None:
        self._folder, self._staging, self._seal = folder, folder / "staging", seal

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
        blob, key = new_id("blob_"), os.urandom(32)
        cipher, hashed, size, number = ChaCha20Poly1305(key), sha256(), 0, 0
        path = self._staging / blob
        work.db.on_rollback(partial(path.unlink, missing_ok=True))
        work.db.on_commit(partial(self._settle, blob))

        def write(file: BinaryIO, chunk: bytes, number: int) -> None:
            hashed.update(chunk)
            file.write(cipher.encrypt(_nonce(number, len(chunk) < _CHUNK), chunk, None))
            if len(chunk) < _CHUNK:
                file.flush()
                os.fsync(file.fileno())
                sync_folder(self._staging)

        with path.open("xb") as file:
            async for chunk in _chunks(source):
                await asyncio.to_thread(write, file, chunk, number)
                size, number = size + len(chunk), number + 1
        return Staged(blob, size, hashed.hexdigest(), key)

    async def keep(self, work: Work, staged: Staged, owner: str) -> None:
        sealed = self._seal.close(staged.key, staged.id)
        await work.db.execute("INSERT INTO blobs VALUES (?, ?, ?)", staged.id, owner, sealed)
        work.db.on_commit(partial(self._publish, staged.id))

    async def open(self, work: Work, blob: str, owner: str) -> AsyncIterator[bytes]:
        """The content. Knowing an id is no authority: the caller names the owner it authorized."""
        find = "SELECT sealed_key FROM blobs WHERE id = ? AND owner = ?"
        if (row := await work.db.row(find, blob, owner)) is None:
            raise NotFound(f"{owner} has no blob {blob}")
        return self._decrypt(blob, self._seal.open(row[0], blob))

    async def read(self, work: Work, blob: str, owner: str) -> bytes:
        return b"".join([chunk async for chunk in await self.open(work, blob, owner)])

    async def erase(self, work: Work, owner: str) -> None:
        gone = await work.db.execute("DELETE FROM blobs WHERE owner = ? RETURNING id", owner)
        for (blob,) in gone:
            work.db.on_commit(partial((self._folder / blob).unlink, missing_ok=True))

    def _publish(self, blob: str) -> None:
        (self._staging / blob).replace(self._folder / blob)

    def _settle(self, blob: str) -> None:
        """Removes the file after this commit's other hooks, unless one of them has kept it."""
        asyncio.get_running_loop().call_soon(
            partial((self._staging / blob).unlink, missing_ok=True)
        )

    async def _decrypt(self, blob: str, key: bytes) -> AsyncIterator[bytes]:
        cipher, number, last = ChaCha20Poly1305(key), 0, False
        try:
            with (self._folder / blob).open("rb") as file:
                while not last:
                    chunk = await asyncio.to_thread(file.read, _CHUNK + _TAG)
                    last = len(chunk) < _CHUNK + _TAG
                    yield cipher.decrypt(_nonce(number, last), chunk, None)
                    number += 1
        except (InvalidTag, FileNotFoundError):
            raise Unavailable("A stored file is missing or damaged.") from None


def _nonce(number: int, last: bool) -> bytes:
    """Numbers each chunk and marks the last, so that none can be moved or cut off."""
    return number.to_bytes(11) + last.to_bytes(1)


async def _chunks(source: bytes | AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """Full chunks, then one that is shorter and may be empty."""
    if isinstance(source, bytes):
        for start in range(0, len(source) + 1, _CHUNK):
            yield source[start : start + _CHUNK]
        return
    waiting = bytearray()
    async for piece in source:
        waiting += piece
        while len(waiting) >= _CHUNK:
            yield bytes(waiting[:_CHUNK])
            del waiting[:_CHUNK]
    yield bytes(waiting)
