"""What the doer and the checker of a task say of it. An agent must hold the task's lease."""

from typing import Annotated

from pydantic import Field

from vyre_kernel.contract import (
    Args,
    Call,
    Conflict,
    Holds,
    Id,
    Invalid,
    JsonObject,
    Kind,
    Limit,
    Line,
    Row,
    Where,
    from_json,
)
from vyre_modules.tasks import access, bounds, moves, runs
from vyre_modules.tasks.access import OneTask, SomeWords, Words, the_task
from vyre_modules.tasks.manifest import module
from vyre_modules.tasks.moves import stored

_DOING = ("open", "working")


async def _give_up(call: Call, task: Row, outcome: str, *states: str) -> None:
    """Succeeds only for whoever has the next move. A job's lease ends with it."""
    if task["state"] not in states:
        raise Conflict(f"This task is {task['state']}, so that cannot be done now.")
    run = await runs.holding(call, task["id"])
    if run is None and not call.chain.delegated and task["holder"] == call.chain.person:
        return
    if run is None or run["session"] is None or run["session"] != call.chain.last("session"):
        raise Conflict("This task is with somebody else. A person can take it with `tasks.assign`.")
    if outcome != "stuck":
        await _refuse_loose_ends(call, task, run)
    await runs.close(call, run, outcome)


async def _refuse_loose_ends(call: Call, task: Row, run: Row) -> None:
    its_own = Where("? IN (SELECT value FROM json_each(chain))", (run["session"],))
    unsettled = await call.use(Holds).page(
        call, its_own, ("held", "approved", "running", "unknown"), None, 1
    )
    if unsettled:
        raise Conflict(
            f"Your request {unsettled[0]['id']} has no outcome yet. End your turn to await it."
        )
    if child := await runs.open_sub_task(call, task["id"]):
        raise Conflict(
            f"Your sub-task {child} is not done. End your turn to await it, or cancel it."
        )


class Evidence(Args):
    what: Annotated[Line, Field(min_length=1, max_length=300)]
    """Such as "The tests pass"."""
    detail: Annotated[str, Field(max_length=10_000)] = ""
    """What shows it: a command and its output, a path, a quotation."""


class Shown(OneTask):
    evidence: Annotated[list[Evidence], Field(max_length=20)] = []


class Finishing(Shown):
    summary: Words = ""
    """What was done."""
    result: JsonObject = {}
    """Values that whoever asked, such as a Flow, wanted back."""


@module.tool(kind=Kind.WRITE, resource="tasks", needs=the_task)
async def finish(call: Call, args: Finishing) -> JsonObject:
    """Say that your task is done, and what shows it. In a job, this is your last call."""
    task = await access.named(call, args)
    if call.chain.delegated and not args.summary.strip():
        raise Invalid("summary: say what you did.")
    told = call.scrubber.value(args.model_dump(exclude={"id"}))
    if len((outcome := stored(told)).encode()) > bounds.DATA_BYTES:
        raise Invalid(f"result: with the rest, may have at most {bounds.DATA_BYTES:,} bytes.")
    await _give_up(call, task, "finished", *_DOING)
    if task["checker"]:
        task = await moves.move(call, task, "submitted", told, outcome=outcome)
    else:
        task = await moves.pass_(call, task, told, outcome=outcome)
    return {"state": task["state"]}


class Reason(OneTask):
    reason: SomeWords


@module.tool(kind=Kind.WRITE, resource="tasks", needs=the_task)
async def stuck(call: Call, args: Reason) -> JsonObject:
    """Say that you cannot go on, and why. Whoever asked is told. In a job, your last call."""
    task = await access.named(call, args)
    await _give_up(call, task, "stuck", *_DOING, "checking")
    return {"state": (await moves.stick(call, task["id"], args.reason))["state"]}


class HandOff(OneTask):
    to: Id
    """A teammate or a named agent."""
    note: Words = ""
    """What is done, and what is left."""


@module.tool(kind=Kind.WRITE, resource="tasks", needs=the_task)
async def hand_on(call: Call, args: HandOff) -> JsonObject:
    """Pass your task to somebody else, who can do no more than you. In a job, your last call."""
    task = await access.named(call, args)
    to = await access.resolve(call, "to", args.to, task["id"])
    if to in (task["assignee"], task["checker"]):
        raise Invalid("to: must be somebody other than the assignee and the checker.")
    counted = call.chain.delegated and access.is_agent(to)
    if counted and task["hand_offs"] >= bounds.HAND_OFFS:
        raise Limit(
            f"Agents hand a task on at most {bounds.HAND_OFFS} times. Finish it, give it to a"
            " person, or mark it stuck."
        )
    chain = access.joined(from_json(task["chain"]), call.chain.links)
    await access.check_fit(call, "assignee", to, chain, task["project"])
    await _give_up(call, task, "handed_on", *_DOING)
    columns = {"assignee": to, "chain": stored(chain), "hand_offs": task["hand_offs"] + counted}
    moved = await moves.move(call, task, "handed_on", {"to": to, "text": args.note}, **columns)
    return {"state": moved["state"]}


class Acceptance(Shown):
    note: Words = ""


@module.tool(kind=Kind.WRITE, resource="tasks", needs=the_task)
async def accept(call: Call, args: Acceptance) -> JsonObject:
    """As a task's checker, accept the work. In a job, this is your last call."""
    task = await access.named(call, args)
    await _give_up(call, task, "accepted", "checking")
    told = {"accepted": True, "text": args.note, "evidence": args.model_dump()["evidence"]}
    return {"state": (await moves.pass_(call, task, told))["state"]}


@module.tool(kind=Kind.WRITE, resource="tasks", needs=the_task)
async def send_back(call: Call, args: Reason) -> JsonObject:
    """As a task's checker, give the work back to its doer. In a job, this is your last call."""
    task = await access.named(call, args)
    await _give_up(call, task, "sent_back", "checking")
    moved = await moves.send_back(call, task, args.reason, counted=call.chain.delegated)
    return {"state": moved["state"]}
