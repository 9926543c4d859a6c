"""Making and changing an agent, which a person signs, and removing one, which takes no proof."""

from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from vyre_kernel.contract import (
    Args,
    Call,
    Conflict,
    Content,
    Id,
    Identity,
    Invalid,
    JsonObject,
    Kind,
    Limit,
    Line,
    ModuleWork,
    Need,
    Principal,
    Tool,
    Toolbox,
    ToolLists,
    Work,
    limits,
    new_id,
    to_json,
)
from vyre_modules.agents import roster
from vyre_modules.agents.manifest import module
from vyre_modules.agents.roster import Agent, OneAgent, Settings, the_agent

# With these an agent does a job. Each touches only its own work.
ALWAYS = (
    *("agents.propose", "agents.remember", "agents.skill", "goals.propose", "tasks.accept"),
    *("tasks.comment", "tasks.finish", "tasks.get", "tasks.send_back", "tasks.stuck"),
)
_BESIDE_THE_DEFAULT = (
    *("agents.list", "records.get", "records.list", "records.types", "tasks.cancel"),
    *("tasks.hand_on", "tasks.list", "tasks.request", "web.fetch", "web.search"),
)
_MOST_BYTES = 4 * limits.MIB


class Wishes(Args):
    about: roster.About | None = None
    """What it is for, in a line. Planners choose by it."""
    instructions: roster.Markdown | None = None
    """Its AGENTS.md."""
    skills: roster.Skills = []
    """Each is added, or replaces the one of its name."""
    remove_skills: Annotated[list[roster.Handle], Field(max_length=roster.SKILLS)] = []
    provider: Id | None = None
    account: Id | None = None
    """The model account that pays."""
    model: Annotated[Line, Field(max_length=200)] | None = None
    projects: roster.Projects | None = None
    """The projects that it may work in, by name or id. The default is none."""
    tools: Annotated[list[Id], Field(max_length=1000)] | None = None
    """What it may call, beside the tools with which it does a job."""
    budget: roster.Budget | None = None
    """The most tokens that one job may use."""
    minutes: roster.Minutes | None = None
    """How long a job may work at a stretch."""
    shared: bool | None = None
    """Whether every member may give it work."""


class NewAgent(Wishes):
    name: roster.Handle
    """What to call it, as in @name."""


class Changes(OneAgent, Wishes):
    version: int | None = None
    """The version that you read. If it has changed since, nothing is saved."""


class Configuration(Content):
    agent: str | None
    name: str
    version: int
    settings: Settings
    tools: list[str]
    offer_new_connections: bool
    proposal: str | None = None
    why: str = ""
    # The rest says the same in the words that a person reads.
    changes: dict[str, str | int | bool | list[str]]
    files: list[JsonObject]


def _present(call: Call, names: Sequence[str]) -> list[str]:
    return [name for name in names if name in call.use(Toolbox).by_name]


def _tools(call: Call, wished: list[str] | None, old: Agent | None) -> list[str]:
    lists = call.use(ToolLists)
    usual = [*lists.default(), *_present(call, _BESIDE_THE_DEFAULT)]
    if wished is None:
        wished = lists.of(old.id) if old else usual
    else:
        known = {name for tool in call.tools() for name in (tool.name, tool.flat_name)}
        if unknown := set(wished) - known - {*usual, *(lists.of(old.id) if old else ())}:
            raise Invalid(f"tools: there is no tool {min(unknown)}. See `vyre tools`.")
    return [tool.name for tool in lists.resolve([*wished, *_present(call, ALWAYS)])]


def _skills(args: Wishes, before: Settings) -> list[roster.Skill]:
    if len({skill.name for skill in args.skills}) < len(args.skills):
        raise Invalid("skills: two have the same name.")
    skills = {skill.name: skill for skill in (*before.skills, *args.skills)}
    for name in args.remove_skills:
        if skills.pop(name, None) is None:
            raise Invalid(f"remove_skills: it has no skill {name}.")
    if len(skills) > roster.SKILLS:
        raise Limit(f"An agent has at most {roster.SKILLS} skills.")
    return list(skills.values())


