"""Keys for outside agents, such as Claude Code on a laptop. Each acts under one person."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from vyre_kernel.contract import (
    SELF,
    Args,
    Call,
    Conflict,
    Content,
    Identity,
    JsonObject,
    Kind,
    Module,
    Need,
    NotFound,
    Principal,
    ToolLists,
    filtered,
    iso_time,
    new_id,
    roles,
)

module = Module("keys", services={Identity, ToolLists})
module.allow([roles.MEMBER], [Kind.READ, Kind.WRITE, Kind.ADMIN], "keys", person=SELF)

ToolNames = Annotated[list[Annotated[str, Field(max_length=100)]], Field(max_length=1000)]


class Agent(Args):
    agent: Annotated[str, Field(pattern=r"^[A-Za-z0-9]([A-Za-z0-9_. -]{0,62}[A-Za-z0-9])?$")]
    """The agent's name, as approvals will show it."""


async def _own_keys(call: Call, args: Agent) -> Sequence[Need]:
    return [Need(call.tool.kind, "keys", {"person": call.chain.person})]


def _find(call: Call, name: str) -> Principal | None:
    agents = call.use(Identity).live("agent", call.chain.person)
    return next((agent for agent in agents if agent.name == name), None)


def _existing(call: Call, name: str) -> Principal:
    if (agent := _find(call, name)) is None:
        raise NotFound("no such agent")
    return agent


class NewKey(Agent):
    sha256: Annotated[str, Field(pattern=r"^[0-9a-fA-F]{64}$")]
    """The hex SHA-256 of the key, which the client makes and keeps."""
    tools: ToolNames | None = None
    """The tools that it may call, in place of the default."""


class ToolList(Content):
    agent: str
    tools: list[str]
    offer_new_connections: bool


class Issue(ToolList):
    sha256: str
    replaces_key: bool


class KeyView(TypedDict):
    agent: str
    tools: list[str]
    offer_new_connections: bool
    created: str


def _choose(call: Call, names: list[str] | None) -> list[str]:
    lists = call.use(ToolLists)
    return lists.default() if names is None else [tool.name for tool in lists.resolve(names)]


async def _prepare_add(call: Call, args: NewKey) -> Issue:
    known, tools, offer = _find(call, args.agent), _choose(call, args.tools), args.tools is None
    if known and args.tools is None:  # A new key for an agent never widens what it may do.
        tools, offer = call.use(ToolLists).of(known.id), known.details["offer_new_connections"]
    return Issue(
        title=f"Replace the key of {args.agent}" if known else f"Give {args.agent} a key",
        agent=args.agent,
        sha256=args.sha256.lower(),
        replaces_key=known is not None,
        tools=tools,
        offer_new_connections=offer,
    )


async def _equip(call: Call, agent: Principal, content: ToolList) -> KeyView:
    lists, offer = call.use(ToolLists), content.offer_new_connections
    details = {**agent.details, "offer_new_connections": offer}
    await call.use(Identity).save(call, agent._replace(details=details))
    await lists.replace(call, agent.id, lists.resolve(content.tools))
    return _view(agent._replace(details=details), content.tools)


def _view(agent: Principal, tools: list[str]) -> KeyView:
    return {
        "agent": agent.name,
        "tools": tools,
        "offer_new_connections": agent.details["offer_new_connections"],
        "created": iso_time(agent.created),
    }


@module.tool(kind=Kind.ADMIN, resource="keys", needs=_own_keys, prepare=_prepare_add)
async def add(call: Call, content: Issue) -> KeyView:
    """Let an outside agent act under you with a key. For a known name, replace its key."""
    identity, agent = call.use(Identity), _find(call, content.agent)
    if (agent is not None) != content.replaces_key:
        raise Conflict(f"The key of {content.agent} has changed. Revise the request.")
    if agent:
        await identity.end_credentials(call, agent.id)
    else:
        agent = Principal(new_id("agent:"), content.agent, call.chain.person, (), {}, call.now)
    view = await _equip(call, agent, content)
    await identity.add_credential(call, agent.id, content.sha256, "bearer", None)
    return view


class NewTools(Agent):
    tools: ToolNames | None = None
    """The tools that it may call from now on. Leave it out for the default."""


class Retooling(ToolList):
    gains: list[str]
    loses: list[str]


async def _prepare_update(call: Call, args: NewTools) -> Retooling:
    had, tools = call.use(ToolLists).of(_existing(call, args.agent).id), _choose(call, args.tools)
    return Retooling(
        title=f"Change what {args.agent} may do",
        agent=args.agent,
        tools=tools,
        gains=[tool for tool in tools if tool not in had],
        loses=[tool for tool in had if tool not in tools],
        offer_new_connections=args.tools is None,
    )


@module.tool(kind=Kind.ADMIN, resource="keys", needs=_own_keys, prepare=_prepare_update)
async def update(call: Call, content: Retooling) -> KeyView:
    """Change the tools that an agent may call. Its key stays the same."""
    return await _equip(call, _existing(call, content.agent), content)


@module.tool(kind=Kind.WRITE, resource="keys", needs=_own_keys, person_only=True)
async def revoke(call: Call, args: Agent) -> JsonObject:
    """End an agent's key at once, and withdraw its open requests."""
    await call.use(Identity).revoke(call, _existing(call, args.agent).id)
    return {}


class Keys(TypedDict):
    keys: list[KeyView]


@module.tool(kind=Kind.READ, resource="keys", needs=filtered, person_only=True)
async def list_(call: Call, args: Args) -> Keys:
    """List your agents and their tools."""
    agents = sorted(call.use(Identity).live("agent", call.chain.person), key=lambda a: a.name)
    return {"keys": [_view(agent, call.use(ToolLists).of(agent.id)) for agent in agents]}
