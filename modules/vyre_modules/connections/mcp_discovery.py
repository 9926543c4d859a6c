"""Lists a server's tools for a person, with a proposed name and kind for each new one."""

import re

from vyre_kernel.contract import Call, JsonObject, Kind
from vyre_modules.connections.manifest import module
from vyre_modules.connections.mcp_links import Links, Offered
from vyre_modules.connections.mcp_pins import changed_tools
from vyre_modules.connections.mcp_servers import managing, server_named
from vyre_modules.connections.settings import TOOL_NAME_LENGTH, Named

_VERBS = {
    "delete": {"delete", "remove", "destroy", "drop", "erase", "purge"},
    "spend": {"pay", "payment", "refund", "charge", "purchase", "buy", "transfer"},
    "send": {"send", "post", "reply", "publish", "invite"},
}


def _proposed_kind(tool: str, hints: JsonObject) -> str:
    """Only a proposal: a server's word never decides what runs unasked."""
    words = set(re.findall("[a-z]+", re.sub("(?=[A-Z][a-z])", " ", tool).lower()))
    if hints.get("readOnlyHint") is True and words.isdisjoint({*_VERBS["delete"], "send", "pay"}):
        return "read"
    return next((kind for kind, verbs in _VERBS.items() if words & verbs), "change")


def _proposed_name(tool: str, room: int, taken: set[str]) -> str:
    plain = re.sub("[^A-Za-z0-9_]", "_", tool)
    plain = (plain if plain[:1].isalpha() else f"tool_{plain}")[:room]
    name, number = plain, 1
    while name.lower() in taken:
        number += 1
        suffix = f"_{number}"
        name = plain[: room - len(suffix)] + suffix
    taken.add(name.lower())
    return name


class Discovery(Named):
    ask: bool = True
    """False contacts nobody, and gives what the server last said, or null."""


@module.tool(kind=Kind.READ, resource="connections", needs=managing, person_only=True)
async def discover(call: Call, args: Discovery) -> JsonObject:
    """List an MCP server's tools, each with a proposed kind and as `connections.add` takes it."""
    link = call.use(Links).of(call, server_named(call, args.name)[0])
    if args.ask:
        await link.ready(call, afresh=True, only_look=True)
    elif not link.has_listed:
        return {"protocol": None, "tools": None}
    settings = server_named(call, args.name)[1]
    differing = changed_tools(settings, link)
    declared = {settings.tool_of(name): name for name in settings.operations}
    taken = {name.lower().replace("-", "_") for name in settings.operations}
    found, room = [], TOOL_NAME_LENGTH - len(f"{args.name}.")
    for tool in sorted({*link.offered, *declared}):
        said, hints = link.offered.get(tool, Offered("the server does not offer it", {}))
        if name := declared.get(tool):
            state = "changed" if name in differing else "on"
            operation = settings.operations[name].model_dump(exclude_none=True)
        else:
            name, state = _proposed_name(tool, room, taken), "off"
            operation = {"kind": _proposed_kind(tool, hints), "tool": tool}
            if not isinstance(said, str):
                operation["pinned"] = said.model_dump()
        problem = said if isinstance(said, str) else None
        found.append({"name": name, "state": state, "problem": problem, "operation": operation})
    return {"protocol": link.client.protocol, "tools": found}
