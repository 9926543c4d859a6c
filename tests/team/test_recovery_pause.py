import shutil

import pytest

from tests.harness.team import invite


def test_after_a_recovery_no_admin_gets_in_until_an_owner_resumes(daemon, owner, tmp_path):
    admin, partner = invite(owner, "admin"), invite(owner, "owner", "Partner")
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
    partner.sign_in()
    owner.call("system.pause")
    with pytest.raises(AssertionError, match="only an owner can sign in"):
        admin.sign_in()
    owner.do("team.set_role", person=partner.id, role="admin")
    assert "only an owner" in partner.error("system.resume")["message"]
    held = owner.ask("system.resume")
    card = owner.call("gate.get", id=held["id"])["content"]
    assert len(card["people"]) == 3 and "remove them again first" in card["caution"]
    assert owner.approve(held)["state"] == "done"
    owner.call("system.pause")
    admin.sign_in()
    admin.do("system.resume")
