"""Finds a home's files while agents change them. It follows no link that a sandbox could write."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import NamedTuple

from vyre_adapters.backup import layout

_LEFT_OUT = (
    *("vyred.*", layout.MANIFEST, layout.FOLDER, layout.INSTALLS, layout.DRAFT, "lost+found"),
    "keys/cli.token",  # A restored home makes its own, which ends the old machine's.
    *(f"{layout.DATABASE}*", layout.HEAD, "keys/*.new", layout.BLOBS),
    *("data/scratch", "data/snapshot", "data/upgrades"),
)
_OWN_DEPTH = 2  # Down to here only an admin can have made a link, as to another disk.
_MOST_DEPTH, _LONGEST_NAME = 200, 3000
_MOST_NAMED = 20
_A_SANDBOX_CAN_CAUSE = (errno.EACCES, errno.ELOOP, errno.ENXIO, errno.EINVAL)


class Unreadable(Exception):
    """No backup is made without this part."""


class Found(NamedTuple):
    name: PurePosixPath
    status: os.stat_result
    file: int | None = None  # Open until the next is asked for.
    link: str | None = None


class Walk:
    def __init__(self) -> None:
        self.skipped = 0
        self.examples: list[str] = []

    def skip(self, name: PurePosixPath, why: str) -> None:
        self.skipped += 1
        if len(self.examples) < _MOST_NAMED:
            self.examples.append(f"{os.fsencode(name).decode(errors='replace')[:200]}: {why}")

    def below(self, folder: int, place: PurePosixPath) -> Iterator[Found]:
        # A repository's refs go before its objects, so that none names an object that is missing.
        for entry in sorted(os.listdir(folder), key=lambda entry: (entry == "objects", entry)):
            name = place / entry
            if _is_left_out(name):
                continue
            if len(name.parts) > _MOST_DEPTH or len(os.fsencode(name)) > _LONGEST_NAME:
                self.skip(name, f"its path is over {_MOST_DEPTH} deep or {_LONGEST_NAME:,} bytes")
                continue
            try:
                yield from self._entry(folder, name)
            except FileNotFoundError:
                continue
            except OSError as error:
                if not (error.errno in _A_SANDBOX_CAN_CAUSE and layout.may_be_link(name)):
                    raise Unreadable(f"{name} cannot be read: {error.strerror}") from None
                self.skip(name, os.strerror(error.errno or 0))

    def _entry(self, folder: int, name: PurePosixPath) -> Iterator[Found]:
        follow = len(name.parts) <= _OWN_DEPTH
        status = os.stat(name.name, dir_fd=folder, follow_symlinks=False)
        if follow and stat.S_ISLNK(status.st_mode):
            try:
                status = os.stat(name.name, dir_fd=folder)
            except FileNotFoundError:  # As when its disk is not mounted. It has not been erased.
                raise Unreadable(f"{name} is a link that leads nowhere") from None
        if stat.S_ISLNK(status.st_mode) and layout.may_be_link(name):
            yield Found(name, status, link=os.readlink(name.name, dir_fd=folder))
        elif stat.S_ISLNK(status.st_mode):
            self.skip(name, "it is a link")
        elif stat.S_ISDIR(status.st_mode) or stat.S_ISREG(status.st_mode):
            with opened(name.name, folder, follow=follow) as file:
                status = os.fstat(file)  # It may have been replaced meanwhile.
                if stat.S_ISREG(status.st_mode):
                    yield Found(name, status, file)
                elif stat.S_ISDIR(status.st_mode):
                    yield Found(name, status)
                    yield from self.below(file, name)


def _is_left_out(name: PurePosixPath) -> bool:
    if len(name.parts) <= _OWN_DEPTH:
        return any(fnmatchcase(str(name), pattern) for pattern in _LEFT_OUT)
    # Git's lock would stop every later command in the restored repository.
    in_git = ".git" in name.parts or name.parts[:2] == ("data", "projects")
    return name.suffix == ".lock" and in_git


@contextmanager
def opened(path: str, folder: int | None = None, *, follow: bool = True) -> Iterator[int]:
    flags = os.O_RDONLY | os.O_NONBLOCK | (0 if follow else os.O_NOFOLLOW)
    file = os.open(path, flags, dir_fd=folder)
    try:
        yield file
    finally:
        os.close(file)
