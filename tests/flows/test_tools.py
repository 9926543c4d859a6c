import json

import jsonschema_rs
import pytest
import yaml

from tests.harness.daemon import eventually
from tests.harness.flows import ended, example, only_run, turn_on
from tests.harness.team import invite
from tests.reference import FLOW_SCHEMA

ECHO = (
    "[{id: e, call: system.echo, with: {text: '${{ input.word }}'}}]\noutput: ${{ steps.e.text }}"
)
MAIL = "{call: gate.request, with: {via: %s, to: [a@example.com], text: Hi, reason: Due}}"


@pytest.fixture(scope="module")
def colleague(founder):
    return invite(founder)


def start(person, flow, **given):
    return person.call("flows.start", flow=flow, input=given)["id"]


def question(person):
    (asked,) = eventually(lambda: person.call("flows.waiting")["questions"])
    return asked


def test_the_published_schema_is_current_and_fits_the_examples(founder):
    schema = founder.http.get("/v1/flow.schema.json").json()
    assert schema == json.loads(FLOW_SCHEMA.read_text()), "Run `make generate`."
    for one in founder.call("flows.reference")["examples"]:
        jsonschema_rs.validate(schema, yaml.safe_load(one["text"]))
    assert not jsonschema_rs.is_valid(schema, {"name": "a", "steps": [{"cal": "x"}]})


def test_every_problem_is_told_at_once_and_an_unsound_flow_is_not_saved(founder, tmp_path):
    steps = ["call: system.ecko", "task: {title: T, assignee: nobody}", MAIL % "nowhere"]
    steps += ["ask: {question: Q, to: nobody}", "task: {title: T, assignee: '${{ input.a }}'}"]
    (file := tmp_path / "bad.yaml").write_text("name: bad\nsteps:\n- " + "\n- ".join(steps))
    done = founder.daemon.vyre("flows", "check", file, check=False)
    places = [line.split(": ")[0] for line in done.stdout.splitlines()]
    assert (done.returncode, places) == (1, [f"{file}:{line}" for line in range(3, 8)])
    assert (
        "Did you mean system.echo?" in founder.error("flows.save", text=file.read_text())["message"]
    )
    assert founder.error("flows.get", flow="bad")["code"] == "not_found"


def test_an_agent_drafts_but_cannot_turn_on_or_read_more_by_a_dry_run(founder):
    agent = founder.add_agent("drafter", tools=["flows.save", "flows.dry_run"])
    text = f"name: drafted\nsteps: {ECHO}"
    agent.call("flows.save", text=text)
    assert agent.error("flows.turn_on", flow="drafted")["code"] == "not_found"
    assert founder.error("flows.start", flow="drafted")["code"] == "conflict"
    assert founder.call("flows.versions", flow="drafted")["versions"][0]["author"] == "drafter"
    trial = {"text": text, "input": {"word": "hi"}}
    assert agent.call("flows.dry_run", **trial)["steps"][0]["error"]["code"] == "not_found"
    assert founder.call("flows.dry_run", **trial)["output"] == "hi"
    sending = founder.call("flows.dry_run", text=f"name: s\nsteps: [{MAIL % 'mailbox'}]")
    assert [step["state"] for step in sending["steps"]] == ["would"]
    assert founder.call("gate.list", state="held")["holds"] == []


def test_a_save_does_not_bury_a_newer_one(founder):
    for number in (1, 2):
        founder.call("flows.save", text=f"name: twice\nsteps: [value: {number}]")
    for after in (0, 1):
        late = founder.error("flows.save", text="name: twice\nsteps: [value: 3]", after=after)
        assert late["code"] == "conflict"
    assert "+steps: [value: 2]" in founder.daemon.vyre("flows", "diff", "twice").stdout


def test_what_runs_is_what_was_signed_though_it_and_its_sub_flow_changed_meanwhile(founder):
    turn_on(founder, "name: inner\nsteps: [value: 0]\noutput: signed")
    founder.call(
        "flows.save", text="name: outer\nsteps: [{id: r, run: inner}]\noutput: ${{ steps.r }}"
    )
    held = founder.ask("flows.turn_on", flow="outer")
    turn_on(founder, "name: inner\nsteps: [value: 0]\noutput: swapped")
    founder.call("flows.save", text="name: outer\nsteps: [fail: swapped]")
    founder.approve(held)
    run = ended(founder, start(founder, "outer"))
    assert (run["output"], len(run["steps"])) == ("signed", 4)
    again = founder.approve(founder.ask("flows.turn_on", flow="outer", version=1))
    assert [one["path"] for one in again["content"]["changes"]] == ["outer → inner"]


