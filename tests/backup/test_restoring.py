"""One backup, restored well and badly."""

import copy
import json
import os
import signal
import sqlite3
import sys
import tarfile
from contextlib import closing
from subprocess import PIPE, Popen
from types import SimpleNamespace

import pyrage
import pytest

from tests.harness.callers import Caller, Person
from tests.harness.daemon import Daemon, eventually
from tests.harness.team import code_works, invite, new_code
from tests.trust.backups import download, members, packed, restored, set_up_backups
from vyre_door.restore import restore
from vyre_kernel.errors import CannotStart, Invalid
from vyre_kernel.home import Home
from vyre_kit.passkey import Passkey

WORK = "data/workspaces/w_1/work"


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    folder = tmp_path_factory.mktemp("old")
    with Daemon(folder / "home") as daemon:
        owner = daemon.start().set_up()
        key, work = set_up_backups(owner), daemon.home / WORK
        (folder / "private").mkdir()
        (folder / "private/note").write_text("outside the home")
        (work / ".git").mkdir(parents=True)
        (work / "link").symlink_to(folder / "private/note")
        (work / "folder-link").symlink_to(folder / "private")
        (work / ".git/index.lock").touch()
        (work / "poetry.lock").touch()
        (work / os.fsdecode(b"caf\xe9\n.sh")).touch(0o700)
        (work / "noise").write_bytes(os.urandom(700_000))
        with (work / "sparse").open("wb") as sparse:
            sparse.truncate(4 << 20)
        os.mkfifo(work / "pipe")
        (daemon.home / "restoring/keys").mkdir(parents=True)  # As a killed restore leaves it.
        file = download(owner, folder / "backup.age")
    content = file.read_bytes()
    inside = members(content, key)
    return SimpleNamespace(**locals())


def restoring(home, content, key, rescue=None, *lock_out):
    file = home.with_name("given.age")
    file.write_bytes(content)
    with file.open("rb") as source:
        return restore(Home(home), source, key, rescue, lock_out)


def refusal(tmp_path, content, key, *owners):
    with pytest.raises((Invalid, CannotStart, OSError)) as refused:
        restoring(tmp_path / "home", content, key, *owners)
    left = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*")}
    assert left == {"given.age", "home", "home/vyred.lock"}
    return str(refused.value)


def member(name, kind=tarfile.REGTYPE, link=""):
    made = tarfile.TarInfo(name)
    made.type, made.linkname = kind, link
    return made, b"" if kind != tarfile.REGTYPE else b"forged"


def with_content(old, name, content):
    changed = old.inside | {name: (copy.copy(old.inside[name][0]), content)}
    return packed(changed.values(), old.key)


def test_a_link_in_a_workspace_is_never_followed(old):
    assert old.inside[f"{WORK}/link"][0].issym() and old.inside[f"{WORK}/folder-link"][0].issym()
    assert not any(b"outside the home" in (content or b"") for _, content in old.inside.values())


def test_a_workspace_comes_back_as_it_was_but_for_pipes_and_gits_locks(old, tmp_path):
    restoring(tmp_path / "home", old.content, old.key)
    work = tmp_path / "home" / WORK
    assert {p.name for p in old.work.iterdir()} - {p.name for p in work.iterdir()} == {"pipe"}
    assert list((work / ".git").iterdir()) == []
    assert (work / "link").readlink() == old.folder / "private/note"
    assert os.access(work / os.fsdecode(b"caf\xe9\n.sh"), os.X_OK)
    for name in ("noise", "sparse"):
        assert (work / name).read_bytes() == (old.work / name).read_bytes()
    assert (work / "sparse").stat().st_blocks < 100


def test_a_key_as_people_save_or_type_it_opens_the_backup(old, tmp_path):
    other = pyrage.x25519.Identity.generate()
    restoring(tmp_path / "home", old.content, f"# mine\r\n{other}\r\n  “{old.key.lower()}” \r\n")


def test_a_wrong_key_says_how_it_is_wrong(old, tmp_path):
    other = pyrage.x25519.Identity.generate()
    assert "not the one" in refusal(tmp_path, old.content, str(other))
    assert "typo" in refusal(tmp_path, old.content, old.key[:-1])
    assert "not a recovery key" in refusal(tmp_path, old.content, str(other.to_public()))


