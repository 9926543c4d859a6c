"""Every page of the database is sound. The daemon itself finds only the damage that it meets."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing

from vyre.checks import Finding, Scene
from vyre.shell import output

_RESTORE = "Move the home aside, then bring back your newest backup with `vyre restore`."


def check(scene: Scene) -> Iterator[Finding]:
    if scene.home is None or not (file := scene.home.path / "data/vyre.db").exists():
        return
    try:
        with (
            output.progress("Reading the database"),
            closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as database,
        ):
            whole = database.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",)
    except sqlite3.OperationalError as error:
        yield Finding("warn", f"It could not be read ({error}). Mend the disk, and try again.")
        return
    except sqlite3.DatabaseError:
        whole = False
    if whole:
        yield Finding("ok", "Every page is sound.")
    else:
        yield Finding("fail", f"{file} is damaged. {_RESTORE}")
