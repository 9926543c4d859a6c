"""Writes a backup to standard output, and one line about how it went to standard error.

It is a program of its own, so that compressing and encrypting never hold up the daemon's calls.
"""

import io
import os
import sqlite3
import stat
import sys
import tarfile
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path, PurePosixPath

import msgspec

from vyre_adapters.backup import layout
from vyre_adapters.backup.walking import Found, Walk, opened

_GZIP = 31
_SAMPLE = 4096


class Order(msgspec.Struct):
    recipient: str
    manifest: layout.Manifest
    home: str
    database: str
    head: str
    erased_blobs: str


class Outcome(msgspec.Struct):
    error: str | None = None
    skipped: int = 0
    examples: list[str] = []


class _Reader:
    """What age reads from. It keeps the error that age would put in words of its own."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._piece = pieces, io.BytesIO()
        self.error: Exception | None = None

    def read(self, most: int) -> bytes:
        while not (data := self._piece.read(most)):
            try:
                self._piece = io.BytesIO(next(self._pieces))
            except StopIteration:
                break
            except Exception as error:
                self.error = error
                raise
        return data


def _archive(order: Order, walk: Walk) -> Iterator[bytes]:
    manifest = msgspec.json.encode(order.manifest)
    first = tarfile.TarInfo(layout.MANIFEST)
    first.size, first.mtime = len(manifest), int(time.time())
    yield first.tobuf() + manifest + bytes(-len(manifest) % tarfile.BLOCKSIZE)
    for found in _files(order, walk):
        yield from _member(found, walk)
    yield bytes(2 * tarfile.BLOCKSIZE)


def _files(order: Order, walk: Walk) -> Iterator[Found]:
    """What agents change goes first, as close to the database's moment as it can be."""
    with opened(order.home) as home:
        yield from walk.below(home, PurePosixPath())
    blobs = Path(order.home, layout.BLOBS)
    yield Found(PurePosixPath(layout.BLOBS), blobs.stat())
    with closing(sqlite3.connect(order.database)) as db:
        _require_whole(db)
        for (blob,) in db.execute("SELECT id FROM blobs"):
            name = PurePosixPath(layout.BLOBS, blob)
            try:
                yield from _first_of(name, str(blobs / blob), f"{order.erased_blobs}/{blob}")
            except FileNotFoundError:
                walk.skip(name, "a stored file is missing")
    yield from _first_of(PurePosixPath(layout.HEAD), order.head)
    yield from _first_of(PurePosixPath(layout.DATABASE), order.database)


def _require_whole(db: sqlite3.Connection) -> None:
    """A damaged copy must not take a good one's place. SQLite 3.40's quick check can cry wolf."""
    for check in ("quick_check", "integrity_check"):
        (verdict,) = db.execute(f"PRAGMA {check}(1)").fetchone()
        if verdict == "ok":
            return
    raise sqlite3.DatabaseError(" ".join(verdict.split()))


def _first_of(name: PurePosixPath, path: str, otherwise: str | None = None) -> Iterator[Found]:
    with ExitStack() as stack:
        try:
            file = stack.enter_context(opened(path))
        except FileNotFoundError:
            file = stack.enter_context(opened(otherwise or path))
        yield Found(name, os.fstat(file), file)


def _member(found: Found, walk: Walk) -> Iterator[bytes]:
    member = tarfile.TarInfo(str(found.name))
    member.mode, member.mtime = stat.S_IMODE(found.status.st_mode), int(found.status.st_mtime)
    if found.file is None:
        member.type = tarfile.DIRTYPE if found.link is None else tarfile.SYMTYPE
        member.linkname = found.link or ""
        yield member.tobuf()
        return
    start = os.read(found.file, layout.CHUNK)
    member.size = len(start) if len(start) < layout.CHUNK else max(found.status.st_size, len(start))
    yield member.tobuf()
    yield start
    left, shrank = member.size - len(start), False
    while left:
        wanted = min(left, layout.CHUNK)
        chunk = os.read(found.file, wanted)
        if not chunk:  # The header has promised more.
            chunk, shrank = bytes(wanted), True
        left -= len(chunk)
        yield chunk
    yield bytes(-member.size % tarfile.BLOCKSIZE)
    if shrank:
        walk.skip(found.name, "it shrank while it was read, and ends in zeros")


def _compressed(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Gzip members, one after another. What would not shrink is stored, which is much faster."""
    level, member = 1, zlib.compressobj(1, wbits=_GZIP)
    for piece in pieces:
        if len(piece) >= _SAMPLE:
            start = (len(piece) - _SAMPLE) // 2
            shrinks = len(zlib.compress(piece[start : start + _SAMPLE], 1)) < _SAMPLE
            if int(shrinks) != level:
                yield member.flush()
                level = int(shrinks)
                member = zlib.compressobj(level, wbits=_GZIP)
        yield member.compress(piece)
    yield member.flush()


def _pack(order: Order) -> Outcome:
    import pyrage

    walk, recipient = Walk(), pyrage.x25519.Recipient.from_str(order.recipient)
    reader = _Reader(_compressed(_archive(order, walk)))
    try:
        with open(sys.stdout.fileno(), "wb", buffering=layout.CHUNK, closefd=False) as output:
            pyrage.encrypt_io(reader, output, [recipient])
    except Exception as error:
        if isinstance(reader.error, sqlite3.Error):
            return Outcome(f"The database is damaged: {reader.error}. See `vyre doctor`.")
        return Outcome(f"{reader.error or error}.")
    return Outcome(None, walk.skipped, walk.examples)


if __name__ == "__main__":
    os.nice(10)
    outcome = _pack(msgspec.json.decode(sys.stdin.buffer.read(), type=Order))
    sys.stderr.buffer.write(b"\n" + msgspec.json.encode(outcome))