def test_a_cut_or_altered_file_restores_nothing(old, tmp_path):
    content, size = old.content, len(old.content)
    payload = content.index(b"\n", content.index(b"\n--- ") + 1) + 1 + 16
    at_a_chunks_end = payload + 3 * (65536 + 16)
    for end in (10, 100, payload, at_a_chunks_end, size // 2, size - 1):
        assert "cut short or was altered" in refusal(tmp_path, content[:end], old.key), end
    for place in (payload - 25, payload + 5, size // 2, size - 1):
        altered = content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]
        assert "cut short or was altered" in refusal(tmp_path, altered, old.key), place
    assert "cut short or was altered" in refusal(tmp_path, content + b"more", old.key)


def test_another_sort_of_file_is_not_taken_for_a_backup(old, tmp_path):
    recipient = pyrage.x25519.Identity.from_str(old.key).to_public()
    letter = pyrage.encrypt(b"A letter. " * 100_000, [recipient])
    for content in (b"", b"PK\x03\x04" * 50, letter, packed([member("notes")], old.key)):
        assert "not a Vyre backup" in refusal(tmp_path, content, old.key)
    lacking = (entry for name, entry in old.inside.items() if name != "keys/seal.key")
    assert "no keys/seal.key" in refusal(tmp_path, packed(lacking, old.key), old.key)


def test_a_newer_format_is_refused_before_anything_is_in_place(old, tmp_path, tmp_path_factory):
    newer = with_content(old, "backup.json", b'{"format": 2}')
    assert "newer Vyre (format 2" in refusal(tmp_path, newer, old.key)
    database = tmp_path_factory.mktemp("newer") / "vyre.db"
    database.write_bytes(old.inside["data/vyre.db"][1])
    with closing(sqlite3.connect(database)) as db, db:
        db.execute("UPDATE migrations SET version = 99 WHERE owner = 'records'")
    newer = with_content(old, "data/vyre.db", database.read_bytes())
    assert "newer Vyre (records format 99" in refusal(tmp_path, newer, old.key)


def test_no_member_lands_outside_the_home(old, tmp_path):
    way_out = member(f"{WORK}/out", tarfile.SYMTYPE, str(tmp_path))
    onto_a_file = member(f"{WORK}/out", tarfile.SYMTYPE, str(tmp_path / "escaped"))
    for forged in (
        [member("../../escaped")],
        [member(f"{tmp_path}/escaped")],
        [member("..", tarfile.DIRTYPE), member("../escaped")],
        [way_out, member(f"{WORK}/out/escaped")],
        [member("vyred.log", tarfile.SYMTYPE, str(tmp_path / "escaped"))],
        [member(f"{WORK}/hard", tarfile.LNKTYPE, "keys/seal.key")],
        [member(f"{WORK}/device", tarfile.CHRTYPE)],
    ):
        content = packed([*old.inside.values(), *forged], old.key)
        assert "would leave the home" in refusal(tmp_path, content, old.key), forged
    for second in (member(f"{WORK}/out"), member(f"{WORK}/out", tarfile.DIRTYPE)):
        content = packed([*old.inside.values(), onto_a_file, second], old.key)
        assert "File exists" in refusal(tmp_path, content, old.key)


def test_a_restore_never_writes_over_data(old):
    before = {path: path.lstat().st_mtime_ns for path in old.daemon.home.rglob("*")}
    done = old.daemon.vyre("restore", old.file, stdin=old.key, check=False)
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "not empty" in done.stderr
    assert {path: path.lstat().st_mtime_ns for path in old.daemon.home.rglob("*")} == before


def test_a_home_whose_data_lies_on_another_disk_is_refused_before_anything_moves(old, tmp_path):
    (home := tmp_path / "home").mkdir()
    (tmp_path / "disk").mkdir()
    (home / "data").symlink_to(tmp_path / "disk")
    with pytest.raises(CannotStart, match="data is a link or a disk of its own"):
        restoring(home, old.content, old.key)
    assert [path.name for path in home.iterdir()] == ["data"]


def test_a_restore_that_fails_at_its_last_move_takes_the_others_back(old, tmp_path):
    (home := tmp_path / "home").mkdir()
    (home / "backups").mkdir()
    (home / "backups/older.age").touch()
    in_the_way = packed([*old.inside.values(), member("backups", tarfile.DIRTYPE)], old.key)
    with pytest.raises(OSError, match="not empty"):
        restoring(home, in_the_way, old.key)
    assert {path.name for path in home.iterdir()} == {"backups", "vyred.lock"}
    restoring(home, old.content, old.key)


def test_a_terminal_that_hangs_up_leaves_no_keys_behind(old, tmp_path):
    reading, writing = os.pipe()
    command = [sys.executable, "-m", "vyre_door.restore", f"--file-fd={reading}"]
    with Popen([*command, f"--home={tmp_path}"], stdin=PIPE, pass_fds=[reading]) as process:
        os.close(reading)
        with process.stdin:
            process.stdin.write(old.key.encode())
        with os.fdopen(writing, "wb") as file:
            file.write(old.content[:-1000])
            file.flush()
            eventually(lambda: any(tmp_path.glob("restoring/*")))
            process.send_signal(signal.SIGHUP)
    assert [path.name for path in tmp_path.iterdir()] == ["vyred.lock"]


def test_checking_reads_all_of_a_file_and_needs_no_home(old, tmp_path):
    nowhere, key, cut = Daemon(tmp_path / "home"), tmp_path / "key.txt", tmp_path / "cut.age"
    key.write_text(f"{old.key}\r\n", "utf-16")
    found = json.loads(
        nowhere.vyre("backup", "check", old.file, "--key-file", key, "--json").stdout
    )
    assert found == json.loads(old.inside["backup.json"][1])
    cut.write_bytes(old.content[:-1])
    done = nowhere.vyre("backup", "check", cut, "--key-file", key, check=False)
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "cut short" in done.stderr
    assert not nowhere.home.exists()


def test_an_owner_gets_back_in_under_another_name_with_no_passkey_or_code(old, tmp_path):
    assert "one owner: Owner (person:" in refusal(tmp_path, old.content, old.key, "Nobody")
    with restored(tmp_path / "home", old.file, old.key, "--rescue", "owner") as daemon:
        assert daemon.said["passkey_hosts"] == ["localhost"]
        daemon.start("--url", "https://vyre.example.com")
        assert "/recover" in daemon.vyre("up").stderr
        passkey, code = Passkey(daemon.url), daemon.said["rescue_code"]
        proxied = {"Host": "vyre.example.com", "Origin": daemon.url}
        daemon.url = f"http://127.0.0.1:{daemon.port}"
        post = Caller(daemon, proxied).http.post
        options = post("/v1/auth/enrol/options", json={"code": code, "name": "Owner"}).json()
        back = post("/v1/auth/enrol", json={"code": code, "credential": passkey.create(options)})
        assert back.json()["person"] == old.owner.id


def turned_away(person):
    credential = person.passkey.sign(person.auth("login/options"))
    reply = person.http.post("/v1/auth/login", json={"credential": credential})
    assert reply.status_code >= 400 and "set-cookie" not in reply.headers
    return reply.json()["error"]["message"]


def test_nobody_who_was_removed_after_a_backup_gets_in_after_its_restore(daemon, owner, tmp_path):
    former, gone, robbed = invite(owner, "owner", "Former"), invite(owner, "admin"), invite(owner)
    owner.do("team.recover", person=former.id, sha256=new_code()[1])
    key = set_up_backups(owner)
    file = download(owner, tmp_path / "backup.age")
    for person in (former, gone):
        owner.do("team.remove", person=person.id)
    daemon.stop()

    with restored(tmp_path / "there", file, key, "--lock-out", "former") as there:
        assert there.said["owners"] == ["Owner"]
        there.port = daemon.port
        there.start()
        for person in (gone, robbed):
            assert "only an owner can sign in" in turned_away(person)
        with pytest.raises(AssertionError, match="only an owner can sign in"):
            Person(there, gone.recovery_code, "Admin")
        owner.sign_in()
        assert "not one of your passkeys" in turned_away(former)
        assert not code_works(owner, former.recovery_code)
        assert owner.call("team.recoveries")["recoveries"] == []

        for person in (former, gone):
            owner.do("team.remove", person=person.id)
        (stolen,) = owner.call("passkeys.list", person=robbed.id)["passkeys"]
        owner.do("passkeys.remove", person=robbed.id, id=stolen["id"])
        held = owner.ask("system.resume")
        card = owner.call("gate.get", id=held["id"])["content"]
        assert card["people"] == ["Member (member)", "Owner (owner)"]
        owner.approve(held)

        for person in (gone, robbed):
            assert "not one of your passkeys" in turned_away(person)
        assert Person(there, robbed.recovery_code, "Member").id == robbed.id


def test_a_recovery_in_the_backup_does_not_spoil_the_code_that_a_restore_prints(
    daemon, owner, tmp_path
):
    partner, (announced, sha256) = invite(owner, "owner", "Partner"), new_code()
    partner.do("team.recover", person=owner.id, sha256=sha256)
    key = set_up_backups(owner)
    file = download(owner, tmp_path / "backup.age")
    with restored(tmp_path / "there", file, key, "--rescue", "Owner") as there:
        there.start()
        assert not code_works(Caller(there, {"Origin": there.url}), announced)
        assert Person(there, there.said["rescue_code"], "Owner").id == owner.id


def test_a_restore_locks_out_the_last_owner_only_with_a_way_back_in(old, tmp_path):
    assert "nobody could sign in" in refusal(tmp_path, old.content, old.key, None, "Owner")
    facts = restoring(tmp_path / "home", old.content, old.key, "Owner", "Owner")
    assert facts["rescue_code"] and facts["passkey_hosts"] == []