def test_a_connection_that_changed_is_not_signed_for_and_one_that_is_gone_is_told(founder):
    operations = {"order": {"kind": "read", "method": "GET", "path": "/order"}}
    shop = {"name": "shop", "type": "http", "operations": operations}
    founder.do("connections.add", **shop, base_url=f"{founder.daemon.url}/one")
    founder.call("flows.save", text="name: shopping\nsteps: [call: shop.order]")
    held = founder.ask("flows.turn_on", flow="shopping")
    founder.do("connections.add", **shop, base_url=f"{founder.daemon.url}/two")
    assert "connections have changed" in founder.approve(held)["error"]["message"]
    founder.approve(founder.call("gate.revise", id=held["id"], digest=held["digest"], args={}))
    assert founder.call("flows.get", flow="shopping")["lost"] == []
    founder.do("connections.remove", name="shop")
    assert founder.call("flows.get", flow="shopping")["lost"] == ["the tool shop.order"]
    assert "lost the tool" in ended(founder, start(founder, "shopping"))["error"]["message"]
    assert [one["name"] for one in founder.call("flows.waiting")["failures"]] == ["shopping"]
    founder.call("flows.dismiss", flow="shopping")
    assert founder.call("flows.waiting")["failures"] == []


def test_not_even_an_owner_starts_or_reads_a_members_flow_until_it_is_shared(founder, colleague):
    flow = turn_on(colleague, f"name: private\ninputs: {{word: A word}}\nsteps: {ECHO}")["id"]
    run = start(colleague, flow, word="mine")
    for tool in ("start", "runs", "turn_on"):
        assert founder.error(f"flows.{tool}", flow=flow)["code"] == "not_found"
    for tool in ("run", "cancel", "resume"):
        assert founder.error(f"flows.{tool}", id=run)["code"] == "not_found"
    other = invite(founder, name="Other")
    assert other.call("flows.list")["flows"] == []
    colleague.do("team.share", to=other.id, resource=f"flows/{flow}", access="view")
    assert ended(other, run)["output"] == "mine"
    assert other.error("flows.start", flow=flow, input={"word": "a"})["code"] == "not_found"


def test_a_key_starts_one_run_and_runs_come_in_pages(founder):
    turn_on(founder, f"name: keyed\ninputs: {{word: A word}}\nsteps: {ECHO}")
    assert founder.error("flows.start", flow="keyed")["message"] == "input.word: required"
    asked = {"flow": "keyed", "key": "k", "input": {"word": "a"}}
    first = founder.call("flows.start", **asked)
    assert founder.call("flows.start", **asked) == first
    assert founder.error("flows.start", **asked | {"input": {"word": "b"}})["code"] == "conflict"
    shown = founder.daemon.vyre("flows", "start", "keyed", "-i", "word=hello", "--wait").stdout
    assert 'State: done. "hello"' in shown
    cursor = founder.call("flows.runs", flow="keyed", limit=1)["cursor"]
    rest = founder.call("flows.runs", flow="keyed", cursor=cursor)
    assert ([run["id"] for run in rest["runs"]], rest["cursor"]) == ([first["id"]], None)


def test_only_the_person_who_was_asked_answers(founder, colleague):
    asking = "{id: q, ask: {question: Ship it, choices: [Yes, No], to: member}}"
    turn_on(founder, f"name: asking\nsteps: [{asking}]\noutput: ${{{{ steps.q }}}}")
    run, asked = start(founder, "asking"), question(colleague)["id"]
    assert founder.error("flows.answer", id=asked, answer="Yes")["code"] == "not_found"
    assert colleague.error("flows.answer", id=asked, answer="Maybe")["code"] == "invalid"
    colleague.call("flows.answer", id=asked, answer="No")
    assert ended(founder, run)["output"] == {"answer": "No", "by": "Member"}

    run, _ = start(founder, "asking"), question(colleague)
    founder.call("flows.cancel", id=run)
    assert ended(founder, run)["state"] == "cancelled"
    assert colleague.call("flows.waiting")["questions"] == []

    run, _ = start(founder, "asking"), question(colleague)
    founder.do("flows.remove", flow="asking")
    assert colleague.call("flows.waiting")["questions"] == []
    assert founder.error("flows.run", id=run)["code"] == "not_found"


