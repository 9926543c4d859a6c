"""Listing tasks, reading one with its history and attempts, and watching for changes."""

from collections.abc import AsyncGenerator
from typing import Annotated, Literal

from pydantic import Field

from vyre_kernel.contract import (
    Args,
    Call,
    Id,
    Identity,
    JsonObject,
    Kind,
    ModuleWork,
    Need,
    Row,
    Stream,
    Where,
    filtered,
    from_json,
    iso_time,
    paged,
    to_json,
)
from vyre_modules.tasks import access
from vyre_modules.tasks.access import ROWS, OneTask, the_task
from vyre_modules.tasks.manifest import module
from vyre_modules.tasks.signals import Signals
from vyre_modules.tasks.states import MOVES, UNFINISHED, State

_WITH_JOB = """SELECT tasks.*, coalesce(task_runs.waits_for, task_runs.state) AS job
               FROM tasks LEFT JOIN task_runs ON task = tasks.id AND task_runs.lease = tasks.lease
               AND task_runs.outcome IS NULL"""


def _who(work: ModuleWork, link: str | None) -> dict[str, str] | None:
    return work.use(Identity).describe([link])[0] if link else None


def named_links(work: ModuleWork, chain: str) -> list[dict[str, str]]:
    return work.use(Identity).describe(access.without_hops(from_json(chain)))


def _summary(work: ModuleWork, task: Row) -> JsonObject:
    plain = ("id", "title", "state", "job", "reason", "record", "project", "origin", "parent")
    return {
        **{name: task[name] for name in plain},
        **{name: _who(work, task[name]) for name in ("assignee", "checker", "holder")},
        "asked_by": named_links(work, task["asked"]),
        "outcome": from_json(task["outcome"] or "null"),
        "created": iso_time(task["created"]),
        "updated": iso_time(task["updated"]),
    }


class Filter(Args):
    view: Literal["needs_me", "mine", "all"] = "mine"
    """Those that wait for you, those that you take part in, or all that you may see."""
    state: State | Literal["unfinished", "finished"] | None = None
    assignee: Id | None = None
    """A person's or an agent's id."""
    record: Id | None = None
    project: Id | None = None
    search: Annotated[str, Field(max_length=200)] | None = None
    """Words in the title."""
    cursor: Id | None = None
    limit: Annotated[int, Field(ge=1, le=200)] = 50

    def tests(self, call: Call) -> list[Where]:
        tests, me = [call.readable(ROWS)], call.chain.person
        if self.view == "needs_me":
            tests.append(Where("holder = ?", (call.chain.asker,)))
        elif self.view == "mine":
            tests.append(Where(ROWS.attributes["party"], (me,)))
        groups = {"unfinished": UNFINISHED, "finished": ("done", "cancelled")}
        if self.state:
            states = to_json(groups.get(self.state, [self.state])).decode()
            tests.append(Where("tasks.state IN (SELECT value FROM json_each(?))", (states,)))
        for name in ("assignee", "record", "project"):
            if value := getattr(self, name):
                tests.append(Where(f"{name} = ?", (value,)))
        tests += [
            Where("instr(lower(title), lower(?))", (word,)) for word in (self.search or "").split()
        ]
        if self.cursor:
            tests.append(
                Where("tasks.number < (SELECT number FROM tasks WHERE id = ?)", (self.cursor,))
            )
        return tests


async def _find(work: ModuleWork, tests: list[Where], most: int) -> list[JsonObject]:
    rows = await work.db.rows(
        f"""{_WITH_JOB} WHERE {" AND ".join(test.sql for test in tests)}
            ORDER BY tasks.number DESC LIMIT ?""",
        *(value for test in tests for value in test.parameters),
        most,
    )
    return [_summary(work, row) for row in rows]


@module.tool(kind=Kind.READ, resource="tasks", needs=filtered)
async def list_(call: Call, args: Filter) -> JsonObject:
    """List tasks, newest first."""
    found = await _find(call, args.tests(call), args.limit + 1)
    page, cursor = paged(found, args.limit, lambda task: task["id"])
    return {"tasks": page, "cursor": cursor}


async def history(work: ModuleWork, task: str) -> list[JsonObject]:
    entries = []
    for row in await work.db.rows("SELECT * FROM task_entries WHERE task = ? ORDER BY 1", task):
        told = {name: value for name, value in from_json(row["body"]).items() if value}
        if "to" in told:
            told["to"] = _who(work, told["to"])
        facts = {"type": row["type"], "author": _who(work, row["author"]), "lease": row["lease"]}
        entries.append({**facts, **told, "time": iso_time(row["time"])})
    return entries


def _attempt(work: ModuleWork, run: Row) -> JsonObject:
    plain = ("lease", "state", "waits_for", "outcome", "thread", "workspace")
    return {
        **{name: run[name] for name in plain},
        "agent": _who(work, run["agent"]),
        "checks": bool(run["checks"]),
        "chain": named_links(work, run["chain"]),
        "conflicts": from_json(run["conflicts"] or "[]"),
        "created": iso_time(run["created"]),
    }


@module.tool(kind=Kind.READ, resource="tasks", needs=the_task)
async def get(call: Call, args: OneTask) -> JsonObject:
    """Read a task, with its history, each agent's attempt, and its sub-tasks."""
    task = await access.named(call, args)
    (summary,) = await _find(call, [Where("tasks.id = ?", (task["id"],))], 1)
    attempts = await call.db.rows(
        "SELECT * FROM task_runs WHERE task = ? ORDER BY lease", task["id"]
    )
    children = [call.readable(ROWS), Where("parent = ?", (task["id"],))]
    writes = call.may(await access.need_of(call, Kind.WRITE, task["id"]))
    return {
        **summary,
        "text": task["text"],
        "data": from_json(task["data"]),
        "merge": bool(task["merge"]),
        "moves": [move for state, move in MOVES if state == task["state"] and writes],
        "history": await history(call, task["id"]),
        "attempts": [_attempt(call, run) for run in attempts],
        "sub_tasks": await _find(call, children, -1),
    }


@module.tool(kind=Kind.READ, resource="tasks", needs=filtered, person_only=True)
async def watch(call: Call, args: Args) -> Stream:
    """Follow tasks as they change: `{"ready": true}`, then `{id}` for each."""

    async def items() -> AsyncGenerator[tuple[Need | None, JsonObject], None]:
        with call.use(Signals).changes.listen() as changes:
            yield None, {"ready": True}
            while need := await changes.get():
                yield need, {"id": need.resource.removeprefix("tasks/")}

    return Stream(items())
