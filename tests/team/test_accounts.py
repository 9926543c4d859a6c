import pytest

from tests.harness.callers import Agent, Caller, Person
from tests.harness.daemon import eventually
from tests.harness.team import code_works, invite, new_code
from vyre_kernel.limits import HOUR


def another_passkey(person, **terms):
    code, hashed = new_code()
    person.do("passkeys.add", sha256=hashed, **terms)
    return Person(person.daemon, code, person.name)


def signed_in(caller):
    return caller.post("system.echo", {"text": ""}).status_code == 200


def test_another_passkey_joins_the_same_account_and_keeps_the_recovery_code(founder):
    guest = invite(founder, "guest")
    phone = another_passkey(guest)
    assert (phone.id, phone.recovery_code) == (guest.id, None)
    assert code_works(guest, guest.recovery_code)
    assert len(phone.call("passkeys.list")["passkeys"]) == 2


def test_two_requests_approved_together_do_not_remove_the_last_passkey(founder):
    member = invite(founder)
    phone = another_passkey(member)
    ids = [passkey["id"] for passkey in member.call("passkeys.list")["passkeys"]]
    first, last = member.approve_all(*(member.ask("passkeys.remove", id=one) for one in ids))
    assert (first["state"], last["state"]) == ("done", "held")
    assert "last passkey" in last["error"]["message"]
    assert founder.error("passkeys.remove", id=ids[1])["code"] == "not_found"
    admin = invite(founder, "admin")
    for tool, more in (("passkeys.list", {}), ("passkeys.remove", {"id": ids[1]})):
        assert admin.error(tool, person=member.id, **more)["code"] == "not_found"
    phone.sign_in()
    credential = member.passkey.sign(member.auth("login/options"))
    assert member.http.post("/v1/auth/login", json={"credential": credential}).status_code == 403


def test_a_code_made_before_a_move_adds_a_passkey_for_the_new_host(daemon, owner):
    (code, hashed), port = new_code(), daemon.port
    owner.do("passkeys.add", sha256=hashed, moving=True)
    daemon.stop()
    daemon.start("--url", f"http://moved.localhost:{port}")
    owner.http.headers["Origin"] = owner.passkey.origin = daemon.url
    owner.passkey.id += b"2"
    options = owner.auth("enrol/options", code=code, name="Owner")
    owner.auth("enrol", code=code, credential=owner.passkey.create(options))
    hosts = [passkey["host"] for passkey in owner.call("passkeys.list")["passkeys"]]
    assert hosts == ["localhost", "moved.localhost"]


def test_a_new_recovery_code_ends_the_old_one(founder):
    member, (code, hashed) = invite(founder), new_code()
    member.do("passkeys.renew_code", sha256=hashed)
    assert not code_works(founder, member.recovery_code)
    assert Person(founder.daemon, code, "Member").id == member.id
    assert not signed_in(member)


def test_recovering_ends_paired_clis_and_a_code_for_another_passkey(founder):
    member, (key, hashed), (code, offered) = invite(founder), new_code(), new_code()
    offer = member.http.post("/v1/pair", json={"name": "Stolen", "sha256": hashed}).json()
    member.do("team.pair", request=offer["request"])
    member.do("passkeys.add", sha256=offered)
    Person(founder.daemon, member.recovery_code, "Member")
    assert not signed_in(Agent(founder.daemon, key))
    assert not code_works(founder, code)


def test_an_owners_recovery_works_only_after_its_delay_and_unless_cancelled(space, chief):
    lost, alert, bystander = (invite(chief, name=name) for name in ("Lost", "Alert", "Other"))
    codes = {person: new_code() for person in (lost, alert)}
    for person, (_, hashed) in codes.items():
        chief.do("team.recover", person=person.id, sha256=hashed)
    assert [one["owner"] for one in alert.call("team.recoveries")["recoveries"]] == ["Owner"]
    assert bystander.error("team.cancel_recovery", person=lost.id)["code"] == "not_found"
    alert.call("team.cancel_recovery", person=alert.id)
    space.restart().advance(71 * HOUR)
    assert not code_works(chief, codes[lost][0])

    space.restart().advance(2 * HOUR)

    eventually(lambda: code_works(chief, codes[lost][0]))
    assert not code_works(chief, codes[alert][0])
    assert Person(space, codes[lost][0], "Lost").id == lost.id
    assert not signed_in(lost)
    eventually(lambda: chief.call("team.recoveries")["recoveries"] == [])


