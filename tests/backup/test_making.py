import json
import os
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

import pytest

from tests.harness.callers import Agent
from tests.harness.daemon import BIN, Daemon, eventually
from tests.harness.files import fetch, put
from tests.harness.space import LocalSpace
from tests.harness.team import invite
from tests.trust.backups import made, members, restored, set_up_backups
from vyre_kernel import limits
from vyre_modules.backup import making

MODULES = ("backup", "files", "audit", "team")


@pytest.fixture
def space(tmp_path):
    with LocalSpace(tmp_path / "home", *MODULES) as running:
        running.owner = running.set_up()
        yield running


def reach_the_next(space):
    due = datetime.fromisoformat(space.owner.call("backup.status")["plan"]["next"])
    space.advance(int(due.timestamp() * 1000) - space.now)


def begin_download(owner):
    """It cannot end before it is read, as it is larger than every buffer on the way."""
    bulk = owner.daemon.home / "data/bulk"
    bulk.write_bytes(os.urandom(1 << 20) * 40)
    return owner.http.stream("POST", "/v1/call/backup.download", json={})


def pair(laptop, owner):
    """Gives what `vyre login` remarks."""
    command = [BIN / "vyre", "login", owner.daemon.url]
    with Popen(command, env=laptop.environment, stdout=DEVNULL, stderr=PIPE, text=True) as login:
        try:
            link = login.stderr.readline().split()[-1]
            owner.do("team.pair", request=link.rpartition("/")[2])
            return login.communicate(timeout=60)[1]
        finally:
            login.kill()


def test_only_an_owner_in_person_sets_up_or_makes_one(space):
    owner = space.owner
    assert "vyre backup setup" in owner.error("backup.download")["message"]
    key = set_up_backups(owner)
    admin, member = invite(owner, "admin"), invite(owner, "member")
    agent = owner.add_agent(tools=["backup.status"])
    for tool in ("backup.configure", "backup.download", "backup.run"):
        assert "Only an owner" in admin.error(tool)["message"]
        assert {one.error(tool)["code"] for one in (member, agent)} == {"not_found"}
    assert (
        owner.error("backup.store")["code"] == member.error("backup.status")["code"] == "not_found"
    )
    assert agent.call("backup.status")["newest"] is None

    for wrong, cause in (
        ({"recipient": key}, "never the recovery key"),
        ({"recipient": "age1" + "q" * 58}, "typo"),
        ({"zone": "Berlin"}, "zone"),
        ({"folder": "copies"}, "whole path"),
        ({"folder": str(space.home / "data")}, "inside Vyre's home"),
        ({"folder": str(space.home.with_name("absent"))}, "folder: make"),
    ):
        assert cause in owner.error("backup.configure", **wrong)["message"]
    assert key not in json.dumps(owner.events())


def test_a_schedule_keeps_the_newest_and_removes_nothing_else(space, tmp_path):
    owner, folder = space.owner, tmp_path / "copies"
    folder.mkdir()
    (folder / "vyre-by-hand.tar.gz.age").touch()
    key = set_up_backups(owner, every="day", zone="Asia/Tokyo", keep=2, folder=str(folder))
    for count in (1, 2, 3):
        reach_the_next(space)
        backups = made(owner, count)
    assert [one["made"][10:16] for one in backups] == 3 * ["T18:00"]
    assert backups[2]["file"] is None
    kept = {one["file"] for one in backups[:2]}
    assert set(map(str, folder.iterdir())) == {*kept, str(folder / "vyre-by-hand.tar.gz.age")}
    assert "keys/seal.key" in members(Path(backups[0]["file"]).read_bytes(), key)
    assert len(owner.events("backup.made")) == 3
    assert not (space.home / "data/snapshot").exists()


def test_a_schedule_that_fails_or_stops_is_told_to_the_owners(space, tmp_path):
    owner, folder = space.owner, tmp_path / "disk" / "copies"
    folder.mkdir(parents=True)
    set_up_backups(owner, every="hour", folder=str(folder))
    folder.parent.rename(tmp_path / "unplugged")
    reach_the_next(space)
    assert "cannot be written" in made(owner, 1)[0]["error"]
    assert "The last backup failed" in owner.call("backup.status")["trouble"]
    assert owner.events("attention.needed")[-1]["data"]["people"] == [owner.id]

    (tmp_path / "unplugged").rename(folder.parent)
    reach_the_next(space)
    assert made(owner, 2)[0]["error"] is owner.call("backup.status")["trouble"] is None

    second = space.add_person("Second", "role:owner")
    second.do("team.set_role", person=owner.id, role="admin")
    assert "no longer an owner" in second.call("backup.status")["trouble"]
    second.do("backup.configure")
    assert second.call("backup.status")["trouble"] is None


