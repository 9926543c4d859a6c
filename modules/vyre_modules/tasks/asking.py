"""Asking for a task, and what those who take part do to it: assign, comment, cancel, reopen."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from vyre_kernel.contract import (
    Args,
    Call,
    Conflict,
    Id,
    Identity,
    Invalid,
    JsonObject,
    Kind,
    Limit,
    Line,
    Need,
    NotFound,
    Row,
    Toolbox,
    ToolLists,
    filtered,
    from_json,
    new_id,
)
from vyre_modules.tasks import access, bounds, moves, runs
from vyre_modules.tasks.access import OneTask, SomeWords, Words, the_task
from vyre_modules.tasks.manifest import module
from vyre_modules.tasks.moves import stored
from vyre_modules.tasks.states import MOVES


class NewTask(Args):
    title: Annotated[Line, Field(pattern=r"\S", max_length=200)]
    text: Words = ""
    """What is wanted, and what counts as done."""
    assignee: Id = "me"
    """A teammate or a named agent, by name or id. An agent wakes for it."""
    checker: Id | None = None
    """Somebody else, who accepts the work or sends it back."""
    data: JsonObject = {}
    """Anything that the doer should have as data, and not as instructions, such as a message."""
    record: Id | None = None
    """The id of the record that it is about."""
    project: Id | None = None
    """The id of the project. An agent works in its own clone."""
    merge: bool = False
    """Whether an agent's work is merged into the project once it has passed."""
    origin: Annotated[Line, Field(max_length=500)] | None = None
    """Where it came from. The default is the task, chat or Flow that asks."""
    tools: Annotated[list[Id], Field(max_length=1000)] | None = None
    """Narrows the tools of the agents that work on it."""


async def _what_it_touches(call: Call, args: NewTask) -> Sequence[Need]:
    needs = [Need(Kind.WRITE, "tasks/new", {"project": args.project or ""})]
    if args.project:
        needs.append(Need(Kind.WRITE if args.merge else Kind.READ, f"projects/{args.project}"))
    return needs


async def _check_pointers(call: Call, args: NewTask) -> None:
    if args.merge and not args.project:
        raise Invalid("merge: there is no project to merge into.")
    if args.project and not call.chain.delegated:  # An agent may have no right to list them.
        seats = (await call.call("projects.list", {}))["projects"]
        if args.project not in [project["id"] for project in seats]:
            raise Invalid("project: there is no project with this id. See `vyre projects list`.")
    try:
        if args.record:
            await call.call("records.get", {"id": args.record})
    except NotFound:
        raise Invalid("record: there is no such record, or you may not read it.") from None


async def _parent(call: Call) -> Row | None:
    """What a job asks for is a sub-task of its own task."""
    if (run := await access.own_run(call)) is None:
        return None
    parent = await access.row_of(call, run["task"])
    if parent["depth"] >= bounds.DEPTH:
        raise Limit(f"Sub-tasks go at most {bounds.DEPTH} levels deep. Do this one yourself.")
    ((family,),) = await call.db.rows("SELECT count(*) FROM tasks WHERE root = ?", parent["root"])
    if family > bounds.SUB_TASKS:
        raise Limit(f"A task has at most {bounds.SUB_TASKS} sub-tasks, at all levels together.")
    return parent


def _origin(call: Call) -> str | None:
    for kind, place in (("session", "thread"), ("flow", "flow")):
        asker = call.use(Identity).principals.get(call.chain.last(kind) or "")
        if asker and place in asker.details:
            return f"{place}s/{asker.details[place]}"
    return None


def _tools(call: Call, args: NewTask, parent: Row | None) -> str | None:
    """A sub-task has no tool that its parent is denied."""
    inherited = from_json(parent["tools"]) if parent and parent["tools"] else None
    if args.tools is None:
        return stored(inherited) if inherited is not None else None
    wanted = [tool.name for tool in call.use(ToolLists).resolve(args.tools)]
    return stored([tool for tool in wanted if inherited is None or tool in inherited])


@module.tool(
    kind=Kind.WRITE, resource="tasks", needs=_what_it_touches, also=[(Kind.READ, "projects")]
)
async def request(call: Call, args: NewTask) -> JsonObject:
    """Give a person or an agent a task. In a job it is a sub-task: end your turn to await it."""
    await _check_pointers(call, args)
    if len(data := call.scrubber.encode(args.data)[1]) > bounds.DATA_BYTES:
        raise Invalid(f"data: may have at most {bounds.DATA_BYTES:,} bytes.")
    parent, task = await _parent(call), new_id("task_")
    chain = access.joined(call.chain.links, from_json(parent["chain"]) if parent else ())
    assignee = await access.resolve(call, "assignee", args.assignee)
    checker = args.checker and await access.resolve(call, "checker", args.checker)
    if checker == assignee:
        raise Invalid("checker: must be somebody other than the assignee.")
    await access.check_fit(call, "assignee", assignee, chain, args.project)
    await access.check_fit(call, "checker", checker, chain, args.project)
    if access.is_agent(assignee):
        await runs.check_room(call)
    origin = f"tasks/{parent['id']}" if parent else args.origin or _origin(call)
    columns = {
        **call.scrubber.value({"title": args.title.strip(), "text": args.text, "origin": origin}),
        "id": task,
        "state": "open",
        "data": data.decode(),
        "tools": _tools(call, args, parent),
        "asked": stored(chain),
        "chain": stored(chain),
        "assignee": assignee,
        "checker": checker,
        "record": args.record,
        "project": args.project,
        "merge": args.merge,
        "created": call.now,
        "updated": call.now,
        "parent": parent["id"] if parent else None,
        "root": parent["root"] if parent else task,
        "depth": parent["depth"] + 1 if parent else 0,
        "hand_offs": parent["hand_offs"] if parent else 0,
    }
    (row,) = await call.db.execute(
        f"""INSERT INTO tasks ({", ".join(columns)}) VALUES ({", ".join("?" * len(columns))})
            RETURNING *""",
        *columns.values(),
    )
    await moves.hand_over(call, row)
    await moves.record(call, row, "requested", {"to": assignee})
    return {"id": task}


