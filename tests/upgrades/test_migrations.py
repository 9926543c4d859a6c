import json
import os
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from tests.harness.browser import run_async
from tests.harness.daemon import eventually
from tests.harness.space import LocalSpace
from vyre_adapters.devices.uplink import Membership
from vyre_adapters.sessions.attached import read_start
from vyre_door.settings import Settings
from vyre_kernel.errors import CannotStart, Invalid, Unavailable
from vyre_kernel.home import Home
from vyre_kernel.module import Module
from vyre_kernel.space import open_space
from vyre_proof import Unverified, exports

NOTES = "CREATE TABLE notes (text); INSERT INTO notes VALUES ('one; two') -- A remark"
WIDER = """ALTER TABLE notes ADD COLUMN author;
           CREATE TRIGGER signed AFTER INSERT ON notes BEGIN UPDATE notes SET author = 'me'; END;"""


def upgrade(home, recover=False, **owners):
    async def start():
        modules = [Module(name, migrations=steps) for name, steps in owners.items()]
        opening = open_space(home, "http://localhost", modules, recover=recover)
        async with opening as space, space.work() as work:
            work.emit("daemon.started", "space")

    with home.lock():
        run_async(start())


def dump(database):
    with closing(sqlite3.connect(database)) as db:
        return list(db.iterdump())


@pytest.fixture
def home(tmp_path):
    upgrade(home := Home(tmp_path / "home"), notes=[NOTES])
    assert not home.upgrades.exists()
    return home


@pytest.mark.parametrize("bad", ["CREATE TABLE a (b); nonsense", "CREATE TABLE a (b); COMMIT"])
def test_one_failing_step_undoes_those_of_every_owner(home, bad):
    before = dump(home.database)
    with pytest.raises(CannotStart, match="upgrade of other to format 1 failed"):
        upgrade(home, notes=[NOTES, WIDER], other=[bad])
    assert dump(home.database) == before
    assert list(home.upgrades.iterdir()) == []


def test_an_older_vyre_refuses_the_upgraded_database_and_goes_on_from_the_copy(home):
    before = dump(home.database)
    upgrade(home, notes=[NOTES, WIDER])
    (copy,), after = home.upgrades.iterdir(), dump(home.database)
    assert dump(copy) == before and any("TRIGGER signed" in line for line in after)
    with pytest.raises(CannotStart, match=r"newer Vyre \(notes format 2"):
        upgrade(home, other=["CREATE TABLE other (a)"], notes=[NOTES])
    assert dump(home.database) == after
    shutil.copy(copy, home.database)
    upgrade(home, recover=True, notes=[NOTES])


def test_the_copy_outlives_neither_a_week_nor_an_erasure(home):
    upgrade(home, notes=[NOTES, WIDER])
    (old,) = home.upgrades.iterdir()
    os.utime(old, 2 * (time.time() - 8 * 86400,))
    with LocalSpace(home.root) as space:
        eventually(lambda: not old.exists())
        space.run(space.space.migrations.run, {"other": ["CREATE TABLE other (a)"]})
        assert list(home.upgrades.iterdir())
        space.run(lambda: space.space.log.purge(rewrite=False))
        assert list(home.upgrades.iterdir()) == []


def test_a_newer_format_outside_the_database_is_refused(tmp_path):
    newer = json.dumps({"format": 2, "port": "of another shape"})
    for name in ("settings.json", "device.json"):
        (tmp_path / name).write_text(newer)
    for read, refusal in (
        (lambda: Settings.load(tmp_path), CannotStart),
        (lambda: Membership.load(tmp_path), Invalid),
        (lambda: read_start(newer.encode()), Unavailable),
        (lambda: exports.check([newer.encode()], None), Unverified),
    ):
        with pytest.raises(refusal, match="newer Vyre"):
            read()


def test_rebuilding_a_table_deletes_none_of_the_rows_that_refer_to_it(home):
    tables = """CREATE TABLE lists (id INTEGER PRIMARY KEY); INSERT INTO lists VALUES (1);
                CREATE TABLE items (list REFERENCES lists ON DELETE CASCADE);
                INSERT INTO items VALUES (1)"""
    rebuild = """CREATE TABLE wider (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
                 INSERT INTO wider SELECT id, '' FROM lists;
                 DROP TABLE lists; ALTER TABLE wider RENAME TO lists"""
    upgrade(home, lists=[tables, rebuild])
    assert 'INSERT INTO "items" VALUES(1);' in (after := dump(home.database))
    with pytest.raises(CannotStart, match="a row of items would refer to none of lists"):
        upgrade(home, lists=[tables, rebuild, "DELETE FROM lists"])
    assert dump(home.database) == after