def test_what_is_erased_or_added_during_a_backup_leaves_it_whole(space, tmp_path):
    owner = space.owner
    key, doomed = set_up_backups(owner), put(owner, "doomed.txt", b"There at the time")["id"]
    owner.call("files.remove", id=doomed)
    owner.call("system.echo", text="words to erase")
    blobs = set((space.home / "data/blobs").glob("blob_*"))
    with begin_download(owner) as reply:
        chunks = reply.iter_raw()
        first = next(chunks)
        assert "being made" in owner.error("backup.download")["message"]
        owner.do("files.erase", id=doomed)
        owner.do("log.erase", tool="system.echo")
        eventually(lambda: owner.call("log.erasures")["erasures"][0]["state"] == "done")
        eventually(lambda: not any(blob.exists() for blob in blobs))
        put(owner, "later.txt", b"Too late")
        (tmp_path / "backup.age").write_bytes(first + b"".join(chunks))
    assert made(owner, 1)[0]["skipped"] == 0
    assert not any(list(space.home.rglob(blob.name)) for blob in blobs)

    space.stop()
    with restored(tmp_path / "there", tmp_path / "backup.age", key) as there:
        there.port = space.port
        there.start()
        owner.sign_in()
        owner.call("files.restore", id=doomed)
        assert [file["name"] for file in owner.call("files.list")["files"]] == ["doomed.txt"]
        assert fetch(owner, doomed) == b"There at the time"


def test_a_download_that_is_dropped_or_stalls_holds_up_no_other(space, monkeypatch):
    owner = space.owner
    set_up_backups(owner)
    with begin_download(owner) as reply:
        next(reply.iter_raw())
    eventually(lambda: owner.call("backup.status")["written"] is None)
    assert owner.call("backup.status")["newest"] is None
    monkeypatch.setattr(making, "STALL_SECONDS", 0.2)
    with begin_download(owner):
        assert made(owner, 1)[0]["error"] == "The download stalled."
    assert not (space.home / "data/snapshot").exists()


def test_a_missing_file_is_named_and_a_damaged_database_replaces_no_good_backup(space):
    owner = space.owner
    set_up_backups(owner, keep=1)
    put(owner, "lost.txt", b"Lost")
    next((space.home / "data/blobs").glob("blob_*")).unlink()
    owner.call("backup.run")
    (good,) = made(owner, 1)
    assert good["skipped"] == 1 and "a stored file is missing" in good["examples"][0]

    space.stop()
    with closing(sqlite3.connect(space.home / "data/vyre.db")) as db:
        db.executescript("CREATE TABLE spare (a); INSERT INTO spare VALUES (1)")
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'spare'").fetchone()
    with (space.home / "data/vyre.db").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    space.start()
    space.advance(limits.SECOND)
    owner.call("backup.run")
    assert "The database is damaged" in made(owner, 2)[0]["error"]
    assert [str(file) for file in (space.home / "backups").iterdir()] == [good["file"]]


def test_backups_that_lack_files_never_push_out_the_last_whole_one(space, tmp_path):
    owner = space.owner
    set_up_backups(owner, keep=1)
    put(owner, "lost.txt", b"Lost")

    def back_up(count):
        space.advance(limits.SECOND)
        owner.call("backup.run")
        return made(owner, count)[0]

    def kept():
        return {str(file) for file in (space.home / "backups").iterdir()}

    whole = back_up(1)
    (blob,) = (space.home / "data/blobs").glob("blob_*")
    aside = blob.rename(tmp_path / "aside")
    back_up(2)
    assert {back_up(3)["file"], whole["file"]} == kept()
    aside.rename(blob)
    assert {back_up(4)["file"]} == kept()

    (space.home / "data/elsewhere").symlink_to(tmp_path / "unplugged")
    assert "data/elsewhere" in back_up(5)["error"]


def test_a_cli_elsewhere_downloads_one_and_later_asks_its_person_about_the_restore(tmp_path):
    with Daemon(tmp_path / "home") as daemon:
        owner = daemon.start().set_up()
        key, laptop = set_up_backups(owner), Daemon(tmp_path / "laptop")
        pair(laptop, owner)
        saved = json.loads(laptop.vyre("backup", "-o", tmp_path, "--json").stdout)["file"]
        laptop.vyre("log", "verify")
        daemon.stop()
        with restored(tmp_path / "there", saved, key) as there:
            there.port = daemon.port
            there.start()
            refused = laptop.vyre("vault", "list", check=False)
            assert refused.returncode == 1 and "A restore of the server" in refused.stderr
            old_servers_cli = Agent(there, (daemon.home / "keys/cli.token").read_text())
            assert old_servers_cli.error("vault.list")["code"] == "unauthenticated"
            there.vyre("vault", "list")
            owner.sign_in()
            laptop.vyre("logout")
            assert "new epoch" in pair(laptop, owner)
            assert "new epoch" in laptop.vyre("log", "verify", check=False).stderr
            laptop.vyre("log", "trust", "--yes")
            laptop.vyre("log", "verify")
