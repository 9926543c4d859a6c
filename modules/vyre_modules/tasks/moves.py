"""The one place where a task changes its state, with all that follows from that."""

from vyre_kernel.contract import (
    Chain,
    Conflict,
    Gateway,
    JsonObject,
    ModuleWork,
    Row,
    from_json,
    to_json,
)
from vyre_modules.tasks import access, bounds, runs, signals
from vyre_modules.tasks.states import MOVES

_ENDS = ("done", "stuck", "cancelled")


def actor(work: ModuleWork) -> str | None:
    return work.chain.asker if work.chain.last("person") else None


async def record(work: ModuleWork, task: Row, kind: str, told: JsonObject) -> None:
    """Adds to the task's history and to the log."""
    await work.db.execute(
        "INSERT INTO task_entries VALUES (NULL, ?, ?, ?, ?, ?, ?)",
        *(task["id"], kind, actor(work), task["lease"]),
        *(work.scrubber.encode(told)[1].decode(), work.now),
    )
    need = await signals.changed(work, task["id"])
    facts = {name: task[name] for name in ("id", "title", "assignee", "record", "origin")}
    outcome = from_json(task["outcome"]) if kind == "done" else {}
    if actor(work) is None:  # Vyre's own move follows from the chain, and Flows count its hops.
        work = work.use(Gateway).within(work, Chain(tuple(from_json(task["chain"]))))
    work.emit(f"task.{kind}", need.resource, **facts, **{**told, **outcome}, **need.attributes)


async def hand_over(work: ModuleWork, task: Row) -> None:
    """Lets in all who now take part, and wakes or tells whoever has the next move."""
    chain = from_json(task["chain"])
    people = {"open": task["assignee"], "checking": task["checker"], "stuck": chain[0]}
    holder = task["assignee"] if task["state"] == "working" else people.get(task["state"])
    task = await access.update(work, "tasks", task, {"holder": holder})
    for person in access.people_of(work, [*chain, task["assignee"], task["checker"]]):
        await work.db.execute("INSERT OR IGNORE INTO task_people VALUES (?, ?)", task["id"], person)
    if holder is None or task["state"] == "working":
        return
    if access.is_agent(holder):
        await runs.queue(work, task)
    elif holder != actor(work):
        work.emit("attention.needed", f"tasks/{task['id']}", people=[holder])


async def move(
    work: ModuleWork, task: Row, how: str, told: JsonObject | None = None, **columns: object
) -> Row:
    """`told` is what the history says of it. A run that still has the lease loses it."""
    if (state := MOVES.get((task["state"], how))) is None:
        raise Conflict(f"This task is {task['state']}, so that cannot be done now.")
    told = work.scrubber.value(told or {})
    if how != "started" and (run := await runs.holding(work, task["id"])):
        await runs.end(work, run, runs.LOST)
    columns |= {"state": state, "updated": work.now, "reason": told.get("reason")}
    task = await access.update(work, "tasks", task, columns)
    await hand_over(work, task)
    await record(work, task, how, told)
    if how in ("done", "cancelled", "reopened"):
        await runs.plan_clearing(work, task)
    if task["parent"] and how in _ENDS:
        news = f"Your sub-task {task['id']} is {state}. Read it with tasks_get."
        await runs.tell(work, task["parent"], news)
    return task


async def stick(work: ModuleWork, task: str, reason: str) -> Row:
    return await move(work, await access.row_of(work, task), "stuck", {"reason": reason})


async def pass_(work: ModuleWork, task: Row, told: JsonObject, **columns: object) -> Row:
    """The work is good. It is done at once, or once it is merged."""
    return await move(work, task, "passed" if task["merge"] else "done", told, **columns)


async def send_back(work: ModuleWork, task: Row, reason: str, *, counted: bool) -> Row:
    if counted and task["returns"] >= bounds.RETURNS:
        why = f"It was sent back {bounds.RETURNS} times, which is the limit. The last fault: "
        return await move(work, task, "stuck", {"reason": why + reason})
    told = {"reason": reason}
    return await move(work, task, "sent_back", told, returns=task["returns"] + counted)


def stored(value: object) -> str:
    return to_json(value).decode()
