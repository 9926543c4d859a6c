"""People name things as they know them, and a wrong name is told back with the nearest one."""

import json

import pytest

from tests.harness.team import invite


@pytest.fixture(scope="module")
def owner(cli):
    cli.vyre("records", "define", "Suppliers", "Name", "City")
    for name in ("Acme", "Acme North", "Twin", "Twin"):
        cli.owner.call("records.add", type="Suppliers", values={"name": name})
    return cli.owner


def test_a_title_does_not_find_a_record_that_only_begins_with_it(cli, owner):
    cli.vyre("records", "set", "suppliers/acme", "city=Bonn")
    records = owner.call("records.list", type="Suppliers")["records"]
    assert [one["title"] for one in records if one["values"].get("city")] == ["Acme"]


def test_a_title_that_two_have_changes_neither(cli, owner):
    twins = owner.call("records.list", type="Suppliers", search="Twin")["records"]
    error = cli.refusal("records", "bin", "Suppliers/Twin")
    assert [twin["id"] in error for twin in twins] == [True, True]
    assert owner.call("records.list", type="Suppliers", binned=True)["records"] == []


def test_a_task_needs_no_id(cli, owner):
    task = owner.call("tasks.request", title="Order paper", assignee="me")["id"]
    assert "Did you mean Order paper?" in cli.refusal("tasks", "cancel", "order papr")
    cli.vyre("tasks", "cancel", "order paper")
    assert owner.call("tasks.get", id=task)["state"] == "cancelled"


def test_a_share_and_a_binned_record_need_no_id(cli, owner):
    group = owner.do("team.set_group", name="Buyers")["id"]
    (kind,) = owner.call("records.types", type="Suppliers")["types"]
    owner.do("team.share", to=group, resource=f"records/{kind['id']}")
    cli.vyre("team", "unshare", "records/suppliers", "buyers")
    assert owner.call("team.shares", to=group)["shares"] == []

    record = owner.call("records.add", type="Suppliers", values={"name": "Closed"})["id"]
    owner.call("records.bin", id=record)
    if held := cli.json("records", "erase", "Suppliers/closed").get("held"):
        owner.approve(held)
    assert owner.call("records.list", type="Suppliers", binned=True)["records"] == []


def test_somebody_elses_flow_and_device_need_no_id_and_no_flow_goes_by_mistake(cli, owner):
    colleague = invite(owner, name="Planner")
    colleague.call("flows.save", text="name: theirs\nsteps: [value: 1]")
    assert "name: theirs" in cli.vyre("flows", "show", "theirs").stdout
    assert "Planner/theirs" in cli.refusal("flows", "remove", "theirs")
    if held := cli.json("flows", "remove", "planner/theirs").get("held"):
        owner.approve(held)
    assert colleague.call("flows.list")["flows"] == []

    devices = owner.call("team.devices", person=colleague.id)["devices"]
    cli.vyre("devices", "revoke", devices[0]["name"], "--person", "Planner")
    assert colleague.post("flows.list").status_code == 401


@pytest.mark.parametrize(
    ("words", "told"),
    [
        ("records list Supliers", "Did you mean Suppliers? See `vyre records types`."),
        ("gate request --via mailbx --to a@example.com --text Hi", "Did you mean mailbox?"),
        ("call system.echo text=Hi", "`-f text=Hi`"),
        ("team share Suppliers Owner", "Did you mean records/Suppliers?"),
        ("team share records/Supliers Owner", "Did you mean records/Suppliers?"),
    ],
)
def test_a_typo_is_not_met_with_a_riddle_or_a_request_to_sign(cli, owner, words, told):
    before = owner.call("gate.list")["holds"]
    assert told in cli.refusal(*words.split())
    assert owner.call("gate.list")["holds"] == before


def test_the_name_of_what_is_being_made_is_not_blamed(cli):
    assert "brochure" not in cli.refusal("publish", "draft", "brochure", "--folder", "absent")


def test_a_call_needs_no_json_and_its_text_stays_text(cli, owner):
    assert json.loads(cli.vyre("call", "system.echo", "-f", "text=007").stdout)["result"] == {
        "text": "007"
    }
    listed = cli.vyre("call", "records.list", "-f", "type=Suppliers", "-F", "limit=1")
    assert len(json.loads(listed.stdout)["result"]["records"]) == 1
