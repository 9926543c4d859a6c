import json

import pytest

from tests.harness.team import code_works, invite


@pytest.fixture
def vyre(founder):
    """Runs a command for its JSON, and approves it if it is held."""

    def run(*words):
        reply = json.loads(founder.daemon.vyre(*words, "--json").stdout)
        if "held" in reply:
            hold = founder.approve(reply["held"])
            assert hold["state"] == "done"
            return reply | hold["result"]
        return reply

    return run


def shown(person, *words):
    return person.daemon.vyre(*words).stdout


def test_a_person_is_named_in_any_case_and_never_guessed(founder, vyre):
    twins = [invite(founder, name="Twin") for _ in range(2)]
    error = founder.daemon.vyre("team", "remove", "twin", check=False).stderr
    assert all(twin.id in error for twin in twins)
    vyre("team", "remove", twins[0].id)
    vyre("team", "role", "twin", "guest", "--days", "3")
    founder.do("vault.put", name="a", value="a secret that is shared", hosts=[])
    share = vyre("team", "share", "vault/a", "twin", "--access", "edit")
    assert "vault/a" in shown(founder, "team", "shares", "--to", "twin")
    vyre("team", "unshare", share["id"])
    vyre("team", "recover", "twin")
    assert "Twin" in shown(founder, "team", "recoveries")
    vyre("team", "cancel-recovery", "twin")
    assert founder.call("team.shares")["shares"] == []
    assert founder.call("team.recoveries")["recoveries"] == []


def test_the_link_that_a_command_shows_works_until_it_is_cancelled(founder, vyre):
    code = vyre("team", "invite", "New")["link"].removeprefix(f"{founder.daemon.url}/join#")
    assert code_works(founder, code)
    vyre("team", "uninvite", shown(founder, "team", "invitations").splitlines()[1].split()[0])
    assert not code_works(founder, code)
    assert code_works(founder, vyre("passkeys", "add")["code"])


def test_a_passkeys_id_that_begins_with_a_dash_is_no_option(founder):
    assert "localhost" in shown(founder, "passkeys", "list")
    error = founder.daemon.vyre("passkeys", "remove", "-h1x", check=False).stderr
    assert "There is no -h1x" in error


def test_a_removal_under_notice_shows_in_the_list_and_on_a_members_page(founder, vyre):
    member = invite(founder)
    vyre("rules", "add", "Quiet", "never", "--kind", "delete", "--who", "agents")
    vyre("rules", "remove", "Quiet", "--alone")
    assert "Owner is removing it" in shown(founder, "rules", "list")
    assert "without its approvers" in member.http.get("/").text
    vyre("rules", "keep", "Quiet")
    assert "without its approvers" not in member.http.get("/").text
    vyre("pause")
    assert member.call("system.status")["paused"]


@pytest.mark.parametrize(("role", "status"), [("member", 200), ("auditor", 200), ("guest", 404)])
def test_the_pages_open_for_the_roles_that_may_read_them(founder, role, status):
    person = invite(founder, role)
    for path in ("/team", "/team/groups", "/team/shares", "/rules"):
        assert person.http.get(path).status_code == status, path
