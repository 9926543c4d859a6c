"""People name things as they know them, and a wrong name is told back with the nearest one."""

import json

import pytest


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
