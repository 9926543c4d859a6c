"""The Space as a whole: its status, its tools, and the caller's own account."""

from functools import cache, partial
from importlib.metadata import version
from typing import Annotated, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from vyre_kernel.contract import (
    About,
    Access,
    Args,
    Call,
    Conflict,
    Content,
    Identity,
    JsonObject,
    Kind,
    Module,
    Passkeys,
    filtered,
    roles,
)
from vyre_modules.system.ranking import ranked

_FOUND = 8
_version = cache(partial(version, "vyre"))

module = Module("system", services={About, Access, Identity, Passkeys})
module.allow(roles.RESTRICTED, [Kind.READ], "system")
module.allow(roles.RESTRICTED, [Kind.WRITE], "system/sign-in")
module.allow([roles.MEMBER], [Kind.WRITE], "space/pause")


class Text(Args):
    text: Annotated[str, Field(max_length=100_000)]


class Echo(TypedDict):
    text: str


@module.tool(kind=Kind.READ, resource="system", default=True)
async def echo(call: Call, args: Text) -> Echo:
    """Give the text back. Use it to check that a key works."""
    return {"text": args.text}


class Status(TypedDict):
    version: str
    space: str
    url: str
    addresses: list[str]
    paused: bool
    recovered: bool  # The pause began with `vyre recover`, so only an owner ends it.
    person: str
    name: str
    role: str
    passkeys: list[JsonObject]


@module.tool(kind=Kind.READ, resource="system", person_only=True)
async def status(call: Call, args: Args) -> Status:
    """Describe this Space, and you in it."""
    about, person = call.use(About), call.chain.person
    return {
        "version": _version(),
        "space": about.space,
        "url": about.url,
        "addresses": about.front.addresses,
        "paused": call.use(Access).policy.paused,
        "recovered": call.use(Access).recovered,
        "person": person,
        "name": call.use(Identity).principals[person].name,
        "role": call.use(Identity).principals[person].roles[0].removeprefix("role:"),
        "passkeys": await call.use(Passkeys).of(call, person),
    }


class ToolView(TypedDict):
    name: str
    kind: str
    description: str
    person_only: bool
    default: bool
    input: NotRequired[JsonObject]


class Tools(TypedDict):
    tools: list[ToolView]


class Detail(Args):
    inputs: bool = True
    """Whether to give the JSON Schema of each tool's arguments."""


@module.tool(kind=Kind.READ, resource="system", needs=filtered)
async def tools(call: Call, args: Detail) -> Tools:
    """List the tools that you may call."""
    views = []
    for tool in call.tools():
        view: ToolView = {
            "name": tool.name,
            "kind": tool.kind.value,
            "description": tool.description,
            "person_only": tool.for_people,
            "default": tool.default,
        }
        if args.inputs:
            view["input"] = tool.input_schema
        views.append(view)
    return {"tools": views}


class Query(Args):
    query: Annotated[str, Field(max_length=500)]


@module.tool(kind=Kind.READ, resource="system", needs=filtered, internal=True)
async def search_tools(call: Call, args: Query) -> JsonObject:
    """Name those of the caller's tools that fit a few words best. Over MCP it is tools_search."""
    found = ranked([tool for tool in call.tools() if tool.all_json], args.query)
    return {"tools": [tool.name for tool in found[:_FOUND]], "more": len(found[_FOUND:])}


@module.tool(kind=Kind.WRITE, resource="system/sign-in", person_only=True)
async def sign_out(call: Call, args: Args) -> JsonObject:
    """End this browser's sign-in."""
    identity, device = call.use(Identity), call.chain.last("device")
    if device is None or identity.principals[device].details["type"] != "sign-in":
        raise Conflict("Only a browser's sign-in can be ended this way.")
    await identity.revoke(call, device)
    return {}


@module.tool(kind=Kind.WRITE, resource="space/pause", person_only=True)
async def pause(call: Call, args: Args) -> JsonObject:
    """Stop every agent and Flow at once, until an owner or admin signs `system.resume`."""
    await call.use(Access).set_paused(call, True)
    return {}


_AFTER_LOST_HISTORY = (
    "Part of the history was lost. Every key, link, site, passkey and person that was removed in it"
    " is back: remove them again first. Once you sign, all of these people can sign in. Agents and"
    " Flows may ask again for what was already sent."
)


def _check_resumer(call: Call) -> None:
    """A rollback may have brought back an admin who had been removed."""
    held = call.use(Identity).principals[call.chain.person].roles
    if call.use(Access).recovered and roles.OWNER not in held:
        raise Conflict("After `vyre recover`, only an owner can let agents work again.")


class Resumption(Content):
    agents: list[str]
    people: list[str] | None = None
    caution: str | None = None


async def _prepare_resume(call: Call, args: Args) -> Resumption:
    _check_resumer(call)
    if not call.use(Access).policy.paused:
        raise Conflict("Nothing is paused.")
    live, recovered = call.use(Identity).live, call.use(Access).recovered
    people = (f"{one.name} ({one.roles[0].removeprefix('role:')})" for one in live("person"))
    return Resumption(
        title="Let people sign in, and agents work again" if recovered else "Let agents work again",
        agents=sorted(agent.name for agent in live("agent")),
        people=sorted(people) if recovered else None,
        caution=_AFTER_LOST_HISTORY if recovered else None,
    )


@module.tool(kind=Kind.ADMIN, resource="space", prepare=_prepare_resume)
async def resume(call: Call, content: Resumption) -> JsonObject:
    """Let agents work again after a pause. Revoke first any key that should not come back."""
    _check_resumer(call)
    await call.use(Access).set_paused(call, False)
    return {}
