"""Stored goals and their steps, and who hears of a change."""

from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import Literal, NamedTuple

from vyre_kernel.contract import (
    Args,
    Call,
    Id,
    ModuleWork,
    Need,
    NotFound,
    Notifier,
    Row,
    from_json,
)
from vyre_modules.goals.graph import Step
from vyre_modules.goals.manifest import module

State = Literal["planning", "failed", "proposed", "running", "done", "cancelled"]


class Changes(Notifier[Need]):
    pass


@module.lifespan
async def changes(work: ModuleWork) -> AsyncIterator[Changes]:
    yield Changes()


class OneGoal(Args):
    id: Id
    """The goal."""


class Placed(NamedTuple):
    place: int
    step: Step
    task: str | None
    done: bool


def need_of(action: str, goal: Row) -> Need:
    return Need(action, f"goals/{goal['id']}", {"owner": goal["owner"]})


async def row_of(work: ModuleWork, goal: str) -> Row:
    if (row := await work.db.row("SELECT * FROM goals WHERE id = ?", goal)) is None:
        raise NotFound("no such goal")
    return row


async def the_goal(call: Call, args: OneGoal) -> Sequence[Need]:
    return [need_of(call.tool.kind, await row_of(call, args.id))]


async def steps_of(work: ModuleWork, goal: Row) -> list[Placed]:
    rows = await work.db.rows(
        "SELECT * FROM goal_steps WHERE goal = ? AND version = ? ORDER BY place",
        *(goal["id"], goal["version"]),
    )
    return [
        Placed(row["place"], Step(**from_json(row["step"])), row["task"], bool(row["done"]))
        for row in rows
    ]


def changed(work: ModuleWork, goal: Row) -> None:
    work.db.on_commit(partial(work.use(Changes).publish, need_of("read", goal)))


async def become(work: ModuleWork, goal: Row, state: State, **columns: object) -> Row:
    columns = {"state": state, "updated": work.now, "reason": None, **columns}
    settings = ", ".join(f"{name} = ?" for name in columns)
    (goal,) = await work.db.execute(
        f"UPDATE goals SET {settings} WHERE id = ? RETURNING *", *columns.values(), goal["id"]
    )
    resource = f"goals/{goal['id']}"
    work.emit(f"goal.{state}", resource, id=goal["id"], title=goal["title"], owner=goal["owner"])
    if state == "proposed":
        work.emit("attention.needed", resource, people=[goal["owner"]])
    changed(work, goal)
    return goal