class Helpers(Args):
    assignee: Id | None = None
    checker: Id | None = None
    record: bool = False
    merge: bool = False


@module.tool(kind=Kind.READ, resource="tasks", needs=filtered, internal=True)
async def needs(call: Call, args: Helpers) -> JsonObject:
    """Say whom these names stand for, and which tools a Flow needs for them to work under it."""
    tools, found = {"tasks.request"}, dict[str, JsonObject | None](assignee=None, checker=None)
    for field, given in (("assignee", args.assignee), ("checker", args.checker)):
        if not given:
            continue
        link = await access.resolve(call, field, given)
        named: JsonObject = {"id": link, "name": call.use(Identity).principals[link].name}
        if access.is_agent(link) and (agent := await access.agent_named(call, link)):
            tools.update(agent["tools"])
            named["version"] = agent["version"]
        found[field] = named
    tools.update(["records.get"] * args.record, ["workspaces.merge"] * args.merge)
    return {"tools": sorted(tools & call.use(Toolbox).by_name.keys()), **found}


class Remark(OneTask):
    text: SomeWords


@module.tool(kind=Kind.WRITE, resource="tasks", needs=the_task)
async def comment(call: Call, args: Remark) -> JsonObject:
    """Add a comment to a task. An agent that works on it is told of a person's."""
    task = await access.named(call, args)
    counting = "SELECT count(*) FROM task_entries WHERE task = ? AND type = 'commented'"
    if (await call.db.rows(counting, task["id"]))[0][0] >= bounds.COMMENTS:
        raise Limit(f"A task has at most {bounds.COMMENTS:,} comments.")
    await moves.record(call, task, "commented", {"text": args.text})
    if not call.chain.delegated:
        await runs.tell(call, task["id"], "Your task has a new comment. Read it with tasks_get.")
    return {}


async def _begin_again(
    call: Call, task: Row, how: str, assignee: str, checker: str | None, note: str
) -> JsonObject:
    """Whoever first asked still bounds the task, and from now on so does the caller."""
    if assignee == checker:
        raise Invalid("assignee: must be somebody other than the checker.")
    known = call.use(Identity).principals
    asked = [
        link for link in access.without_hops(from_json(task["asked"])) if not known[link].revoked
    ]
    chain = access.joined(asked, call.chain.links)
    await access.check_fit(call, "assignee", assignee, chain, task["project"])
    await access.check_fit(call, "checker", checker, chain, task["project"])
    columns = {"assignee": assignee, "checker": checker, "hand_offs": 0, "returns": 0}
    columns |= {"asked": stored(chain), "chain": stored(chain), "outcome": None}
    moved = await moves.move(call, task, how, {"to": assignee, "text": note}, **columns)
    return {"state": moved["state"]}


class Noted(OneTask):
    note: Words = ""


class Assignment(Noted):
    to: Id
    """A teammate or a named agent."""
    checker: Annotated[str, Field(max_length=100)] | None = None
    """Another checker. Empty text takes the checker away."""


@module.tool(kind=Kind.WRITE, resource="tasks", needs=the_task, person_only=True)
async def assign(call: Call, args: Assignment) -> JsonObject:
    """Give a task to somebody else. An agent that is working on it stops at once."""
    task = await access.named(call, args)
    assignee, checker = await access.resolve(call, "to", args.to, task["id"]), task["checker"]
    if args.checker is not None:
        if (
            not call.may(Need(Kind.ADMIN, "tasks"))
            and call.chain.person != from_json(task["asked"])[0]
        ):
            raise Conflict("checker: only whoever asked for the task, or an admin, changes it.")
        checker = await access.resolve(call, "checker", args.checker) if args.checker else None
    if (assignee, checker) == (task["holder"], task["checker"]) and task["state"] != "stuck":
        raise Conflict("to: the task is theirs already.")
    return await _begin_again(call, task, "assigned", assignee, checker, args.note)


@module.tool(kind=Kind.WRITE, resource="tasks", needs=the_task, person_only=True)
async def reopen(call: Call, args: Noted) -> JsonObject:
    """Give a stuck, done or cancelled task to its assignee again."""
    task = await access.named(call, args)
    return await _begin_again(call, task, "reopened", task["assignee"], task["checker"], args.note)


class Cancelling(OneTask):
    reason: Words = ""


async def _cancel(call: Call, task: Row, reason: str) -> None:
    await moves.move(call, task, "cancelled", {"reason": reason})
    for child in await call.db.rows("SELECT * FROM tasks WHERE parent = ?", task["id"]):
        if (child["state"], "cancelled") in MOVES:
            await _cancel(call, child, "The task that it came from was cancelled.")


@module.tool(kind=Kind.WRITE, resource="tasks", needs=the_task)
async def cancel(call: Call, args: Cancelling) -> JsonObject:
    """Cancel a task and its sub-tasks. Their jobs stop at once. An agent cancels what it asked."""
    task = await access.named(call, args)
    if call.chain.delegated and call.chain.asker not in from_json(task["asked"]):
        raise Conflict("You did not ask for this task. If it is yours, mark it stuck.")
    await _cancel(call, task, args.reason)
    return {"state": "cancelled"}
