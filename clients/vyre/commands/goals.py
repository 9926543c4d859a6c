from typing import Annotated

import typer

from vyre.replies import JsonObject
from vyre.shell import calls, inputs, naming, output, work

app = typer.Typer(help="State a goal, read its plan, and have agents carry it out.")

Goal = Annotated[
    str,
    typer.Argument(
        metavar="GOAL",
        help="Its title or id.",
        callback=naming.finder("goal", "vyre goals list", naming.titles("goals.list", "goals")),
        autocompletion=calls.completer("goals.list", "goals", "id"),
    ),
]


@app.command("list")
def list_(limit: inputs.Most = 50) -> None:
    """List goals."""
    goals = calls.listed("goals.list", "goals", limit)
    output.table(
        {"goals": goals},
        ("id", "state", "done", "title"),
        [(g["id"], g["state"], f"{g['done_count']}/{g['step_count']}", g["title"]) for g in goals],
        empty="No goals yet. State one with `vyre goals add TITLE --met-when CRITERION`.",
    )


@app.command()
def add(
    title: str,
    criteria: Annotated[list[str], typer.Option("--met-when", "-m", help="One criterion.")],
    text: Annotated[str | None, typer.Option("--text", "-t", help="For the planner.")] = None,
    project: Annotated[str | None, typer.Option(help="Its name or id.")] = None,
    planner: Annotated[str | None, typer.Option(help="The agent that plans.")] = None,
    agents: Annotated[list[str] | None, typer.Option("--agent", help="Use only these.")] = None,
) -> None:
    """State a goal. An agent plans it."""
    crew = {"planner": planner, "agents": agents, "project": project and work.project_id(project)}
    added = calls.call("goals.add", title=title, criteria=criteria, text=text, **crew)
    output.answer(added, added["id"])
    output.note(f"See its plan with `vyre goals wait {added['id']}`.")


def _step(step: JsonObject) -> str:
    facts = [step["assignee"], step["checker"] and f"checked by {step['checker']}"]
    facts.append(step["after"] and f"after {', '.join(step['after'])}")
    facts.append(step["task"] and f"{work.state(step['task'])}, {step['task']['id']}")
    head = f"{step['key']}: {step['title']} ({'; '.join(filter(None, facts))})"
    return "\n  ".join([head, *step["text"].splitlines()])


def _show(goal: JsonObject) -> None:
    fields = {"Goal": goal["title"], "State": goal["state"], "Why": goal["reason"]}
    fields |= {
        "Met when": "\n".join(goal["criteria"]),
        "Plan": "\n".join(map(_step, goal["steps"])),
    }
    output.details(goal, fields)
    if goal["state"] == "proposed":
        output.note(f"Start it with `vyre goals start {goal['id']} {goal['version']}`.")


@app.command()
def show(goal: Goal) -> None:
    """Show a goal, its plan, and how far each step is."""
    _show(calls.call("goals.get", id=goal))


def _rests(goal: JsonObject) -> bool:
    states = {step["task"]["state"] for step in goal["steps"] if step["task"]}
    return goal["state"] not in ("planning", "running") or bool(states & {"stuck", "cancelled"})


@app.command()
def wait(goal: Goal) -> None:
    """Wait for a goal's plan, or for its end. Exits 1 if it failed, or a step is stuck."""
    _show(rested := work.follow("goals", goal, _rests))
    if rested["state"] not in ("proposed", "done"):
        raise typer.Exit(1)


@app.command()
def start(
    goal: Goal, version: Annotated[int, typer.Argument(help="As `vyre goals show` gives it.")]
) -> None:
    """Start the plan that you have read."""
    calls.act(
        "goals.start",
        f"Started. Follow it with `vyre goals wait {goal}`.",
        id=goal,
        version=version,
    )


@app.command()
def replan(
    goal: Goal,
    note: Annotated[str | None, typer.Argument(help="What to do differently.")] = None,
    planner: Annotated[str | None, typer.Option(help="The agent that plans.")] = None,
) -> None:
    """Ask for another plan. Unfinished tasks are cancelled."""
    calls.act("goals.replan", "It is being planned again.", id=goal, note=note, planner=planner)


@app.command()
def cancel(goal: Goal) -> None:
    """Cancel a goal and its unfinished tasks."""
    calls.act("goals.cancel", "Cancelled.", id=goal)
