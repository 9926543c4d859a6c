from hashlib import sha256

import pytest


@pytest.mark.parametrize("tool", ["gate.approve", "keys.add", "no.such"])
def test_a_key_cannot_be_given_a_tool_that_is_for_people(lab, tool):
    assert tool in lab.owner.error("keys.add", agent="a", sha256="0" * 64, tools=[tool])["message"]


def test_a_new_key_ends_the_old_one_and_widens_nothing(lab):
    old = lab.owner.add_agent(tools=["notes.list"])
    new = lab.owner.add_agent()
    assert old.error("notes.list")["code"] == "unauthenticated"
    assert new.call("notes.list") == {"notes": []}
    assert new.error("bank.pay", amount=1)["code"] == "not_found"


def test_a_revoked_key_never_comes_back(lab):
    agent = lab.owner.add_agent()
    lab.owner.call("keys.revoke", agent="assistant")
    again = lab.owner.ask("keys.add", agent="b", sha256=sha256(agent.key.encode()).hexdigest())
    assert lab.owner.approve(again)["error"]["code"] == "conflict"
    lab.restart()
    assert agent.error("system.echo", text="")["code"] == "unauthenticated"


def test_chain_narrows_an_agent_has_no_more_than_its_person(lab):
    member = lab.add_person("Member")
    lab.grant(member.id, ["write"], "notes/inbox")
    agent = member.add_agent(tools=["notes.add"])
    agent.call("notes.add")
    assert agent.error("notes.add", folder="other")["code"] == "not_found"
