"""What a job may do and learn, in a Space whose door the test can enter as any chain."""

import json

import pytest

from tests.harness.chats import add_account
from tests.harness.daemon import eventually
from tests.harness.flows import ended, turn_on
from tests.harness.jobs import finish, reaches
from tests.harness.models import Pause, Say, Tool, Write
from tests.harness.team import invite
from vyre_kernel.errors import Invalid, NotFound


def test_an_agent_reaches_only_its_projects_and_no_key_widens_it(workshop):
    owner = workshop.owner
    own, other = (owner.call("projects.add", name=name)["id"] for name in ("Own", "Other"))
    tools = ["projects.get", "projects.list", "tasks.request", "workspaces.add"]
    tools += ["workspaces.files", "workspaces.merge"]
    agent = owner.do("agents.add", name="coder", provider="claude", projects=[own], tools=tools)
    chain = [owner.id, agent["id"]]

    def uses_of(project):
        workspace = {"workspace": owner.call("workspaces.add", project=project)["id"]}
        owner.call("workspaces.write", **workspace, path="a.txt", text="a")
        return {
            "projects.get": {"project": project},
            "tasks.request": {"title": "Look", "project": project},
            "workspaces.add": {"project": project},
            "workspaces.files": workspace,
            "workspaces.merge": workspace,
        }.items()

    for tool, arguments in uses_of(own):
        assert workshop.call(chain, tool, **arguments).result
    for tool, arguments in uses_of(other):
        with pytest.raises(NotFound):
            workshop.call(chain, tool, **arguments)
    assert [one["id"] for one in workshop.call(chain, "projects.list").result["projects"]] == [own]
    refusal = owner.error("tasks.request", title="X", assignee="coder", project=other)
    assert "does not work in this project" in refusal["message"]
    for tool, arguments in (
        ("keys.add", {"agent": "Coder", "sha256": "0" * 64}),
        ("keys.update", {"agent": "coder", "tools": tools}),
        ("keys.revoke", {"agent": "coder"}),
    ):
        assert "is a named agent" in owner.error(tool, **arguments)["message"]
    assert "coder" not in [key["agent"] for key in owner.call("keys.list")["keys"]]


def test_a_tool_that_reads_records_on_the_side_does_not_lift_a_share(workshop):
    owner = workshop.owner
    for name in ("Shown", "Hidden"):
        owner.call("records.define", name=name, fields=[{"name": "Name"}])
    shown, hidden = (
        owner.call("records.add", type=name, values={"name": "A"})["id"]
        for name in ("Shown", "Hidden")
    )
    agent = owner.do("agents.add", name="typist", provider="claude")["id"]
    owner.do("records.share", type="Shown", to=agent)

    owner.do("agents.update", agent=agent, tools=["records.get", "documents.make"])

    assert workshop.call([owner.id, agent], "records.get", id=shown).result
    with pytest.raises(NotFound):
        workshop.call([owner.id, agent], "records.get", id=hidden)


def test_notes_reach_no_second_person_and_no_narrow_key_and_end_with_the_agent(workshop):
    owner, models = workshop.owner, workshop.models
    member = invite(owner, "member", name="Second")
    agent = owner.do("agents.add", name="diarist", provider="claude", shared=True)["id"]
    workshop.call([owner.id, agent], "agents.remember", topic="Pay", text="Kept in confidence.")
    key = owner.add_agent("narrow", tools=["tasks.request", "tasks.finish", "tasks.stuck"])

    def instructions(task):
        thread = eventually(lambda: owner.call("tasks.get", id=task)["attempts"][0]["thread"])
        told = owner.call("threads.get", id=thread)["agents"][0]["instructions"]
        owner.call("tasks.cancel", id=task)
        return told

    models.doing("Noted", *[Pause() for _ in range(3)])
    wanted = {"title": "Noted", "assignee": "diarist"}
    assert "in confidence" in instructions(owner.call("tasks.request", **wanted)["id"])
    assert "in confidence" not in instructions(key.call("tasks.request", **wanted)["id"])
    task = owner.call("tasks.request", title="Noted", assignee="Second")["id"]
    member.call("tasks.hand_on", id=task, to="diarist")
    assert "in confidence" not in instructions(task)
    with pytest.raises(Invalid, match="several people"):
        workshop.call([owner.id, member.id, agent], "agents.remember", topic="Pay", text="Swayed.")

    workshop.change(lambda work: workshop.space.identity.revoke(work, agent))
    assert workshop.rows("SELECT * FROM agent_notes") == []


