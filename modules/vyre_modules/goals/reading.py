"""Listing goals, reading one with its graph, and watching for changes."""

from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Annotated

from pydantic import Field

from vyre_kernel.contract import (
    Args,
    Call,
    Id,
    Identity,
    JsonObject,
    Kind,
    Need,
    NotFound,
    Row,
    Rows,
    Stream,
    filtered,
    from_json,
    iso_time,
    paged,
)
from vyre_modules.goals import graph, store
from vyre_modules.goals.manifest import module
from vyre_modules.goals.store import OneGoal, State

_ROWS = Rows("goals", "'goals/' || goals.id", {"owner": "owner"}, "goals.id")
_WITH_COUNTS = """SELECT *,
    (SELECT json_array(count(*), coalesce(sum(done), 0)) FROM goal_steps
     WHERE goal = goals.id AND goal_steps.version = goals.version) AS counts FROM goals"""


def _summary(call: Call, goal: Row) -> JsonObject:
    (steps, done), describe = from_json(goal["counts"]), call.use(Identity).describe
    return {
        **{name: goal[name] for name in ("id", "title", "state", "version", "project", "reason")},
        **{name: describe([goal[name]])[0] for name in ("owner", "planner")},
        "step_count": steps,
        "done_count": done,
        "created": iso_time(goal["created"]),
        "updated": iso_time(goal["updated"]),
    }


class Filter(Args):
    state: State | None = None
    mine: bool = False
    """Only your own."""
    cursor: Id | None = None
    limit: Annotated[int, Field(ge=1, le=200)] = 50


@module.tool(kind=Kind.READ, resource="goals", needs=filtered, person_only=True)
async def list_(call: Call, args: Filter) -> JsonObject:
    """List goals, newest first."""
    seen = call.readable(_ROWS)
    rows = await call.db.rows(
        f"""{_WITH_COUNTS} WHERE state = coalesce(?, state) AND owner = coalesce(?, owner)
            AND number < coalesce((SELECT number FROM goals WHERE id = ?), number + 1)
            AND {seen.sql} ORDER BY number DESC LIMIT ?""",
        *(args.state, call.chain.person if args.mine else None, args.cursor),
        *(*seen.parameters, args.limit + 1),
    )
    page, cursor = paged(rows, args.limit, lambda row: row["id"])
    return {"goals": [_summary(call, row) for row in page], "cursor": cursor}


async def _task(call: Call, task: str | None) -> JsonObject | None:
    with suppress(NotFound):
        return await call.call("tasks.get", {"id": task}) if task else None
    return None


@module.tool(kind=Kind.READ, resource="goals", needs=store.the_goal, person_only=True)
async def get(call: Call, args: OneGoal) -> JsonObject:
    """Read a goal: its criteria, its plan, and each step's task with its attempts and evidence."""
    (goal,) = await call.db.rows(f"{_WITH_COUNTS} WHERE id = ?", args.id)
    placed = await store.steps_of(call, goal)
    levels = graph.levels([one.step for one in placed])
    steps = [
        {
            **one.step.model_dump(),
            "level": levels[one.step.key],
            "task": await _task(call, one.task),
        }
        for one in sorted(placed, key=lambda one: levels[one.step.key])
    ]
    return {
        **_summary(call, goal),
        "text": goal["text"],
        "criteria": from_json(goal["criteria"]),
        "planning": goal["planning"],
        "steps": steps,
    }


@module.tool(kind=Kind.READ, resource="goals", needs=filtered, person_only=True)
async def watch(call: Call, args: Args) -> Stream:
    """Follow goals as they and their tasks change: `{"ready": true}`, then `{id}` for each."""

    async def items() -> AsyncGenerator[tuple[Need | None, JsonObject], None]:
        with call.use(store.Changes).listen() as changes:
            yield None, {"ready": True}
            while need := await changes.get():
                yield need, {"id": need.resource.removeprefix("goals/")}

    return Stream(items())
