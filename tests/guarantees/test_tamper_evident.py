import shutil
import sqlite3
import subprocess
from base64 import b64decode
from contextlib import closing

import pytest

from tests.harness.daemon import DidNotStart
from vyre_kernel.errors import CannotStart
from vyre_proof import checkpoints, merkle

MAIL = {"via": "mailbox", "to": ["client@example.com"], "text": "Hi", "reason": "Due"}


def test_tamper_evident_an_older_database_is_refused_and_recovery_repeats_nothing(
    daemon, owner, agent, tmp_path
):
    held = agent.ask("gate.request", **MAIL)
    proof, data = owner.proof(held), daemon.home / "data"
    daemon.stop()
    shutil.copytree(data, tmp_path / "older")
    daemon.start()
    owner.call("gate.approve", **proof)
    daemon.kill()
    shutil.rmtree(data)
    shutil.copytree(tmp_path / "older", data)
    with pytest.raises(DidNotStart, match=r"rolled back.*vyre recover"):
        daemon.start()

    subprocess.run([*daemon.program, "--home", daemon.home, "--recover"], check=True)
    daemon.start()
    assert owner.error("gate.list")["code"] == "unauthenticated"
    owner.sign_in()
    assert agent.error("system.echo", text="")["code"] == "unavailable"
    assert owner.call("gate.get", id=held["id"])["state"] == "unknown"
    owner.do("system.resume")
    owner.call("gate.settle", id=held["id"], happened=False)
    assert owner.error("gate.approve", **proof)["code"] == "bad_proof"
    assert agent.call("system.echo", text="") == {"text": ""}


@pytest.mark.parametrize(
    ("edit", "why"),
    [
        ("UPDATE events SET body = body || ' ' WHERE seq = 2", "event 2 was edited"),
        ("UPDATE events SET data = '{}' WHERE seq = 2", "event 2 was edited"),
        ("DELETE FROM events WHERE seq = 2", "event 2 is missing"),
        ("DELETE FROM events WHERE seq > 2", "rolled back"),
        ("UPDATE migrations SET version = 99", "newer Vyre"),
    ],
)
def test_tamper_evident_an_edited_database_does_not_start(lab, edit, why):
    lab.stop()
    with closing(sqlite3.connect(lab.home / "data/vyre.db")) as db, db:
        db.execute(edit)
    with pytest.raises(CannotStart, match=why):
        lab.start()


def test_tamper_evident_a_fork_is_refused(lab):
    lab.stop()
    shutil.copytree(lab.home, older := lab.home.with_name("older"))
    lab.start().owner.call("notes.add", text="one")
    lab.stop()
    head = (lab.home / "keys/head").read_bytes()
    shutil.copytree(older, lab.home, dirs_exist_ok=True)
    lab.start().owner.call("notes.add", text="another")
    lab.stop()
    (lab.home / "keys/head").write_bytes(head)
    with pytest.raises(CannotStart, match="another history"):
        lab.start()


def test_tamper_evident_checkpoints_stay_consistent_over_stored_subtrees_and_restarts(lab):
    known = [checkpoints.Checkpoint("", 0, merkle.EMPTY_ROOT)]
    for count in (1, 240, 300, 700):

        async def grow(work, count=count):
            for _ in range(count):
                work.emit("grown", "log")

        lab.change(grow)
        lab.restart()
        for old in list(known):
            witness = lab.owner.call("log.checkpoint", since=old.size)
            new = checkpoints.check(witness["checkpoint"], lab.space.log.key)
            proof = [b64decode(node) for node in witness["proof"]]
            merkle.check_consistency(old.size, old.root, new.size, new.root, proof)
        known.append(new)


def test_a_second_daemon_is_kept_out_of_the_home(lab):
    with pytest.raises(CannotStart, match="already running"):
        lab.start()