async def _projects(call: Call, wished: list[str]) -> dict[str, str]:
    """Their names by their ids."""
    known, found = (await call.call("projects.list", {}))["projects"] if wished else [], {}
    for given in wished:
        fitting = [project for project in known if given in (project["id"], project["name"])]
        if len(fitting) != 1:
            why = "several are named" if fitting else "you have no project"
            raise Invalid(f"projects: {why} {given}. See `vyre projects list`.")
        found[fitting[0]["id"]] = fitting[0]["name"]
    return found


async def _engine(call: Call, args: Wishes, before: Settings, shared: bool) -> JsonObject:
    kept = args.provider in (None, before.provider)
    wish = {"provider": args.provider or before.provider or None, "account": args.account}
    wish["model"] = (before.model if kept and args.model is None else args.model) or None
    if kept and not args.account:
        wish["account"] = before.account or None
    engine = await call.call("providers.choose", wish)
    accounts = (await call.call("providers.list", {}))["accounts"]
    if shared and not any(one["shared"] for one in accounts if one["id"] == engine["account"]):
        raise Invalid(
            f"account: {engine['account_name']} is your own. A shared agent needs a shared account."
        )
    return engine


async def configure(call: Call, args: Wishes, name: str, old: Agent | None) -> Configuration:
    before = old.settings if old else Settings()
    plain = ("about", "instructions", "budget", "minutes", "shared")
    given = {field: value for field in plain if (value := getattr(args, field)) is not None}
    given["skills"] = _skills(args, before)
    after, shown = before.model_copy(update=given), dict[str, str | int | bool | list[str]]()
    if not old or args.provider or args.account or args.model is not None or args.shared:
        engine = await _engine(call, args, before, after.shared)
        chosen = {field: engine[field] for field in ("provider", "account", "model")}
        if any(getattr(before, field) != value for field, value in chosen.items()):
            shown["runs_on"] = f"{engine['title']}, {engine['model']}, {engine['account_name']}"
        after = after.model_copy(update=chosen)
    if args.projects is not None and sorted(args.projects) != before.projects:
        projects = await _projects(call, args.projects)
        after = after.model_copy(update={"projects": sorted(projects)})
        shown["projects"] = sorted(projects.values())
    labels = {"about": "about", "budget": "tokens_a_job", "minutes": "minutes_at_a_stretch"}
    for field, label in {**labels, "shared": "every_member_may_use_it"}.items():
        if not old or getattr(before, field) != getattr(after, field):
            shown[label] = getattr(after, field)
    had, tools = call.use(ToolLists).of(old.id) if old else [], _tools(call, args.tools, old)
    if gains := [tool for tool in tools if tool not in had]:
        shown["gains"] = gains
    if loses := [tool for tool in had if tool not in tools]:
        shown["loses"] = loses
    offer = call.use(Identity).principals[old.id].details["offer_new_connections"] if old else True
    return Configuration(
        title=f"Change the agent @{name}" if old else f"Add the agent @{name}",
        agent=old.id if old else None,
        name=name,
        version=old.version + 1 if old else 1,
        settings=after,
        tools=tools,
        offer_new_connections=offer and (args.tools is None or tools == had),
        changes=shown,
        files=roster.changed_files(before, after),
    )


async def _check_name(call: Call, content: Configuration, owner: str) -> None:
    stored = await call.use(Identity).stored(call, "agent")
    theirs = [one for one in stored.values() if one.person == owner and one.id != content.agent]
    if any(one.name.lower() == content.name for one in theirs):
        raise Conflict(f"name: you have an agent or a key named {content.name} already.")
    others = [one for one in await roster.everyone(call, content.name) if one.id != content.agent]
    if content.settings.shared and any(one.settings.shared for one in others):
        raise Conflict(f"name: another shared agent is named {content.name}.")


