import pytest

from tests.harness.callers import Person
from tests.harness.team import code_works, invite, make_group, new_code


def roles(person):
    return {one["id"]: one["role"] for one in person.call("team.people")["people"]}


@pytest.mark.parametrize("role", ["admin", "member", "guest", "auditor"])
def test_an_invitation_works_once_and_its_code_is_stored_nowhere(founder, role):
    code, hashed = new_code()
    sent = founder.do("team.invite", name="New", role=role, sha256=hashed)
    assert sent in founder.call("team.invitations")["invitations"]
    newcomer = Person(founder.daemon, code, "New")
    assert roles(founder)[newcomer.id] == role
    assert not code_works(founder, code)
    assert sent not in founder.call("team.invitations")["invitations"]
    files = [path for path in founder.daemon.home.rglob("*") if path.is_file()]
    assert not any(code.encode() in path.read_bytes() for path in files)


def test_a_cancelled_invitation_lets_nobody_in(founder):
    code, hashed = new_code()
    sent = founder.do("team.invite", name="New", sha256=hashed)
    assert code_works(founder, code)
    founder.call("team.uninvite", id=sent["id"])
    assert not code_works(founder, code)


def test_an_admin_cannot_make_change_recover_or_remove_an_owner(founder):
    admin, hashed = invite(founder, "admin"), new_code()[1]
    device = founder.call("team.devices")["devices"][0]["id"]
    for tool, arguments in [
        ("team.invite", {"name": "New", "role": "owner", "sha256": hashed}),
        ("team.set_role", {"person": admin.id, "role": "owner"}),
        ("team.set_role", {"person": founder.id, "role": "member"}),
        ("team.remove", {"person": founder.id}),
        ("team.recover", {"person": founder.id, "sha256": hashed}),
        ("team.revoke_device", {"id": device}),
    ]:
        assert admin.error(tool, **arguments)["message"].startswith("Only an owner can"), tool


def test_an_admin_cannot_put_their_code_into_an_owners_request(founder):
    admin = invite(founder, "admin")
    held = founder.ask("passkeys.add", sha256=new_code()[1])
    change = {"id": held["id"], "digest": held["digest"], "args": {"sha256": new_code()[1]}}
    assert admin.error("gate.revise", **change)["code"] == "conflict"
    assert founder.call("gate.revise", **change)["digest"] != held["digest"]


@pytest.mark.parametrize("act", [("team.remove", {}), ("team.set_role", {"role": "member"})])
def test_whoever_loses_power_keeps_no_link_to_get_it_back(founder, act):
    admin, (code, hashed) = invite(founder, "admin"), new_code()
    admin.do("team.invite", name="Again", role="admin", sha256=hashed)
    founder.do(act[0], person=admin.id, **act[1])
    assert not code_works(founder, code)


def test_a_request_made_as_an_owner_does_not_run_after_demotion(founder):
    second, (code, hashed) = invite(founder, "owner"), new_code()
    held = second.ask("team.invite", name="Again", role="owner", sha256=hashed)
    founder.do("team.set_role", person=second.id, role="admin")
    assert second.approve(held)["state"] == "held"
    assert not code_works(founder, code)


def test_two_requests_approved_together_do_not_remove_the_last_owner(chief):
    owner = chief
    assert "last owner" in owner.error("team.remove", person=owner.id)["message"]
    second = invite(owner, "owner", "Second")
    holds = [owner.ask("team.set_role", person=one.id, role="admin") for one in (second, owner)]
    first, last = owner.approve_all(*holds)
    assert (first["state"], last["state"]) == ("done", "held")
    assert "last owner" in last["error"]["message"]
    assert roles(owner) == {owner.id: "owner", second.id: "admin"}


def reach(person, resource):
    shares = person.call("team.shares", resource=resource, to=person.id)["shares"]
    return [share["access"] for share in shares]


def test_a_groups_share_follows_who_is_in_it(founder):
    member = invite(founder)
    group = make_group(founder, "Sales", member)
    founder.do("team.share", to=group, resource="vault", access="view")
    assert member.post("vault.list").status_code == 200
    founder.do("team.set_group", name="sales", remove=[member.id])
    assert reach(member, "vault") == []
    founder.do("team.set_group", name="Sales", add=[member.id])
    assert reach(member, "vault") == ["view"]
    founder.do("team.remove_group", name="Sales")
    assert reach(member, "vault") == []


