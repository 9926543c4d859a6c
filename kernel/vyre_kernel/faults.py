"""What to tell people when the disk or the database fails them."""

import errno
import sqlite3

from vyre_kernel.errors import Unavailable

MAKE_ROOM = "Make room on it, and Vyre carries on."
RESTORE = "Move the home aside, then bring back your newest backup with `vyre restore`."

_FULL = f"The server's disk is full. {MAKE_ROOM}"
_FAILING = "The server's disk is full, read-only or failing. Run `vyre doctor` there."
_BY_CODE = {
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_IOERR: _FAILING,
    sqlite3.SQLITE_READONLY: _FAILING,
    sqlite3.SQLITE_CANTOPEN: "The database cannot be opened. Run `vyre doctor` on the server.",
    sqlite3.SQLITE_BUSY: "Another program is writing to the database. End it, and try again.",
}
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_CORRUPT_INDEX, sqlite3.SQLITE_NOTADB)
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class StoreFault(Unavailable):
    """The fault lies with the disk or the database, and not with the call that met it."""


class Damaged(StoreFault):
    def __init__(self, words: str = f"The database is damaged. {RESTORE}") -> None:
        super().__init__(words)


def of_database(error: BaseException) -> StoreFault | None:
    """None for an error that the statement caused, such as a broken constraint."""
    code = getattr(error, "sqlite_errorcode", 0)
    if code in _DAMAGE:
        return Damaged()
    words = _BY_CODE.get(code & 0xFF)  # The higher bits only give detail.
    return StoreFault(words) if words else None


def of_disk(error: OSError) -> StoreFault:
    if error.errno in NO_ROOM:
        return StoreFault(_FULL)
    return StoreFault(f"The server's disk fails: {error.strerror}. Run `vyre doctor` there.")
