"""Making and changing an agent, which a person signs, and removing one, which takes no proof."""

from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import replace

from vyre_kernel.contract import (
    Call,
    Conflict,
    Identity,
    Invalid,
    JsonObject,
    Kind,
    ModuleWork,
    Need,
    Principal,
    Tool,
    ToolLists,
    Work,
    limits,
    new_id,
    to_json,
)
from vyre_modules.agents import roster
from vyre_modules.agents.configuring import Configuration, Wishes, configure
from vyre_modules.agents.manifest import module
from vyre_modules.agents.roster import OneAgent, the_agent

_MOST_BYTES = 4 * limits.MIB


class NewAgent(Wishes):
    name: roster.Handle
    """What to call it, as in @name."""


class Changes(OneAgent, Wishes):
    version: int | None = None
    """The version that you read. If it has changed since, nothing is saved."""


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
