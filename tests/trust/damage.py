"""Ways in which a home's files go bad, and what must be true of each refusal."""

import sqlite3
from contextlib import closing

import pytest

from tests.harness.daemon import DidNotStart

PAGE = 4096
MAIL = {"to": ["client@example.com"], "text": "Hello", "reason": "Asked"}


def overwrite(file, start, length):
    with file.open("r+b") as opened:
        opened.seek(start)
        opened.write(b"\xa5" * length)


def spoil_table(home, table):
    """Overwrites the table's first page, once the write-ahead log has no copy of it."""
    with closing(sqlite3.connect(home / "data/vyre.db")) as db:
        assert db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0
        (page,) = db.execute(
            "SELECT rootpage FROM sqlite_schema WHERE name = ?", [table]
        ).fetchone()
    overwrite(home / "data/vyre.db", (page - 1) * PAGE, PAGE)


def refusal(reply):
    """The words of a reply that refuses for a fault of the server's."""
    assert reply.status_code == 503, reply.text
    assert "inside Vyre" not in reply.text
    return reply.json()["error"]["message"]


def refused_start(daemon):
    with pytest.raises(DidNotStart) as refused:
        daemon.start()
    assert "it crashed" not in str(refused.value) and "Errno" not in str(refused.value)
    return str(refused.value)


def until_refused(caller):
    """Makes calls until the last page's room is used up. Gives the decisions that were answered."""
    answered = []
    while (reply := caller.post("system.echo", {"text": "x"})).status_code == 200:
        answered.append(reply.json()["decision"])
        assert len(answered) < 2000, "the disk never filled"
    assert "disk is full" in refusal(reply)
    return answered


def tracebacks(daemon):
    return [line for line in daemon.complaints() if "exception" in line]
