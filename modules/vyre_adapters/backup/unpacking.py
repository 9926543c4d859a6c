"""Reads a backup file. Anybody with the public key can make one, so no member is trusted."""

import gzip
import os
import re
import tarfile
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, BinaryIO

import msgspec
import pyrage

from vyre_adapters.backup import layout
from vyre_kernel.contract import Invalid, limits
from vyre_proof.versions import newer

_AGE = b"age-encryption.org/v1\n"
_NEEDED = frozenset({layout.DATABASE, layout.HEAD, "keys/seal.key", "keys/log.key"})
_NOT_A_BACKUP = "That file is not a Vyre backup."
_DAMAGED = "That backup is cut short or was altered. Copy it again, or use another."
_ZEROS = bytes(layout.CHUNK)


class _Member(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        """tarfile reads an extended header whole, however large it claims to be."""
        if not self.isreg() and self.size > limits.MIB:
            raise Invalid(_NOT_A_BACKUP)
        member: tarfile.TarInfo = super()._proc_member(archive)  # type: ignore[misc]
        return member


def unpack(source: BinaryIO, key: str, into: Path | None) -> layout.Manifest:
    """Reads all of it, and writes its members under `into`, which is empty, if that is given."""
    with _decrypted(source, key) as plain, gzip.GzipFile(fileobj=plain) as stream:
        try:
            with tarfile.open(
                fileobj=stream, mode="r|", bufsize=layout.CHUNK, tarinfo=_Member
            ) as tar:
                manifest = _manifest(tar)
                _members(tar, into)
            while stream.read(layout.CHUNK):
                pass
        except (tarfile.TarError, gzip.BadGzipFile, EOFError, zlib.error):
            raise Invalid(_NOT_A_BACKUP) from None
    return manifest


@contextmanager
def _decrypted(source: BinaryIO, key: str) -> Iterator[BinaryIO]:
    """A fault in the encryption comes first: it explains whatever the reader made of it."""
    identities = _identities(key)
    start = source.read(len(_AGE))
    if start != _AGE:
        raise Invalid(_DAMAGED if start and _AGE.startswith(start) else _NOT_A_BACKUP)
    reading, writing = os.pipe()

    class Whole:
        """The file, with the start that was read from it put back."""

        def read(self, most: int) -> bytes:
            nonlocal start
            taken, start = start[:most], start[most:]
            return taken or source.read(most)

    def decrypt() -> str | None:
        try:
            with os.fdopen(writing, "wb", layout.CHUNK) as output:
                pyrage.decrypt_io(Whole(), output, identities)
        except BrokenPipeError:
            return None
        except (pyrage.DecryptError, OSError) as error:
            return None if "Broken pipe" in str(error) else str(error)
        return None

    with ThreadPoolExecutor(1) as thread:
        decrypting = thread.submit(decrypt)
        try:
            with os.fdopen(reading, "rb") as plain:
                yield plain
        finally:
            if (fault := decrypting.result()) and "No matching keys" in fault:
                raise Invalid("That recovery key is not the one that this backup was made for.")
            if fault:
                raise Invalid(_DAMAGED)


def _identities(text: str) -> list[object]:
    """Every key in the text, so that a file may hold comments, and older keys too."""
    keys = re.findall(r"AGE-SECRET-KEY-1\w*", text.upper())
    if not keys:
        raise Invalid("That is not a recovery key. One begins with AGE-SECRET-KEY-1.")
    try:
        return [pyrage.x25519.Identity.from_str(key) for key in keys]
    except pyrage.IdentityError:
        raise Invalid("That recovery key has a typo, or part of it is missing.") from None


def _manifest(tar: tarfile.TarFile) -> layout.Manifest:
    first = tar.next()
    if not (first and first.name == layout.MANIFEST and first.isreg()):
        raise Invalid(_NOT_A_BACKUP)
    text = _content(tar, first).read(layout.CHUNK)
    if refusal := newer(text, "That backup", layout.FORMAT):
        raise Invalid(refusal)
    try:
        return msgspec.json.decode(text, type=layout.Manifest)
    except (ValueError, RecursionError):
        raise Invalid(_NOT_A_BACKUP) from None


def _members(tar: tarfile.TarFile, into: Path | None) -> None:
    """A member must lie in a folder that an earlier one made, so never behind a link."""
    folders, missing = {PurePosixPath()}, set(_NEEDED)
    while member := tar.next():
        tar.members.clear()  # type: ignore[attr-defined]
        name = PurePosixPath(member.name)
        fits = member.isdir() or member.isreg() or (member.issym() and layout.may_be_link(name))
        if not fits or name.parent not in folders or name.name in ("", "..") or "\0" in member.name:
            raise Invalid(f"That backup is refused: {member.name[:200]} would leave the home.")
        if member.isdir():
            folders.add(name)
        missing.discard(member.name)
        if into:
            _write(tar, member, into / name)
    if missing:
        raise Invalid(f"That backup is not whole: it has no {min(missing)}.")


def _write(tar: tarfile.TarFile, member: tarfile.TarInfo, path: Path) -> None:
    """Each way of making a name fails if the name exists."""
    if member.isdir():
        path.mkdir(mode=0o700)
    elif member.issym():
        path.symlink_to(member.linkname)
    else:
        with path.open("xb") as file:
            _copy(_content(tar, member), file)
            os.fchmod(file.fileno(), member.mode & 0o755 | 0o400)
            os.utime(file.fileno(), (member.mtime, member.mtime))


def _copy(content: IO[bytes], file: BinaryIO) -> None:
    """A run of zeros becomes a hole, so that a sparse file stays one."""
    while chunk := content.read(layout.CHUNK):
        if chunk == _ZEROS:
            file.seek(len(chunk), os.SEEK_CUR)
        else:
            file.write(chunk)
    file.truncate()


def _content(tar: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes]:
    content = tar.extractfile(member)
    assert content
    return content
