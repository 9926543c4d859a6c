"""What a job may do and learn, in a Space whose door the test can enter as any chain."""

import pytest

from tests.harness.daemon import eventually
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


def test_a_run_that_lost_its_lease_is_refused_at_the_door_and_its_files_are_dropped(workshop):
    owner, models = workshop.owner, workshop.models
    project = owner.call("projects.add", name="Site")["id"]
    tools = ["gate.request", "workspaces.merge", "workspaces.write"]
    owner.do("agents.add", name="writer", provider="claude", projects=[project], tools=tools)
    models.doing("Terms", Write("stale.txt", "stale\n"), first := Pause())
    wanted = {"title": "Terms", "assignee": "writer", "project": project, "merge": True}
    task = owner.call("tasks.request", **wanted)["id"]
    eventually(first.reached.is_set)
    (stale,) = owner.call("tasks.get", id=task)["attempts"]
    (session,) = owner.call("threads.get", id=stale["thread"])["sessions"]
    chain = [*(link["id"] for link in stale["chain"]), session]
    writes = {
        "tasks.comment": {"id": task, "text": "Under way."},
        "agents.remember": {"topic": "Terms", "text": ""},
        "workspaces.write": {"workspace": stale["workspace"], "path": "late.txt", "text": "late"},
    }
    for tool, arguments in writes.items():
        assert workshop.call(chain, tool, **arguments).result is not None
    mail = {"via": "mailbox", "to": ["client@example.com"], "text": "Terms.", "reason": "Asked"}
    hold = workshop.call(chain, "gate.request", **mail).held["id"]

    owner.call("tasks.assign", id=task, to="me")
    models.doing("Terms", second := Pause(), Write("terms.txt", "fresh\n"), *finish("Fresh."))
    owner.call("tasks.assign", id=task, to="writer")  # Only the lease tells the two runs apart.

    eventually(second.reached.is_set)
    writes["gate.request"] = mail
    writes["tasks.finish"] = {"id": task, "summary": "Stale."}
    writes["workspaces.merge"] = {"workspace": stale["workspace"]}
    for tool, arguments in writes.items():
        with pytest.raises(NotFound):
            workshop.call(chain, tool, **arguments)
    assert owner.call("gate.get", id=hold)["state"] == "withdrawn"
    second.release()
    done = reaches(owner, task, "done")
    leases = [(run["lease"], run["outcome"]) for run in done["attempts"]]
    assert (leases, done["outcome"]["summary"]) == ([(1, "lost"), (2, "finished")], "Fresh.")
    fresh = owner.call("workspaces.add", project=project)["id"]
    merged = owner.call("workspaces.files", workspace=fresh)["entries"]
    assert [entry["name"] for entry in merged] == ["terms.txt"]
