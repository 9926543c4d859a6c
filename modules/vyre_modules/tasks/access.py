"""Who takes part in a task, and who can be given one."""

from collections.abc import Iterable, Sequence
from typing import Annotated

from pydantic import Field

from vyre_kernel.contract import (
    Args,
    Call,
    Chain,
    Id,
    Identity,
    Invalid,
    JsonObject,
    ModuleWork,
    Need,
    NotFound,
    Row,
    Rows,
    ToolLists,
    roles,
)

Words = Annotated[str, Field(max_length=50_000)]
SomeWords = Annotated[Words, Field(pattern=r"\S")]

ROWS = Rows(
    "tasks",
    "'tasks/' || tasks.id",
    {
        "party": "tasks.id IN (SELECT task FROM task_people WHERE person = ?)",
        "project": "coalesce(tasks.project, '')",
    },
    "tasks.id",
)
# Every link of a job's chain needs these, or the job could not end.
DOING = ("tasks.finish", "tasks.stuck")
CHECKING = ("tasks.accept", "tasks.send_back")
_HOP = "hop:"


class OneTask(Args):
    id: Id | None = None
    """The task. In a job, leave it out for your own."""


async def row_of(work: ModuleWork, task: str) -> Row:
    if (row := await work.db.row("SELECT * FROM tasks WHERE id = ?", task)) is None:
        raise NotFound("no such task")
    return row


async def update(work: ModuleWork, table: str, row: Row, columns: dict[str, object]) -> Row:
    settings = ", ".join(f"{name} = ?" for name in columns)
    (changed,) = await work.db.execute(
        f"UPDATE {table} SET {settings} WHERE id = ? RETURNING *", *columns.values(), row["id"]
    )
    return changed


async def own_run(call: Call) -> Row | None:
    """The run whose session is calling."""
    if (session := call.chain.last("session")) is None:
        return None
    return await call.db.row("SELECT * FROM task_runs WHERE session = ?", session)


async def named(call: Call, args: OneTask) -> Row:
    if args.id:
        return await row_of(call, args.id)
    if run := await own_run(call):
        return await row_of(call, run["task"])
    raise Invalid("id: required")


async def need_of(work: ModuleWork, action: str, task: str) -> Need:
    """A named agent's grants hold only for its own projects, and for "", which is none."""
    people = await work.db.rows("SELECT person FROM task_people WHERE task = ?", task)
    ((project,),) = await work.db.rows("SELECT project FROM tasks WHERE id = ?", task)
    facts = {"party": [row[0] for row in people], "project": project or ""}
    return Need(action, f"tasks/{task}", facts)


async def the_task(call: Call, args: OneTask) -> Sequence[Need]:
    return [await need_of(call, call.tool.kind, (await named(call, args))["id"])]


def is_agent(link: str | None) -> bool:
    return link is not None and link.startswith("agent:")


def people_in(links: Iterable[str]) -> Chain:
    return Chain(tuple(link for link in links if link.startswith("person:")))


def joined(*chains: Iterable[str]) -> list[str]:
    """Each person, agent and Flow once, and the hops by which Flows count how deep they are.

    A session ends with its job, so none is kept.
    """
    lasting = ("person:", "agent:", "flow:", _HOP)
    return list(dict.fromkeys(link for one in chains for link in one if link.startswith(lasting)))


def without_hops(links: Iterable[str]) -> list[str]:
    return [link for link in links if not link.startswith(_HOP)]


async def agent_named(call: Call, given: str) -> JsonObject | None:
    found: JsonObject | None = (await call.call("agents.brief", {"agent": given}))["agent"]
    return found


async def resolve(call: Call, field: str, given: str, task: str | None = None) -> str:
    """The link of a person, or of a named agent that works for the caller's person."""
    identity, me = call.use(Identity), call.chain.person
    if given == "me":
        return me
    people = [one for one in identity.live("person") if roles.AUDITOR not in one.roles]
    if roles.GUEST in identity.principals[me].roles:  # A guest knows only those in the task.
        known = await call.db.rows("SELECT person FROM task_people WHERE task = ?", task)
        people = [one for one in people if one.id in {me, *(row[0] for row in known)}]
    found = [one.id for one in people if one.answers_to(given)]
    if agent := await agent_named(call, given):
        found.append(agent["id"])
    if len(found) > 1:
        raise Invalid(f"{field}: several are named {given}. Give an id, or @{given} for the agent.")
    if not found:
        raise Invalid(
            f"{field}: no teammate, and no agent that you may use, is named {given}."
            " See `vyre team list` and `vyre agents list`."
        )
    return found[0]


async def check_fit(
    call: Call, field: str, link: str | None, chain: list[str], project: str | None
) -> None:
    """Refuses now what would otherwise leave an agent's job stuck."""
    if link is None or not is_agent(link):
        return
    identity, needed = call.use(Identity), CHECKING if field == "checker" else DOING
    if (agent := await agent_named(call, link)) is None:
        raise Invalid(f"{field}: @{identity.principals[link].name} is gone, or not yours to use.")
    if not agent["shared"] and agent["owner"]["id"] != chain[0]:
        whose = identity.principals[chain[0]].name
        raise Invalid(f"{field}: @{agent['name']} is not shared, and this task is for {whose}.")
    if call.chain.asker.startswith("flow:") and not agent["pinned"]:
        raise Invalid(f"{field}: a Flow names an agent in a `task` step, which pins its version.")
    if project and project not in agent["projects"]:
        raise Invalid(f"{field}: @{agent['name']} does not work in this project. Add it there.")
    for asker in [one for one in without_hops(chain) if not one.startswith("person:")]:
        if lacking := sorted(set(needed) - set(call.use(ToolLists).of(asker))):
            raise Invalid(
                f"{field}: a job has only the tools of whoever asked for it, and"
                f" {identity.principals[asker].name} lacks {' and '.join(lacking)}."
            )


def people_of(work: ModuleWork, links: Iterable[str | None]) -> set[str]:
    """The people among them, and those whom the others work for."""
    known = work.use(Identity).principals
    return {known[link].person or link for link in without_hops(filter(None, links))}
