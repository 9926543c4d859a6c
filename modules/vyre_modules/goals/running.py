"""Carries a plan out: each step becomes a task once all that it waits for are done."""

from vyre_kernel.contract import (
    Call,
    Chain,
    Conflict,
    Event,
    Gateway,
    Id,
    Invalid,
    JsonObject,
    Kind,
    Limit,
    ModuleWork,
    NotFound,
    Row,
    Unavailable,
    VyreError,
    from_json,
)
from vyre_modules.goals import graph, store
from vyre_modules.goals.manifest import module
from vyre_modules.goals.store import OneGoal, Placed, the_goal

_SUMMARY_CHARACTERS = 1000  # Of each earlier step. tasks.get has the rest.
_ACCEPTING = """\
This is the goal's acceptance. Check each criterion yourself. If all are met, finish with evidence
for each. If one is not, mark this task stuck and say which. What you change here is not kept."""


def statement(goal: Row) -> str:
    criteria = "\n".join(f"- {criterion}" for criterion in from_json(goal["criteria"]))
    return "\n\n".join(filter(None, [goal["title"], goal["text"], "It is met when:", criteria]))


async def own(call: Call, goal_id: str) -> Row:
    """Its tasks run as the goal's person, so nobody else sets them going."""
    goal = await store.row_of(call, goal_id)
    if goal["owner"] != call.chain.person:
        raise Conflict("Only the person whose goal it is can start it, or have it planned.")
    return goal


async def _task_for(call: Call, goal: Row, placed: Placed, steps: list[Placed]) -> JsonObject:
    step, results = placed.step, []
    for earlier in [one for one in steps if step.acceptance or one.step.key in step.after]:
        if earlier.task:
            task = await call.call("tasks.get", {"id": earlier.task})
            summary = (task["outcome"] or {}).get("summary", "")[:_SUMMARY_CHARACTERS]
            results.append({"task": earlier.task, "title": task["title"], "summary": summary})
    links = {**from_json(goal["crew"]), graph.PERSON: "me"}
    parts = [step.text, _ACCEPTING * step.acceptance, "# The goal", statement(goal)]
    return {
        "title": step.title,
        "text": "\n\n".join(filter(None, parts)),
        "assignee": links[step.assignee],
        "checker": links.get(step.checker),
        "project": goal["project"],
        "merge": bool(goal["project"]) and not step.acceptance,
        "origin": f"goals/{goal['id']}",
        "data": {"earlier_steps": results} if results else {},
    }


async def _release(call: Call, goal: Row, *, starting: bool) -> None:
    steps = await store.steps_of(call, goal)
    done = {one.step.key for one in steps if one.done}
    for placed in steps:
        step = placed.step
        awaited = {one.step.key for one in steps} - {step.key} if step.acceptance else step.after
        if placed.task or not done.issuperset(awaited):
            continue
        task = await _task_for(call, goal, placed, steps)
        try:
            asked = await call.call("tasks.request", task)
        except (Invalid, Limit, NotFound) as error:
            if starting:
                raise
            # Its agent or its project has gone meanwhile, and the goal must not stop unseen.
            why = f"This could not go to {step.assignee}, so it is yours to do or assign. {error}"
            task |= {"assignee": "me", "checker": None, "text": f"{why}\n\n{task['text']}"}
            if isinstance(error, NotFound):
                task |= {"project": None, "merge": False}
            asked = await call.call("tasks.request", task)
        await call.db.execute(
            "UPDATE goal_steps SET task = ? WHERE (goal, version, place) = (?, ?, ?)",
            *(asked["id"], goal["id"], goal["version"], placed.place),
        )
    if len(done) == len(steps):
        await store.become(call, goal, "done")


class Start(OneGoal):
    version: int
    """The version of the plan that you read."""


@module.tool(kind=Kind.WRITE, resource="goals", needs=the_goal, person_only=True)
async def start(call: Call, args: Start) -> JsonObject:
    """Start the plan that was proposed for your goal."""
    goal = await own(call, args.id)
    if goal["state"] != "proposed":
        raise Conflict(f"This goal is {goal['state']}, so no plan waits to be started.")
    if goal["version"] != args.version:
        raise Conflict("version: the plan has changed since you read it. Read it again.")
    await _release(call, await store.become(call, goal, "running"), starting=True)
    return {"state": "running"}


async def call_off(call: Call, goal: Row, reason: str) -> None:
    for task in [goal["planning"], *(one.task for one in await store.steps_of(call, goal))]:
        if task and "cancelled" in (await call.call("tasks.get", {"id": task}))["moves"]:
            await call.call("tasks.cancel", {"id": task, "reason": reason})


@module.tool(kind=Kind.WRITE, resource="goals", needs=the_goal, person_only=True)
async def cancel(call: Call, args: OneGoal) -> JsonObject:
    """Cancel a goal and its unfinished tasks. What was merged stays."""
    goal = await store.row_of(call, args.id)
    if goal["state"] in ("done", "cancelled"):
        raise Conflict(f"This goal is {goal['state']} already.")
    await call_off(call, goal, "Its goal was cancelled.")
    await store.become(call, goal, "cancelled")
    return {"state": "cancelled"}


class Progress(OneGoal):
    task: Id


@module.tool(kind=Kind.WRITE, resource="goals", needs=the_goal, internal=True)
async def advance(call: Call, args: Progress) -> JsonObject:
    """Bring a goal in step with one of its tasks. Doing so twice changes nothing."""
    goal, task = await store.row_of(call, args.id), await call.call("tasks.get", {"id": args.task})
    if args.task == goal["planning"] and goal["state"] in ("planning", "failed"):
        if task["state"] in ("stuck", "cancelled", "done"):
            reason = task["reason"] or "The planner ended without a plan."
            await store.become(call, goal, "failed", reason=reason)
        elif goal["state"] == "failed":
            await store.become(call, goal, "planning")
    mark = "UPDATE goal_steps SET done = ? WHERE task = ?"
    await call.db.execute(mark, task["state"] == "done", args.task)
    if goal["state"] == "running":
        await _release(call, goal, starting=False)
    return {}


@module.on(
    *("task.assigned", "task.cancelled", "task.done", "task.handed_on", "task.passed"),
    *("task.reopened", "task.sent_back", "task.started", "task.stuck", "task.submitted"),
)
async def follow(work: ModuleWork, event: Event) -> None:
    gateway, task = work.use(Gateway), event.resource.removeprefix("tasks/")
    goal = await gateway.work(writable=False).db.row(
        """SELECT * FROM goals
           WHERE planning = ?1 OR id = (SELECT goal FROM goal_steps WHERE task = ?1)""",
        task,
    )
    if goal is None:
        return
    try:
        progress = {"id": goal["id"], "task": task}
        await gateway.call(Chain((goal["owner"],)), "goals.advance", progress)
    except Unavailable:
        raise
    except VyreError as error:
        await _give_up(work, goal["id"], error)
    store.changed(work, goal)


async def _give_up(work: ModuleWork, goal_id: str, error: VyreError) -> None:
    """Nothing else would move the goal on, so it must not look as if it ran."""
    if (goal := await store.row_of(work, goal_id))["state"] != "running":
        return
    why = "A rule forbids it, or its person may not." if isinstance(error, NotFound) else error
    await store.become(work, goal, "failed", reason=f"Its next task could not be asked for. {why}")
    work.emit("attention.needed", f"goals/{goal_id}", people=[goal["owner"]])
