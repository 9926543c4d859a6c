"""Stating a goal, and its plan. Planning is a task whose job can only read and propose."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from vyre_kernel.contract import (
    Args,
    Call,
    Conflict,
    Id,
    Invalid,
    JsonObject,
    Kind,
    Line,
    Need,
    Row,
    Toolbox,
    from_json,
    new_id,
    to_json,
)
from vyre_modules.goals import graph, running, store
from vyre_modules.goals.graph import Step
from vyre_modules.goals.manifest import module
from vyre_modules.goals.store import OneGoal

TRIES = 3

_BRIEF = f"""\
Plan the goal below as a graph of tasks, and hand it in with goals_propose, which ends this job. Do
not do the work, and do not call tasks_finish. A person reads the plan before it starts.

- Steps that do not wait for each other run at the same time, each in its own clone of the project,
  and each is merged when it has passed. Give such steps different files.
- A doer sees its step, the goal, and the results of the steps that it waits for.
- Give a step a checker where a mistake would be costly.
- End with one acceptance step that comes after all others. Use at most {graph.STEPS} steps.
- The data names the agents that you may choose from.

# The goal
"""


class NewGoal(Args):
    title: Annotated[Line, Field(pattern=r"\S", max_length=190)]
    text: Annotated[str, Field(max_length=10_000)] = ""
    """What a planner should know."""
    criteria: Annotated[
        list[Annotated[Line, Field(pattern=r"\S", max_length=500)]],
        Field(min_length=1, max_length=20),
    ]
    """What must be true for the goal to be met."""
    project: Id | None = None
    """The id of the project that the work is merged into."""
    planner: Id | None = None
    """The agent that plans. The default is the first that can work on the goal."""
    agents: Annotated[list[Id], Field(min_length=1, max_length=50)] | None = None
    """The agents that the plan may use. The default is all that can work on the goal."""


async def _able(
    call: Call, project: str | None, among: list[str] | None = None
) -> list[JsonObject]:
    """The agents that work for the goal's person in its project. A name means one's own first."""
    named: dict[str, JsonObject] = {}
    for agent in (await call.call("agents.list", {}))["agents"]:
        if agent["usable"] and project in (None, *agent["projects"]):
            named.setdefault(agent["name"], agent)
    return [agent for agent in named.values() if among is None or agent["id"] in among]


def _pick(able: list[JsonObject], field: str, given: str) -> str:
    for agent in able:
        if given.removeprefix("@").lower() in (agent["id"], agent["name"]):
            return str(agent["id"])
    names = ", ".join(agent["name"] for agent in able)
    raise Invalid(f"{field}: {given} is no agent that can work on this goal. Choose from {names}.")


async def _ask_for_a_plan(call: Call, goal: Row, note: str) -> None:
    planner = (await call.call("agents.brief", {"agent": goal["planner"]}))["agent"]
    if planner is None:
        raise Invalid("planner: the agent is gone. Name another.")
    tools, earlier = call.use(Toolbox).by_name, await store.steps_of(call, goal)
    reads = [name for name in planner["tools"] if tools[name].kind is Kind.READ]
    able = await _able(call, goal["project"], from_json(goal["agents"] or "null"))
    data: JsonObject = {"agents": {agent["name"]: agent["about"] for agent in able}}
    if earlier:
        brief = {"key", "title", "assignee", "checker", "after", "acceptance"}
        data["earlier_plan"] = [
            {**one.step.model_dump(include=brief), "done": one.done} for one in earlier
        ]
    wishes = f"\n\n# What to do differently\n{note}" if note else ""
    task = {"title": f"Plan: {goal['title']}", "text": _BRIEF + running.statement(goal) + wishes}
    task |= {"assignee": planner["id"], "project": goal["project"], "origin": f"goals/{goal['id']}"}
    asked = await call.call(
        "tasks.request", {**task, "data": data, "tools": [*reads, "goals.propose"]}
    )
    crew = to_json({agent["name"]: agent["id"] for agent in able}).decode()
    facts = {"planning": asked["id"], "faults": 0, "version": goal["version"] + 1, "crew": crew}
    await store.become(call, goal, "planning", **facts)


async def _what_it_touches(call: Call, args: NewGoal) -> Sequence[Need]:
    project = [Need(Kind.WRITE, f"projects/{args.project}")] if args.project else []
    return [Need(Kind.WRITE, "goals/new"), *project]


@module.tool(kind=Kind.WRITE, resource="goals", needs=_what_it_touches, person_only=True)
async def add(call: Call, args: NewGoal) -> JsonObject:
    """State a goal. An agent plans it, and nothing else runs until you start the plan."""
    if not (able := await _able(call, args.project)):
        where = " works in this project" if args.project else " exists yet"
        raise Invalid(
            f"planner: no agent that you may use{where}. Make one with `vyre agents add`."
        )
    planner = _pick(able, "planner", args.planner) if args.planner else able[0]["id"]
    agents = args.agents and to_json([_pick(able, "agents", one) for one in args.agents]).decode()
    (goal,) = await call.db.execute(
        """INSERT INTO goals (id, owner, title, text, criteria, project, planner, agents, created,
           updated) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING *""",
        *(new_id("goal_"), call.chain.person, call.scrubber.text(args.title.strip())),
        *(call.scrubber.text(args.text), call.scrubber.encode(args.criteria)[1].decode()),
        *(args.project, planner, agents, call.now, call.now),
    )
    await _ask_for_a_plan(call, goal, "")
    return {"id": goal["id"]}


class Replanning(OneGoal):
    note: Annotated[str, Field(max_length=10_000)] = ""
    """What the planner should do differently."""
    planner: Id | None = None


@module.tool(kind=Kind.WRITE, resource="goals", needs=store.the_goal, person_only=True)
async def replan(call: Call, args: Replanning) -> JsonObject:
    """Ask for another plan. Unfinished tasks are cancelled, and what was merged stays."""
    goal = await running.own(call, args.id)
    if goal["state"] == "done":
        raise Conflict("This goal is met. State a new one.")
    if args.planner:
        planner = _pick(await _able(call, goal["project"]), "planner", args.planner)
        change = "UPDATE goals SET planner = ? WHERE id = ? RETURNING *"
        (goal,) = await call.db.execute(change, planner, args.id)
    await running.call_off(call, goal, "Its goal is being planned again.")
    await _ask_for_a_plan(call, goal, args.note)
    return {"state": "planning"}


class Plan(Args):
    steps: Annotated[list[Step], Field(max_length=1000)]


def _plain(name: str) -> str:
    return name.removeprefix("@").lower()


@module.tool(kind=Kind.WRITE, resource="goals/new")
async def propose(call: Call, args: Plan) -> JsonObject:
    """Hand in the plan for the goal that your task is to plan. Its faults come back to you."""
    task = (await call.call("tasks.get", {}))["id"] if call.chain.last("session") else None
    planned = "SELECT * FROM goals WHERE planning = ? AND state IN ('planning', 'failed')"
    if (goal := await call.db.row(planned, task)) is None:
        raise Conflict("Only the job that plans a goal calls this.")
    steps = [
        step.model_copy(
            update={
                "assignee": _plain(step.assignee),
                "checker": step.checker and _plain(step.checker),
            }
        )
        for step in args.steps
    ]
    if faults := graph.faults(steps, from_json(goal["crew"])):
        return await _refuse(call, goal, faults[:20])
    await call.call("tasks.finish", {"summary": f"Proposed a plan of {len(steps)} steps."})
    for place, step in enumerate(steps):
        await call.db.execute(
            "INSERT INTO goal_steps (goal, version, place, step) VALUES (?, ?, ?, ?)",
            *(goal["id"], goal["version"], place),
            call.scrubber.encode(step.model_dump())[1].decode(),
        )
    await store.become(call, goal, "proposed")
    return {"accepted": True}


async def _refuse(call: Call, goal: Row, faults: list[str]) -> JsonObject:
    """A result, and no error, so that the count commits."""
    left = TRIES - goal["faults"] - 1
    count = goal["faults"] + 1 if left else 0  # A person who reopens the task gives it new tries.
    await call.db.execute("UPDATE goals SET faults = ? WHERE id = ?", count, goal["id"])
    if not left:
        reason = f"{TRIES} plans in a row had faults. The last: {' '.join(faults)}"
        await call.call("tasks.stuck", {"reason": reason})
    return {"accepted": False, "faults": faults, "tries_left": left}
