"""What bounds a job: its agent's projects, the cap on jobs, its clone's life, and a Flow's pins."""

import pytest

from tests.harness.daemon import eventually
from tests.harness.flows import ended, turn_on
from tests.harness.jobs import finish, reaches
from tests.harness.models import Pause, Say, Shell, Tool, Write
from vyre_kernel.errors import NotFound

DAY = 24 * 3_600_000
MAIL = {"via": "mailbox", "to": ["client@example.com"], "text": "Here.", "reason": "Asked"}


def test_an_agent_finds_no_task_of_a_project_that_is_not_its_own(workshop):
    owner = workshop.owner
    own, other = (owner.call("projects.add", name=name)["id"] for name in ("Own", "Other"))
    agent = owner.do("agents.add", name="reader", provider="claude", projects=[own])
    chain = [owner.id, agent["id"]]
    *seen, hidden = (
        owner.call("tasks.request", title="Plain", project=one)["id"] for one in (None, own, other)
    )

    listed = workshop.call(chain, "tasks.list", view="all").result["tasks"]

    assert {task["id"] for task in listed} == set(seen)
    for tool, more in (("tasks.get", {}), ("tasks.comment", {"text": "Hello"})):
        for task in seen:
            workshop.call(chain, tool, id=task, **more)
        with pytest.raises(NotFound):
            workshop.call(chain, tool, id=hidden, **more)


def test_a_job_that_an_approval_wakes_waits_for_a_place(workshop, monkeypatch):
    monkeypatch.setattr("vyre_modules.tasks.bounds.JOBS_AT_ONCE", 1)
    owner, models = workshop.owner, workshop.models
    owner.do("agents.add", name="sender", provider="claude")
    models.doing("Send", Tool("gate_request", **MAIL), Say("It waits."), *finish())
    models.doing("Slow", pause := Pause(), *finish())
    sending = owner.call("tasks.request", title="Send", assignee="sender")["id"]
    reaches(owner, sending, "working", "hold")
    owner.call("tasks.request", title="Slow", assignee="sender")
    eventually(pause.reached.is_set)

    owner.approve(owner.call("gate.list", state="held")["holds"][0])

    reaches(owner, sending, "working", "queued")
    assert len(models.told("Send")) == 2
    pause.release()
    reaches(owner, sending, "done")
    assert "was approved, and is done" in models.told("Send")[-1]


def test_a_job_that_has_asked_a_question_holds_no_place_and_needs_no_provider(
    workshop, monkeypatch
):
    monkeypatch.setattr("vyre_modules.tasks.bounds.JOBS_AT_ONCE", 1)
    monkeypatch.setattr("vyre_modules.threads.room.IDLE_SECONDS", 0.1)
    owner, models = workshop.owner, workshop.models
    owner.do("agents.add", name="asker", provider="claude")
    colours = [{"label": name, "description": name} for name in ("Red", "Blue")]
    which = {"question": "Which?", "header": "Colour", "options": colours, "multiSelect": False}
    models.doing("Door", Tool("AskUserQuestion", questions=[which]), Say("I wait."), *finish())
    models.doing("Gate", Tool("AskUserQuestion", questions=[which]), Say("I wait."))
    models.doing("Shed", pause := Pause(), *finish())
    door, gate, _ = (
        owner.call("tasks.request", title=title, assignee="asker")["id"]
        for title in ("Door", "Gate", "Shed")
    )
    eventually(pause.reached.is_set)
    reaches(owner, gate, "working", "question")
    questions = {one["thread"]: one for one in owner.call("threads.questions")["questions"]}
    assert len(questions) == 2  # In any order: this clock stands still.
    asked = questions[reaches(owner, door, "working", "question")["attempts"][0]["thread"]]
    eventually(lambda: not owner.call("threads.get", id=asked["thread"])["agents"][0]["awake"])

    answer = {"id": asked["thread"], "question": asked["id"], "written": {"1": "Turquoise"}}
    owner.call("threads.answer", **answer)

    reaches(owner, door, "working", "queued")
    assert owner.error("threads.answer", **answer)["code"] == "conflict"
    pause.release()
    reaches(owner, door, "done")
    assert "Owner answered “Which?”: Turquoise" in models.told("Door")[-1]
    assert "Turquoise" not in str(owner.events())
    owner.call("tasks.cancel", id=gate)
    eventually(lambda: owner.call("threads.questions")["questions"] == [])


def test_an_answer_that_comes_before_the_turn_has_ended_is_not_lost(workshop):
    owner, models = workshop.owner, workshop.models
    owner.do("agents.add", name="hasty", provider="vyre")
    asking = Tool("ask_person", question="Which?", choices=["Red", "Blue"])
    models.doing("Early", asking, pause := Pause(), Say("I wait."), *finish())
    task = owner.call("tasks.request", title="Early", assignee="hasty")["id"]
    (asked,) = eventually(lambda: owner.call("threads.questions")["questions"])

    owner.call("threads.answer", id=asked["thread"], question=asked["id"], allow=False)
    pause.release()

    reaches(owner, task, "done")
    assert "Owner declined to answer “Which?”" in models.told("Early")[-1]