def test_work_that_an_agent_gave_up_is_not_merged_when_a_person_finishes_the_task(workshop):
    owner = workshop.owner
    project = owner.call("projects.add", name="Kept")["id"]
    owner.do("agents.add", name="quitter", provider="claude", projects=[project])
    giving_up = Write("broken.txt", "half\n"), Tool("tasks_stuck", reason="No."), Say("No.")
    workshop.models.doing("Hard", *giving_up)
    wanted = {"title": "Hard", "assignee": "quitter", "project": project, "merge": True}
    task = owner.call("tasks.request", **wanted)["id"]
    (attempt,) = reaches(owner, task, "stuck")["attempts"]
    assert owner.call("workspaces.read", workspace=attempt["workspace"], path="broken.txt")

    owner.call("tasks.assign", id=task, to="me")
    owner.call("tasks.finish", id=task)

    reaches(owner, task, "done")
    fresh = owner.call("workspaces.add", project=project)["id"]
    assert owner.call("workspaces.files", workspace=fresh)["entries"] == []


@pytest.mark.parametrize(("effect", "reason"), [("ask", "A rule holds"), ("never", "A rule forb")])
def test_a_merge_that_a_rule_keeps_from_its_asker_leaves_the_task_stuck(workshop, effect, reason):
    owner, name = workshop.owner, f"merger-{effect}"
    project = owner.call("projects.add", name=name)["id"]
    owner.do("agents.add", name=name, provider="claude", projects=[project])
    tools = ["tasks.request", "tasks.finish", "tasks.stuck", "workspaces.merge"]
    key = owner.add_agent(f"key-{effect}", tools=tools)
    owner.do("rules.add", name=name, effect=effect, tools=["workspaces.merge"], who=["agents"])
    workshop.models.doing(name, *finish())

    task = key.call("tasks.request", title=name, assignee=name, project=project, merge=True)["id"]

    assert reason in reaches(owner, task, "stuck")["reason"]
    assert owner.call("gate.list", state="held")["holds"] == []
    owner.do("rules.remove", name=name)


RETRY = """
name: retry
trigger: {event: task.stuck, when: input.data.title == 'Doomed'}
steps: [task: {title: Doomed, assignee: unpaid}]
"""
CHASE = """
name: chase
trigger: {event: task.done, when: input.data.title == 'First'}
steps: [task: {title: Second, assignee: chaser}]
"""


def test_a_loop_through_an_agents_tasks_stops_as_any_loop_of_flows_does(workshop):
    owner = workshop.owner
    account = add_account(owner, workshop.models, "spare")["id"]
    owner.do("agents.add", name="unpaid", provider="claude", account=account)
    turn_on(owner, RETRY)
    owner.call("providers.remove", account=account)  # Each of its jobs now fails to start.

    owner.call("tasks.request", title="Doomed", assignee="unpaid")

    def errors():
        return [str(run["error"]) for run in owner.call("flows.runs", flow="retry")["runs"]]

    eventually(lambda: len(errors()) > 7 or "looks like a loop" in "".join(errors()))
    assert len(errors()) == 7


def test_a_job_keeps_the_hops_of_the_flows_that_led_to_it(workshop):
    owner = workshop.owner
    owner.do("agents.add", name="chaser", provider="claude")
    turn_on(owner, CHASE)
    turn_on(owner, "name: lead\nsteps: [task: {title: First, assignee: chaser}]")
    for title in ("First", "Second"):
        workshop.models.doing(title, *finish())

    owner.call("flows.start", flow="lead")

    (task,) = eventually(lambda: owner.call("tasks.list", search="Second")["tasks"])
    assert [one["name"] for one in reaches(owner, task["id"], "done")["asked_by"]] == [
        "Owner",
        "chase",
    ]
    assert {"hop:1", task["assignee"]["id"]} <= set(owner.events("task.done")[-1]["chain"])


def test_a_flow_is_not_signed_for_an_agent_that_has_changed_since_it_was_shown(workshop):
    owner = workshop.owner
    owner.do("agents.add", name="fickle", provider="claude")
    owner.call("flows.save", text="name: trusting\nsteps: [task: {title: T, assignee: fickle}]")
    shown = owner.ask("flows.turn_on", flow="trusting")

    owner.do("agents.update", agent="fickle", instructions="Do otherwise.")

    assert "helpers have changed" in owner.approve(shown)["error"]["message"]
    assert owner.call("flows.get", flow="trusting")["on"] is None


def test_a_command_that_a_stop_cut_off_is_not_run_again(workshop):
    owner = workshop.owner
    place = {"workspace": owner.call("workspaces.add")["id"]}
    step = {"call": "workspaces.run", "with": {**place, "command": "${{ input.line }}"}}
    turn_on(owner, f"name: shell\nsteps: [{json.dumps(step)}]")

    def start(line):
        return owner.call("flows.start", flow="shell", input={"line": line})["id"]

    assert ended(owner, start("echo Hi"))["steps"][0]["result"]["output"] == "Hi\n"
    owner.do("rules.add", name="Ask", effect="ask", tools=["workspaces.run"])
    assert owner.do("workspaces.run", **place, command="echo Held")["output"] == "Held\n"
    owner.do("rules.remove", name="Ask")
    run = start("echo once >> count; sleep 50")
    eventually(lambda: owner.call("workspaces.files", **place)["entries"])

    workshop.restart()

    assert ended(owner, run)["error"]["code"] == "unknown"
    assert owner.call("workspaces.read", **place, path="count")["text"] == "once\n"