def test_nobody_shares_what_they_do_not_manage(founder):
    lead, other = invite(founder), invite(founder)
    founder.do("vault.put", name="a", value="a secret that is shared", hosts=[])
    founder.do("team.share", to=lead.id, resource="vault/a", access="edit")
    assert lead.error("team.share", to=other.id, resource="vault/a")["code"] == "not_found"
    founder.do("team.share", to=lead.id, resource="vault/a", access="manage")
    assert reach(lead, "vault") == ["manage"]
    assert lead.error("team.share", to=other.id, resource="vault")["code"] == "not_found"
    share = lead.do("team.share", to=other.id, resource="vault/a/b")
    assert reach(other, "vault") == ["view"]
    assert other.error("team.unshare", id=share["id"])["code"] == "not_found"
    lead.call("team.unshare", id=share["id"])
    assert reach(other, "vault") == []


def test_nobody_is_asked_to_sign_a_share_of_nothing(founder):
    member = invite(founder)
    project = founder.call("projects.add", name="site")["id"]
    kind = founder.call("records.define", name="Fences", fields=[{"name": "Name"}])["id"]
    flow = founder.call("flows.save", text="name: daily\nsteps: [value: 1]")["id"]
    task = founder.call("tasks.request", title="Paint", assignee="me")["id"]
    workspace = founder.call("workspaces.add", project=project)["id"]
    account = founder.do("providers.add", name="own", type="anthropic", key="a-dummy-key-0123")[
        "id"
    ]
    agent = founder.do("agents.add", name="clerk", provider="vyre")["id"]
    operations = {"count": {"kind": "read", "method": "GET", "path": "/count"}}
    api = {"type": "http", "base_url": "https://api.example.com", "operations": operations}
    founder.do("connections.add", name="stock", **api)
    mailbox, stock = (one["resource"] for one in founder.call("connections.list")["connections"])
    before = founder.call("gate.list")["holds"]
    absent = ["projects/site", "records/Fences", "flows/daily", f"project/{project}", "vault/none"]
    absent += [f"{top}/x_{'0' * 24}" for top in ("files", "sites", "tasks", "goals", "threads")]
    absent += ["agents/clerk", "agents/agent:0", "workspaces/w_0", "providers/accounts/a_0"]
    absent += ["connections/mailbox", "connections/mail/c_0", "connections/http/c_0/count"]
    for resource in (*absent, f"{stock}/none"):
        error = founder.error("team.share", to=member.id, resource=resource)
        assert error["message"].startswith("resource: "), resource
    invitee = {"name": "Client", "sha256": "0" * 64, "shares": [{"resource": "projects/site"}]}
    assert "there is no projects/site" in founder.error("team.invite", **invitee)["message"]
    assert founder.call("gate.list")["holds"] == before
    present = [f"projects/{project}", f"records/{kind}", f"flows/{flow}", f"tasks/{task}"]
    present += [f"agents/{agent}", f"workspaces/{workspace}", f"providers/accounts/{account}"]
    for resource in (*present, mailbox, stock, f"{stock}/count", "connections/mail"):
        founder.do("team.share", to=member.id, resource=resource)


def test_a_share_cannot_stand_in_for_a_role(founder):
    member, auditor = invite(founder), invite(founder, "auditor")
    for resource in ("team", "team/people", "rules", "holds", "", "/", "vault//a"):
        error = founder.error("team.share", to=member.id, resource=resource, access="manage")
        assert error["message"].startswith("resource:")
    assert founder.error("team.share", to=auditor.id, resource="vault", access="edit")
    assert founder.error("team.set_group", name="Any", add=[auditor.id])["code"] == "invalid"


def test_a_guest_sees_no_other_names(founder):
    guest, member = invite(founder, "guest"), invite(founder)
    assert [one["id"] for one in guest.call("team.directory")["names"]] == [guest.id]
    assert founder.id in [one["id"] for one in member.call("team.directory")["names"]]
    assert member.error("team.rename", name="owner")["code"] == "conflict"


@pytest.mark.parametrize("resource", ["accounts/own", "notices/own"])
def test_a_member_cannot_pass_on_what_comes_with_their_role(founder, resource):
    refusal = invite(founder).error("team.share", resource=resource, to=founder.id)
    assert "comes with a role" in refusal["message"]