def test_a_job_that_ends_leaves_no_denial_in_the_log(workshop):
    owner, before = workshop.owner, workshop.owner.events("call.denied")
    owner.do("agents.add", name="plain", provider="claude")
    workshop.models.doing("Quiet", *finish())
    workshop.models.doing("Dropped", pause := Pause())

    def sleeps(task, state):
        chat = reaches(owner, task, state)["attempts"][0]["thread"]
        eventually(lambda: not owner.call("threads.get", id=chat)["agents"][0]["awake"])

    sleeps(owner.call("tasks.request", title="Quiet", assignee="plain")["id"], "done")
    dropped = owner.call("tasks.request", title="Dropped", assignee="plain")["id"]
    eventually(pause.reached.is_set)
    owner.call("tasks.cancel", id=dropped)
    sleeps(dropped, "cancelled")

    pause.release()
    assert owner.events("call.denied") == before


def test_a_flows_job_has_the_agent_as_it_was_signed_until_it_is_signed_again(workshop):
    owner, models = workshop.owner, workshop.models

    def worded(word):
        skill = {"name": "tone", "description": "How to write", "text": f"{word} skill"}
        return {"instructions": f"{word} instructions", "skills": [skill]}

    def told():
        models.doing("Pin", Tool("agents_skill", name="tone"), Tool("system_echo", text="Hi"))
        ended(owner, owner.call("flows.start", flow="pinned")["id"])
        return models.told("Pin")[-1]

    owner.do("agents.add", name="pinned", provider="claude", tools=[], **worded("Signed"))
    steps = "[{call: system.echo, with: {text: Hi}}, task: {title: Pin, assignee: pinned}]"
    turn_on(owner, f"name: pinned\nsteps: {steps}")

    owner.do("agents.update", agent="pinned", tools=["system.echo"], **worded("Later"))

    heard = told()
    assert "Signed instructions" in heard and "Signed skill" in heard
    assert "Later " not in heard and "Give the text back" not in heard
    assert owner.call("flows.get", flow="pinned")["newer_agents"] == ["pinned"]
    owner.do("flows.turn_on", flow="pinned")
    heard = told()
    assert "Later instructions" in heard and "Later skill" in heard
    assert "Give the text back" in heard


def test_a_clone_is_cleared_away_only_if_it_has_no_work_of_its_own(workshop, monkeypatch):
    owner = workshop.owner
    project = owner.call("projects.add", name="Cleared")["id"]
    owner.do("agents.add", name="writer", provider="claude", projects=[project])
    work = Write(".gitignore", "out/\n"), Shell("mkdir node_modules && touch node_modules/a")
    workshop.models.doing("Merged", *work, *finish())
    wanted = {"title": "Merged", "assignee": "writer", "project": project, "merge": True}
    task = owner.call("tasks.request", **wanted)["id"]
    (attempt,) = reaches(owner, task, "done")["attempts"]
    for command, kept in (
        ("true", False),
        ("touch new", True),
        ("echo more >> .gitignore", True),
        ("mkdir out && touch out/report", True),
        ("git switch -c side && git commit --allow-empty -m Side && git switch -", True),
        ("echo more >> .gitignore && git stash", True),
        ("rm -rf .git", True),
    ):
        place = {"workspace": owner.call("workspaces.add", project=project)["id"]}
        owner.call("workspaces.run", **place, command=command)
        cleared = workshop.call([owner.id, "module:tasks"], "workspaces.clear_away", **place)
        assert cleared.result == {"kept": kept}, command
    assert owner.call("workspaces.files", workspace=attempt["workspace"])["entries"]

    workshop.advance(DAY)

    eventually(lambda: owner.call("tasks.get", id=task)["attempts"][0]["workspace"] is None)
    eventually(lambda: not workshop.rows("SELECT 1 FROM jobs WHERE tool GLOB '*clear_away'"))
    assert not (workshop.home / "data/workspaces" / attempt["workspace"]).exists()
    assert len(owner.call("workspaces.list", project=project)["workspaces"]) == 6
    in_all = len(owner.call("workspaces.list")["workspaces"])
    monkeypatch.setattr("vyre_modules.projects.bounds.WORKSPACES", in_all - 5)
    owner.call("workspaces.add")
    assert owner.call("threads.frames", id=attempt["thread"])["frames"]
    owner.do("threads.erase", id=attempt["thread"])


def test_a_flow_gives_no_task_to_an_agent_that_it_has_not_pinned(workshop):
    owner = workshop.owner
    owner.do("agents.add", name="loose", provider="claude")
    step = "{call: tasks.request, with: {title: Loose, assignee: loose}}"
    turn_on(owner, f"name: unpinned\nsteps: [{step}]")

    run = ended(owner, owner.call("flows.start", flow="unpinned")["id"])

    assert "pins its version" in run["error"]["message"]
