"""The commands and the forms of agents, tasks and goals."""

import json

from tests.harness.browser import approve_in_dialog, press
from tests.harness.daemon import eventually
from tests.harness.jobs import reaches
from tests.harness.models import Say, Tool
from tests.harness.team import invite


def signed(office, *words):
    held = json.loads(office.vyre(*words, "--json", check=False).stdout)["held"]
    assert office.owner.approve(held)["state"] == "done"


def test_an_agent_is_made_taught_talked_to_and_removed_by_commands(office, tmp_path):
    (text := tmp_path / "AGENTS.md").write_bytes("\ufeffSpeak softly.\r\n".encode())
    signed(office, "agents", "add", "usher", "--instructions", text, "--provider", "claude")
    signed(office, "agents", "teach", "usher", "doors", text, "--when", "At a door")
    signed(office, "agents", "unteach", "usher", "doors")
    signed(office, "agents", "update", "usher", "--budget", 900_000)
    office.models.script(Tool("agents_propose", instructions="Shout.", why="Noise."), Say("Hush."))

    assert "Hush." in office.vyre("chat", "new", "Hello", "--agent", "usher").stdout

    assert "Speak softly." in office.models.heard
    chat = office.owner.call("threads.list")["threads"][0]["id"]
    office.vyre("chat", "add-agent", chat, "--agent", "clerk")
    seats = office.owner.call("threads.get", id=chat)["agents"]
    assert [seat["name"] for seat in seats] == ["usher", "clerk"]
    office.vyre("agents", "decline", office.vyre("agents", "proposals").stdout.split()[0])
    assert "\n+Speak softly.\n" in office.vyre("agents", "versions", "usher").stdout
    assert "900000" in office.vyre("agents", "show", "usher").stdout
    office.vyre("agents", "remove", "usher", "--yes")
    assert "usher" not in office.vyre("agents", "list").stdout


def test_each_command_moves_a_task(office):
    invite(office.owner, "member", name="Mate")
    task = office.vyre("tasks", "add", "Sweep").stdout.strip()
    for verb, *words in (
        ("comment", "Soon."),
        ("stuck", "No broom."),
        ("reopen",),
        ("hand-on", "Mate"),
        ("assign", "me"),
        ("finish", "Swept.", "-e", "It shines"),
    ):
        office.vyre("tasks", verb, task, *words)
    history = office.owner.call("tasks.get", id=task)["history"]
    moves = ["requested", "commented", "stuck", "reopened", "handed_on", "assigned", "done"]
    assert [entry["type"] for entry in history] == moves
    assert "Sweep" in office.vyre("tasks", "list", "--all").stdout


def test_a_goal_is_planned_again_and_says_so_when_a_rule_stops_it(office):
    owner = office.owner
    last = {"key": "z", "title": "Look", "assignee": "me", "after": ["a"], "acceptance": True}
    plans = [[{"key": "a", "title": title, "assignee": "me"}, last] for title in ("Dig", "Sow")]
    first, second = (Tool("goals_propose", steps=steps) for steps in plans)
    office.models.doing("Plan: A bed", first, Say("Planned."))
    goal = office.vyre("goals", "add", "A bed", "--met-when", "It blooms").stdout.strip()
    eventually(lambda: owner.call("goals.get", id=goal)["state"] == "proposed")
    office.vyre("goals", "start", goal, 1)
    facts = owner.call("goals.get", id=goal)
    eventually(lambda: len(office.models.told("Plan: A bed")) == 2)
    office.models.doing("Plan: A bed", second)

    office.vyre("goals", "replan", goal, "No digging.")

    assert "Sow" in office.vyre("goals", "wait", goal).stdout
    assert "No digging." in office.models.told("Plan: A bed")[-1]
    reaches(owner, facts["steps"][0]["task"]["id"], "cancelled")
    owner.call("goals.start", id=goal, version=2)
    owner.do("rules.add", name="No more", effect="ask", tools=["tasks.request"])
    owner.call("tasks.finish", id=owner.call("goals.get", id=goal)["steps"][0]["task"]["id"])
    assert "could not be asked for" in office.vyre("goals", "wait", goal, check=False).stdout
    owner.do("rules.remove", name="No more")


def test_the_forms_make_an_agent_a_chat_a_task_and_a_goal(office, browsers):
    owner, page = office.owner, browsers.signed_in(office.owner, "/agents")

    def submit(opener, button, **fields):
        press(page, opener)
        dialog = page.locator("dialog[open]")
        for name, value in fields.items():
            dialog.locator(f"[name={name}]").fill(value)
        press(dialog, button)

    def arrive(under):
        page.wait_for_url(f"**/{under}/*")
        return page.url.rpartition("/")[2]

    submit("New agent", "Add agent", name="porter", instructions="Carry.")
    approve_in_dialog(page)
    arrive("agents")
    page.get_by_role("link", name="Chat", exact=True).click()
    press(page, "Start chat")
    (seat,) = owner.call("threads.get", id=arrive("chats"))["agents"]
    assert (seat["name"], seat["instructions"][:6]) == ("porter", "Carry.")

    page.goto("/tasks")
    submit("New task", "Add task", title="Dust")
    task = arrive("tasks")
    submit("I am stuck", "Mark stuck", reason="No cloth.")
    submit("Reopen", "Reopen")
    submit("Finish", "Finish", summary="Dusted.")
    eventually(lambda: owner.call("tasks.get", id=task)["state"] == "done")

    page.goto("/goals")
    submit("New goal", "Ask for a plan", title="Tidy", criteria="No dust\nNo crumbs")
    goal = arrive("goals")
    assert owner.call("goals.get", id=goal)["criteria"] == ["No dust", "No crumbs"]
    owner.call("goals.cancel", id=goal)
