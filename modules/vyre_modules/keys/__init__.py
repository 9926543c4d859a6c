"""Keys for outside agents, such as Claude Code on a laptop. Each acts under one person."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from vyre_kernel.contract import (
    SELF,
    AgentName,
    Args,
    Call,
    Conflict,
    Content,
    Fingerprint,
    Identity,
    Invalid,
    JsonObject,
    Kind,
    Module,
    Need,
    NotFound,
    Principal,
    Toolbox,
    ToolLists,
    filtered,
    iso_time,
    new_id,
    roles,
)

module = Module("keys", services={Identity, Toolbox, ToolLists})
module.allow([roles.MEMBER], [Kind.ADMIN], "keys", person=SELF)
# A member who becomes a guest or an auditor can still see and end the keys that they made.
module.allow(roles.RESTRICTED, [Kind.READ, Kind.WRITE], "keys", person=SELF)

ToolNames = Annotated[list[Annotated[str, Field(max_length=100)]], Field(max_length=1000)]


class Agent(Args):
    agent: AgentName
    """The agent's name, as approvals will show it."""


async def _own_keys(call: Call, args: Agent) -> Sequence[Need]:
    return [Need(call.tool.kind, "keys", {"person": call.chain.person})]


def _find(call: Call, name: str) -> Principal | None:
    """A named agent has no key, and tools given here would not be confined to its projects."""
    agents = call.use(Identity).live("agent", call.chain.person)
    if any(agent.details.get("named") and agent.name == name.lower() for agent in agents):
        raise Invalid(f"agent: @{name.lower()} is a named agent. See `vyre agents`.")
    return next((agent for agent in agents if agent.name == name), None)


def _existing(call: Call, name: str) -> Principal:
    if (agent := _find(call, name)) is None:
        raise NotFound("no such agent")
    return agent


class Choice(Agent):
    tools: ToolNames | None = None
    """The tools that it may call, in place of the default."""
    watch_only: bool = False
    """Whether it only reads. With no `tools`, it gets every tool that you can read with."""


class NewKey(Choice):
    sha256: Fingerprint
    """The hex SHA-256 of the key, which the client makes and keeps."""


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
    watch_only: bool
    created: str
    used: str | None


def _choose(call: Call, args: Choice) -> list[str]:
    """Only among the person's own tools, so that a hidden tool cannot be told from none."""
    lists, own = call.use(ToolLists), call.tools()
    if args.tools is None and args.watch_only:
        reads = (tool for tool in own if tool.kind is Kind.READ)
        return [tool.name for tool in reads if not (tool.for_people or tool.named_only)]
    if args.tools is None:
        return lists.default()
    known = {name for tool in own for name in (tool.name, tool.flat_name)}
    if unknown := set(args.tools) - known - set(lists.default()):
        raise Invalid(f"tools: there is no tool {min(unknown)}. See `vyre tools`.")
    chosen = lists.resolve(args.tools)
    if args.watch_only and (acting := [tool for tool in chosen if tool.kind is not Kind.READ]):
        raise Invalid(f"tools: {acting[0].name} does more than read, and the key is watch-only.")
    return [tool.name for tool in chosen]


def _is_default(args: Choice) -> bool:
    return args.tools is None and not args.watch_only


async def _prepare_add(call: Call, args: NewKey) -> Issue:
    known, tools, offer = _find(call, args.agent), _choose(call, args), _is_default(args)
    if known and offer:  # A new key for an agent never widens what it may do.
        tools, offer = call.use(ToolLists).of(known.id), known.details["offer_new_connections"]
    return Issue(
        title=f"Replace the key of {args.agent}" if known else f"Give {args.agent} a key",
        agent=args.agent,
        sha256=args.sha256,
        replaces_key=known is not None,
        tools=tools,
        offer_new_connections=offer,
    )


async def _equip(call: Call, agent: Principal, content: ToolList) -> KeyView:
    lists, offer = call.use(ToolLists), content.offer_new_connections
    details = {**agent.details, "offer_new_connections": offer}
    await call.use(Identity).save(call, agent._replace(details=details))
    await lists.replace(call, agent.id, lists.resolve(content.tools))
    return _view(call, agent._replace(details=details), content.tools)


def _view(call: Call, agent: Principal, tools: list[str]) -> KeyView:
    used, known = call.use(Identity).used.get(agent.id), call.use(Toolbox).by_name
    return {
        "agent": agent.name,
        "tools": tools,
        "offer_new_connections": agent.details["offer_new_connections"],
        "watch_only": all(known[tool].kind is Kind.READ for tool in tools),
        "created": iso_time(agent.created),
        "used": iso_time(used),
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


class Retooling(ToolList):
    gains: list[str]
    loses: list[str]


async def _prepare_update(call: Call, args: Choice) -> Retooling:
    had, tools = call.use(ToolLists).of(_existing(call, args.agent).id), _choose(call, args)
    return Retooling(
        title=f"Change what {args.agent} may do",
        agent=args.agent,
        tools=tools,
        gains=[tool for tool in tools if tool not in had],
        loses=[tool for tool in had if tool not in tools],
        offer_new_connections=_is_default(args),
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
    """List your agents and their tools. `agents.list` has the named ones."""
    mine = call.use(Identity).live("agent", call.chain.person)
    agents = sorted((one for one in mine if not one.details.get("named")), key=lambda a: a.name)
    return {"keys": [_view(call, agent, call.use(ToolLists).of(agent.id)) for agent in agents]}
