"""Which statements may run on the event loop. A trip to a thread costs ten times a look-up."""

import re
import sqlite3
from collections.abc import Sequence
from functools import lru_cache
from time import perf_counter

_SECONDS = 0.0003
_STEPS = 200  # Of SQLite's virtual machine, between looks at the clock.
# Counting a whole table, or asking a full-text index, is one step of any length.
_LONG_STEP = re.compile(r"\bMATCH\b|count\(\*\) FROM \w+(?! WHERE)\b")
_FEW_ROWS = re.compile(r"INSERT|REPLACE|UPDATE .* WHERE (id|number) = \?", re.DOTALL)


@lru_cache(1024)
def is_change(sql: str) -> bool:
    """Whether it is a change whose cost no table's size sets."""
    return bool(_FEW_ROWS.match(sql)) and not re.search(r"\b(SELECT|OR(?! IGNORE| REPLACE))\b", sql)


@lru_cache(1024)
def is_read(sql: str) -> bool:
    """Whether it is a read that can be given up at any moment."""
    return sql.startswith("SELECT") and not _LONG_STEP.search(sql)


def attempt(
    connection: sqlite3.Connection, sql: str, parameters: Sequence[object]
) -> list[sqlite3.Row] | None:
    """The rows of such a read, or None if it takes long. An open transaction is left as it was."""
    deadline = perf_counter() + _SECONDS
    connection.set_progress_handler(lambda: perf_counter() > deadline, _STEPS)
    try:
        return connection.execute(sql, parameters).fetchall()
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_INTERRUPT:
            raise
    finally:
        connection.set_progress_handler(None, 0)
    # Reading a changed schema counts towards the time, and would otherwise never finish.
    connection.execute("SELECT 1 FROM migrations LIMIT 0").fetchall()
    return None