def _confined(tool: Tool, projects: list[str]) -> Iterator[Tool]:
    """The tool, with its reach over every project cut down to these."""
    within = [f"projects/{project}" for project in projects] or ["projects/none"]
    also = [
        (kind, narrow)
        for kind, resource in tool.also
        for narrow in (within if resource == "projects" else [resource])
    ]
    if tool.reach == "tasks":
        for project in ("", *projects):
            yield replace(tool, conditions={"project": project}, also=[] if project else also)
        return
    for resource in within if tool.reach == "projects" else [tool.resource]:
        yield replace(tool, resource=resource, also=also)


async def save(call: Call, content: Configuration) -> JsonObject:
    identity, lists = call.use(Identity), call.use(ToolLists)
    link = content.agent or new_id("agent:")
    new = Principal(link, content.name, call.chain.person, (), {"named": True}, call.now)
    agent = (await identity.stored(call, "agent")).get(link, new)
    await _check_name(call, content, agent.person or "")
    saved = await call.db.execute(
        """INSERT INTO agents VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET version = ?4
           WHERE version = ?4 - 1 RETURNING 1""",
        *(link, content.name, agent.person, content.version),
    )
    if not saved:
        raise Conflict(f"@{content.name} has changed since this was asked. Ask again.")
    await call.db.execute(
        "INSERT INTO agent_versions VALUES (?, ?, ?, ?, ?, ?)",
        *(link, content.version, to_json(content.settings.model_dump())),
        *(call.chain.person, content.why, call.now),
    )
    await call.db.execute("DELETE FROM agent_proposals WHERE id = ?", content.proposal)
    details = {**agent.details, "offer_new_connections": content.offer_new_connections}
    details["version"] = content.version
    await identity.save(call, agent._replace(details=details))
    projects, tools = content.settings.projects, lists.resolve(content.tools)
    await lists.replace(call, link, [cut for tool in tools for cut in _confined(tool, projects)])
    call.emit("agent.configured", f"agents/{link}", name=content.name, version=content.version)
    return {"id": link, "name": content.name, "version": content.version}


async def _own(call: Call, args: NewAgent) -> Sequence[Need]:
    return [Need(Kind.ADMIN, "agents/new", {"owner": call.chain.person})]


async def _prepare_add(call: Call, args: NewAgent) -> Configuration:
    if args.name == "me":
        raise Invalid("name: `me` stands for the person who asks. Choose another.")
    content = await configure(call, args, args.name, None)
    await _check_name(call, content, call.chain.person)
    return content


@module.tool(
    kind=Kind.ADMIN,
    resource="agents",
    needs=_own,
    prepare=_prepare_add,
    card="agent",
    most_bytes=_MOST_BYTES,
)
async def add(call: Call, content: Configuration) -> JsonObject:
    """Make a named agent that works under you, in tasks and in chats."""
    return await save(call, content)


async def _prepare_update(call: Call, args: Changes) -> Configuration:
    old = await roster.find(call, args.agent)
    if args.version not in (None, old.version):
        raise Conflict(f"version: @{old.name} is at version {old.version} now. Read it again.")
    content = await configure(call, args, old.name, old)
    if not content.changes and not content.files:
        raise Invalid("This changes nothing.")
    await _check_name(call, content, old.owner)
    return content


@module.tool(
    kind=Kind.ADMIN,
    resource="agents",
    needs=the_agent,
    prepare=_prepare_update,
    card="agent",
    most_bytes=_MOST_BYTES,
)
async def update(call: Call, content: Configuration) -> JsonObject:
    """Change an agent. What you leave out stays. Each change is a new version."""
    return await save(call, content)


@module.tool(kind=Kind.WRITE, resource="agents", needs=the_agent, person_only=True)
async def remove(call: Call, args: OneAgent) -> JsonObject:
    """End an agent at once. Its jobs stop, their tasks become stuck, and its notes are erased."""
    await call.use(Identity).revoke(call, (await roster.find(call, args.agent)).id)
    return {}


async def _erase_notes(work: Work, link: str) -> None:
    if link.startswith("agent:"):
        await work.db.execute("DELETE FROM agent_notes WHERE agent = ?", link)


@module.lifespan
async def notes_end_with_their_agent(work: ModuleWork) -> AsyncIterator[None]:
    work.use(Identity).on_revoke.append(_erase_notes)
    yield
