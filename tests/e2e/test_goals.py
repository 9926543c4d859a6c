"""A goal from its statement to its acceptance, with a real provider's program."""

import pytest

from tests.harness.daemon import eventually
from tests.harness.jobs import finish, reaches
from tests.harness.models import Pause, Say, Shell, Tool, Write

ACCEPT = {"key": "accept", "title": "Accept", "assignee": "me", "acceptance": True}


@pytest.fixture(scope="module")
def project(office):
    made = office.owner.call("projects.add", name="Site")["id"]
    workspace = office.owner.call("workspaces.add", project=made)["id"]
    office.owner.call("workspaces.write", workspace=workspace, path="index.txt", text="Pages:\n")
    office.owner.call("workspaces.merge", workspace=workspace)
    for name in ("clerk", "editor"):
        office.owner.do("agents.update", agent=name, projects=["Site"])
    return made


def files_of(person, project):
    workspace = person.call("workspaces.add", project=project)["id"]
    listed = person.call("workspaces.files", workspace=workspace)["entries"]
    return {
        entry["name"]: person.call("workspaces.read", workspace=workspace, path=entry["name"])[
            "text"
        ]
        for entry in listed
        if entry["name"].endswith(".txt")
    }


def goal_is(person, goal, state):
    return eventually(
        lambda: (found := person.call("goals.get", id=goal))["state"] == state and found
    )


def test_two_parallel_tasks_and_a_checker_complete_and_a_conflict_loses_nothing(office, project):
    owner, models, together = office.owner, office.models, (Pause(), Pause())
    about = {"key": "about", "title": "About", "assignee": "clerk", "checker": "editor"}
    prices = {"key": "prices", "title": "Prices", "assignee": "editor"}
    accept = {**ACCEPT, "assignee": "editor", "after": ["about", "prices"]}
    models.doing(
        "Plan: Two pages",
        Tool("goals_propose", steps=[{**about, "after": ["accept"]}, prices, accept]),
        Tool("goals_propose", steps=[about, prices, accept]),
    )
    models.doing(
        "About",
        together[0],
        Shell("echo Us > about.txt; echo about >> index.txt"),
        *finish("Wrote it."),
    )
    models.checking(
        "About",
        Shell("tr a-z A-Z < about.txt | sed 's/^/READ /'"),
        Tool("tasks_accept", evidence=[{"what": "The page reads well"}]),
    )
    models.doing(
        "Prices",
        together[1],
        Shell("echo Cheap > prices.txt; echo prices >> index.txt"),
        *finish(),
        Shell("sed -i '/^[<=>]/d' index.txt"),
        *finish("Resolved."),
    )
    models.doing(
        "Accept", Shell("ls *.txt | tr '\\n' +"), *finish(evidence=[{"what": "Both exist"}])
    )
    goal = owner.call("goals.add", title="Two pages", criteria=["Both exist"], project=project)[
        "id"
    ]

    plan = goal_is(owner, goal, "proposed")
    assert "These steps wait for each other" in models.told("Plan: Two pages")[1]
    offered = {tool["name"].removeprefix("mcp__vyre__") for tool in models.prompts[0].json["tools"]}
    tools = {tool["name"].replace(".", "_"): tool for tool in owner.call("system.tools")["tools"]}
    acting = {name for name in offered & tools.keys() if tools[name]["kind"] != "read"}
    assert acting == {"goals_propose", "tasks_finish", "tasks_stuck"}
    assert [step["task"] for step in plan["steps"]] == [None] * 3
    assert owner.error("goals.start", id=goal, version=plan["version"] + 1)["code"] == "conflict"

    owner.call("goals.start", id=goal, version=plan["version"])

    eventually(lambda: all(pause.reached.is_set() for pause in together))
    first = owner.call("goals.get", id=goal)["steps"][0]["task"]["id"]
    together[0].release()
    reaches(owner, first, "done")
    together[1].release()
    tasks = [step["task"] for step in goal_is(owner, goal, "done")["steps"]]
    outcomes = [[run["outcome"] for run in task["attempts"]] for task in tasks]
    assert outcomes == [["finished", "accepted"], ["finished", "finished"], ["finished"]]
    assert tasks[1]["attempts"][1]["conflicts"] == ["index.txt"]
    assert any("READ US" in prompt for prompt in models.told("About"))
    assert "about.txt+index.txt+prices.txt" in models.told("Accept")[-1]
    files = files_of(owner, project)
    assert sorted(files.pop("index.txt").split()) == ["Pages:", "about", "prices"]
    assert files == {"about.txt": "Us\n", "prices.txt": "Cheap\n"}


def test_a_run_that_lost_its_lease_cannot_write(office, project):
    owner, models, stalled = office.owner, office.models, Pause()
    models.doing("Terms", Write("stale.txt", "stale\n"), stalled)
    wanted = {"title": "Terms", "assignee": "clerk", "project": project, "merge": True}
    task = owner.call("tasks.request", **wanted)["id"]
    eventually(stalled.reached.is_set)
    (stale,) = owner.call("tasks.get", id=task)["attempts"]
    (session,) = owner.call("threads.get", id=stale["thread"])["sessions"]

    owner.call("tasks.assign", id=task, to="me")

    models.doing("Terms", Tool("tasks_finish", summary="Stale."), Say("Stale."))
    stalled.release()
    eventually(lambda: owner.call("threads.get", id=stale["thread"])["state"] == "idle")
    assert owner.call("tasks.get", id=task)["state"] == "open"
    assert f"principals/{session}" in [one["resource"] for one in owner.events("session.revoked")]
    models.doing("Terms", Write("terms.txt", "fresh\n"), *finish("Fresh."))
    owner.call("tasks.assign", id=task, to="editor")

    done = reaches(owner, task, "done")
    assert [(run["lease"], run["outcome"]) for run in done["attempts"]] == [
        (1, "lost"),
        (2, "finished"),
    ]
    assert done["outcome"]["summary"] == "Fresh."
    assert {"terms.txt", "stale.txt"} & files_of(owner, project).keys() == {"terms.txt"}
    kept = owner.call("workspaces.read", workspace=stale["workspace"], path="stale.txt")
    assert kept["text"] == "stale\n"