def test_a_guest_is_gone_when_their_time_is_up_though_their_inviter_left(space, chief):
    admin = invite(chief, "admin")
    brief, longer, staying = (invite(admin, "guest", days=1) for _ in range(3))
    admin.do("team.set_role", person=longer.id, role="guest", days=5)
    admin.do("team.set_role", person=staying.id, role="member")
    code, hashed = new_code()
    chief.do("team.invite", name="Late", role="guest", days=1, sha256=hashed)
    chief.do("team.remove", person=admin.id)
    space.restart().advance(25 * HOUR)
    eventually(lambda: not signed_in(brief))
    assert signed_in(longer) and signed_in(staying) and not code_works(chief, code)


def test_last_use_survives_a_restart(space, chief):
    agent = chief.add_agent()
    assert chief.call("keys.list")["keys"][0]["used"] is None
    agent.call("system.echo", text="")
    used = chief.call("keys.list")["keys"][0]["used"]
    space.restart()
    listed = {one["type"]: one for one in chief.call("team.devices")["devices"]}
    assert used and listed["agent"]["used"] == used
    assert listed["sign-in"]["current"] and listed["home"]["used"] is None


def test_only_an_admin_sees_or_ends_the_devices_of_another(founder):
    member, other, admin = invite(founder), invite(founder), invite(founder, "admin")
    agent = member.add_agent()
    assert other.error("team.devices", person=member.id)["code"] == "not_found"
    listed = {
        one["type"]: one["id"] for one in admin.call("team.devices", person=member.id)["devices"]
    }
    assert other.error("team.revoke_device", id=listed["agent"])["code"] == "not_found"
    assert admin.error("team.revoke_device", id=member.id)["code"] == "not_found"
    admin.call("team.revoke_device", id=listed["agent"])
    assert signed_in(member) and not signed_in(agent)


def test_a_watch_only_key_does_nothing_but_read(founder):
    member = invite(founder)
    watcher = member.add_agent(watch_only=True)
    assert {tool["kind"] for tool in watcher.call("system.tools")["tools"]} == {"read"}
    assert member.call("keys.list")["keys"][0]["watch_only"]
    error = member.error("keys.update", agent="assistant", watch_only=True, tools=["gate.withdraw"])
    assert "watch-only" in error["message"]


def test_choosing_tools_does_not_show_a_member_which_hidden_ones_exist(founder):
    member, key = invite(founder), {"agent": "a", "sha256": new_code()[1]}
    hidden, missing = (member.error("keys.add", tools=[t], **key) for t in ("log.feed", "log.lost"))
    assert hidden["message"] == missing["message"].replace("lost", "feed")


@pytest.mark.parametrize("role", ["guest", "auditor"])
def test_a_guest_or_an_auditor_makes_no_key_and_pauses_nothing(founder, role):
    person = invite(founder, role)
    assert person.error("keys.add", agent="a", sha256=new_code()[1])["code"] == "not_found"
    assert person.error("system.pause")["code"] == "not_found"


def test_a_member_pauses_every_agent_and_only_an_admin_resumes(chief):
    member = invite(chief, "member")
    agent = chief.add_agent()
    member.call("system.pause")
    assert agent.error("system.echo", text="")["code"] == "unavailable"
    assert member.error("system.resume")["code"] == "not_found"
    chief.do("system.resume")
    assert signed_in(agent)


def test_an_offered_key_works_only_once_signed_for_and_no_flood_blocks_it(space, chief):
    stranger, (key, hashed) = Caller(space), new_code()
    offer = stranger.http.post("/v1/pair", json={"name": "Laptop", "sha256": hashed}).json()
    for _ in range(50):
        other = stranger.http.post("/v1/pair", json={"name": "Büro", "sha256": "0" * 64}).json()
    assert chief.call("team.pairing", request=other["request"])["name"] == "Büro"
    for forged in ("", "é", offer["request"][:16] + other["request"][16:]):
        assert chief.error("team.pair", request=forged)["code"] == "conflict"
    held, cli = chief.ask("team.pair", request=offer["request"]), Agent(space, key)
    assert not signed_in(cli)
    assert chief.approve(held)["content"]["words"] == offer["words"]
    assert cli.call("system.status")["person"] == chief.id
    assert chief.error("team.pair", request=offer["request"])["code"] == "conflict"
    assert stranger.http.post("/v1/pair", json={"name": "x"}).status_code == 422