def test_the_invoice_example_reminds_only_the_overdue_and_outlives_a_rejection(founder):
    fields = [{"name": "Number"}, {"name": "Email"}, {"name": "Due", "kind": "date"}]
    fields.append({"name": "Status", "kind": "choice", "choices": ["Open", "Paid"]})
    founder.call("records.define", name="Invoices", fields=fields)
    invoices = [("2020", "Open"), ("2021", "Open"), ("2020", "Paid"), ("2099", "Open")]
    for number, (year, status) in enumerate(invoices):
        values = {"number": f"R{number}", "email": "client@example.com", "status": status}
        founder.call("records.add", type="Invoices", values=values | {"due": f"{year}-01-31"})
    run = start(founder, turn_on(founder, example(founder, "chase-invoices"))["id"])
    eventually(lambda: len(founder.call("gate.list", state="held")["holds"]) == 2)
    holds = {
        one["content"]["subject"]: one for one in founder.call("gate.list", state="held")["holds"]
    }
    founder.approve(holds["Invoice R0 is overdue"])
    founder.call("gate.reject", id=holds["Invoice R1 is overdue"]["id"])
    assert ended(founder, run)["state"] == "done"
    assert len(founder.call("mailbox.list")["messages"]) == 1


def test_the_mail_example_follows_a_real_inbox(founder, mail_server, imap_server):
    founder.call("records.define", name="Leads", fields=[{"name": "Sender"}, {"name": "Subject"}])
    turn_on(founder, example(founder, "sort-mail"))
    settings = mail_server.settings("work") | {"imap": imap_server.settings(watch=True)}
    settings |= {"username": "watched", "secrets": {"mail": mail_server.password}}
    founder.do("connections.add", **settings)

    def watching():
        tools = [event["data"]["tool"] for event in founder.events("call.allowed")]
        return tools.count("connections.await_mail") > 1

    eventually(watching)
    for subject in ("Lunch", "A quote for ${{ 6 * 7 }}"):
        mail = f"From: client@example.com\r\nSubject: {subject}\r\n\r\nHello\r\n"
        imap_server.deliver(mail, user="watched")
    founder.daemon.vyre("flows", "answer", question(founder)["id"], "Keep as a lead")
    assert ended(founder, only_run(founder, "sort-mail"))["state"] == "done"
    (lead,) = founder.call("records.list", type="Leads")["records"]
    assert lead["values"]["subject"] == "A quote for ${{ 6 * 7 }}"


def test_an_events_flow_is_tried_with_no_json(founder, tmp_path):
    file = tmp_path / "follows.yaml"
    file.write_text(
        "name: follows\ntrigger: {event: record.added}\nsteps:\n  - value: Saw ${{ input.data.id }}"
    )
    assert "-i data.id=ID" in founder.daemon.vyre("flows", "dry-run", file).stderr
    assert "Saw 007" in founder.daemon.vyre("flows", "dry-run", file, "-i", "data.id=007").stdout
    both = ("-i", "data=text", "-i", "data.id=007")
    assert "data has a" in founder.daemon.vyre("flows", "dry-run", file, *both, check=False).stderr


def test_a_flow_is_tried_run_cancelled_resumed_and_removed_by_commands(founder, tmp_path):
    def vyre(*words):
        return founder.daemon.vyre("flows", *words).stdout

    def signed(*words):
        assert founder.approve(json.loads(vyre(*words, "--json"))["held"])["state"] == "done"

    (file := tmp_path / "asks.yaml").write_text("name: asks\nsteps: [ask: {question: Proceed}]")
    assert "Proceed" in vyre("dry-run", file)
    vyre("save", file)
    signed("on", "asks")
    run = start(founder, "asks")
    eventually(lambda: "Proceed" in vyre("questions"))
    founder.call("flows.withdraw", id=question(founder)["id"])
    assert ended(founder, run)["state"] == "failed"
    vyre("resume", run)
    vyre("cancel", run)
    ended(founder, run)
    assert "cancelled" in vyre("runs", "asks")
    vyre("off", "asks")
    assert "Proceed" in vyre("show", "asks")
    signed("remove", "asks")
    assert "asks" not in vyre("list")
