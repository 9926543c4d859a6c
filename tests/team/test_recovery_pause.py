import shutil

from tests.harness.team import invite


def test_after_a_recovery_no_admin_resumes_even_by_pausing_again(daemon, owner, tmp_path):
    admin = invite(owner, "admin")
    daemon.stop()
    shutil.copytree(daemon.home / "data", tmp_path / "older")
    daemon.start()
    owner.add_agent()
    daemon.stop()
    shutil.rmtree(daemon.home / "data")
    shutil.copytree(tmp_path / "older", daemon.home / "data")
    daemon.vyre("recover", "--yes")
    daemon.start()
    owner.sign_in()
    admin.sign_in()
    admin.call("system.pause")
    assert "only an owner" in admin.error("system.resume")["message"]
    held = owner.ask("system.resume")
    card = owner.call("gate.get", id=held["id"])["content"]
    assert len(card["people"]) == 2 and "remove them again first" in card["caution"]
    assert owner.approve(held)["state"] == "done"
    owner.call("system.pause")
    admin.do("system.resume")
