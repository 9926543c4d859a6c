"""Tasks between people, named agents in chats, and the pages and commands of both."""

from pathlib import Path

import pytest

from tests.harness.browser import approve_in_dialog, check_accessible, press, screenshots
from tests.harness.chats import Chat
from tests.harness.daemon import eventually
from tests.harness.jobs import reaches
from tests.harness.models import Say, Tool
from tests.harness.team import invite
from vyre_modules.goals.graph import Step, faults
from vyre_modules.tasks.states import MOVES


def test_the_manual_has_the_table_of_states():
    lines = (Path(__file__).parents[2] / "docs/tasks.md").read_text().splitlines()
    rows = [line.strip("| ").split(" | ") for line in lines if line.endswith(" |")]
    moves = [row for row in rows if len(row) == 3 and row[0].startswith("`")]
    assert {
        (one, how.strip("`")): to for how, some, to in moves for one in some.split(", ")
    } == MOVES


@pytest.mark.parametrize(
    ("first", "last", "fault"),
    [
        ({"after": ["z"]}, {}, "wait for each other"),
        ({"after": ["b"]}, {}, "there is no step b"),
        ({"assignee": "nobody"}, {}, "there is no nobody"),
        ({"checker": "clerk"}, {}, "must differ"),
        ({"acceptance": True}, {}, "Exactly one"),
        ({}, {"after": []}, "must come after a"),
    ],
)
def test_an_unsound_plan_is_refused_with_its_fault(first, last, fault):
    a = {"key": "a", "title": "A", "assignee": "clerk"}
    z = {"key": "z", "title": "Z", "assignee": "me", "after": ["a"], "acceptance": True}
    assert faults([Step(**a), Step(**z)], ["clerk"]) == []
    (found,) = faults([Step(**a | first), Step(**z | last)], ["clerk"])
    assert fault in found


def test_only_its_doer_finishes_a_task_and_only_its_people_see_it(office):
    owner = office.owner
    doer, other = (invite(owner, "member", name=name) for name in ("Doer", "Other"))
    task = office.vyre("tasks", "add", "Call", "--for", "Doer", "--checker", "me").stdout.strip()
    assert other.error("tasks.get", id=task)["code"] == "not_found"
    assert other.call("tasks.list", view="all")["tasks"] == []
    assert owner.error("tasks.finish", id=task)["code"] == "conflict"
    assert doer.error("tasks.assign", id=task, to="me", checker="")["code"] == "conflict"
    assert doer.call("tasks.finish", id=task)["state"] == "checking"
    assert doer.error("tasks.accept", id=task)["code"] == "conflict"
    assert owner.call("tasks.send_back", id=task, reason="Again.")["state"] == "open"
    doer.call("tasks.finish", id=task, evidence=[{"what": "They answered"}])
    owner.call("tasks.accept", id=task)
    assert "Evidence: They answered" in office.vyre("tasks", "wait", task).stdout

    doer.do("agents.add", name="own")
    assert (
        "no agent that you may"
        in owner.error("tasks.request", title="X", assignee="own")["message"]
    )
    key = owner.add_agent("key", tools=["tasks.request"])
    assert (
        "lacks tasks.finish" in key.error("tasks.request", title="X", assignee="clerk")["message"]
    )


def test_a_mentioned_agent_keeps_notes_and_changes_only_by_its_persons_signature(office, browsers):
    owner, skill = office.owner, {"name": "refunds", "description": "For refunds", "text": "Smile."}
    owner.do("agents.update", agent="clerk", instructions="Be brief.", skills=[skill])
    office.models.script(
        Tool("agents_skill", name="refunds"),
        Tool("agents_remember", topic="Client", text="Prefers mornings."),
        Tool("agents_propose", instructions="Be brief.\nSign as Office.", why="I was told."),
        Say("Noted."),
    )
    Chat(owner).turn("@clerk take note.")
    assert all(words in office.models.heard for words in ("Be brief.", "For refunds", "Smile."))
    assert "Prefers mornings." in office.vyre("agents", "notes", "clerk").stdout
    assert invite(owner, "member", name="Third").call("agents.get", agent="clerk")["notes"] == []
    agent = owner.call("agents.get", agent="clerk")
    assert agent["instructions"] == "Be brief."

    page = browsers.signed_in(owner)
    press(page, "Accept")
    page.locator("#approval").get_by_text("+Sign as Office.").wait_for()
    screenshots(page, "proposal")
    approve_in_dialog(page)

    assert owner.call("agents.versions", agent="clerk")["versions"][0]["why"] == "I was told."
    for tab in ("", "?tab=skills", "?tab=notes", "?tab=versions", "?tab=settings"):
        assert page.goto(f"{office.url}/agents/{agent['id']}{tab}").ok
    screenshots(page, "agent")
    assert page.goto(f"{office.url}/agents").ok
    assert owner.call("agents.forget", agent="clerk") == {"cleared": 1}


def test_a_plan_is_started_from_its_page_and_a_planner_has_three_tries(office, browsers):
    owner = office.owner
    steps = [{"key": key, "title": key.title(), "assignee": "me"} for key in ("write", "draw")]
    last = {"key": "z", "title": "Read it all", "assignee": "me", "acceptance": True}
    unsound = Tool("goals_propose", steps=[*steps, last])
    sound = Tool("goals_propose", steps=[*steps, {**last, "after": ["write", "draw"]}])
    office.models.doing("Plan: A leaflet", *[unsound] * 3, Say("No."), sound)
    goal = owner.call("goals.add", title="A leaflet", criteria=["It is printed"])["id"]
    planning = owner.call("goals.get", id=goal)["planning"]
    assert "3 plans in a row" in reaches(owner, planning, "stuck")["reason"]
    eventually(lambda: owner.call("goals.get", id=goal)["state"] == "failed")
    owner.call("tasks.reopen", id=planning)
    assert "after write, draw" in office.vyre("goals", "wait", goal).stdout

    page = browsers.signed_in(owner, f"/goals/{goal}")
    press(page, "Start")
    page.get_by_role("heading").get_by_role("link", name="Write").wait_for()
    check_accessible(page)
    screenshots(page, "goal")
    page.get_by_role("heading").get_by_role("link", name="Write").click()
    page.get_by_role("button", name="Hand on").first.wait_for()
    assert page.goto(f"{office.url}/tasks/{planning}").ok
    screenshots(page, "task")
    assert all(page.goto(office.url + path).ok for path in ("/tasks", "/goals", "/chats", "/"))
    owner.call("goals.cancel", id=goal)
    tasks = [step["task"] for step in owner.call("goals.get", id=goal)["steps"]]
    assert [task and task["state"] for task in tasks] == ["cancelled", "cancelled", None]
