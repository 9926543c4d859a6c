"""MCP's `tools/call`, in every protocol version."""

from msgspec import Raw

from vyre_door import mcp_listing
from vyre_door.door import Door, read_arguments
from vyre_kernel import limits
from vyre_kernel.chain import Chain
from vyre_kernel.errors import Conflict, Invalid, VyreError
from vyre_kernel.space import Space
from vyre_kernel.values import JsonObject, to_json

_HELD = (
    "Nothing has happened yet: this waits for a person's approval at {url}\n"
    "Do not ask again, and do not try another way. Tell the person, and go on with other work."
    ' To learn the outcome, call gate_wait with {{"id": "{id}"}}.'
)
_REPEATED = "You have asked this before, and that request is now {state}. Do not ask again."


async def call_tool(
    door: Door, chain: Chain, name: str, arguments: bytes | JsonObject, key: str | None
) -> JsonObject:
    """A `CallToolResult`, whose structured content is already encoded."""
    try:
        if name == mcp_listing.CALL:
            name, arguments = _unwrap(_parsed(arguments))
        if name == mcp_listing.SEARCH:
            return await _search(door.space, chain, _parsed(arguments))
        tool = door.space.tools.by_flat_name.get(name)
        known = tool.name if tool and tool.all_json else f"mcp:{name}"
        reply = await door.call(chain, known, arguments, key=key)
    except VyreError as error:
        return {**_as_text(to_json({"error": error.describe()})), "isError": True}
    if held := reply.held:
        advice = _HELD if held["state"] == "held" else _REPEATED
        answer = _as_text(b'{"held":%b}' % reply.json)
        answer["content"].append({"type": "text", "text": advice.format(**held)})
        return answer
    if tool and tool.blocks and reply.result and (blocks := reply.result["content"]):
        shown = {**reply.result, "content": list(map(_without_bytes, blocks))}
        return {"content": blocks, "structuredContent": shown, "isError": False}
    return _as_text(reply.json)


async def _search(space: Space, chain: Chain, arguments: JsonObject) -> JsonObject:
    """It gives a part of `tools/list`, so it takes no place on the chain's own list."""
    reply = await space.gateways["system"].call(chain, "system.search_tools", arguments)
    if reply.result is None:
        raise Conflict("A rule holds this search for approval.")
    found = (space.tools.by_name.get(name) for name in reply.result["tools"])
    described = [mcp_listing.describe(tool) for tool in found if tool]
    return _as_text(to_json({**reply.result, "tools": described}))


def _as_text(body: bytes) -> JsonObject:
    content = [{"type": "text", "text": body.decode()}]
    return {"content": content, "structuredContent": Raw(body), "isError": False}


def _without_bytes(block: JsonObject) -> JsonObject:
    """Some clients hand structured content to the model as text, where an image is a flood."""
    if "resource" in block:
        return {**block, "resource": _without_bytes(block["resource"])}
    return {name: value for name, value in block.items() if name not in ("data", "blob")}


def _parsed(arguments: bytes | JsonObject) -> JsonObject:
    return read_arguments(arguments, "It", limits.ARGUMENT_BYTES)


def _unwrap(given: JsonObject) -> tuple[str, JsonObject]:
    name, arguments = given.get("name"), given.get("arguments") or {}
    if not isinstance(name, str) or not isinstance(arguments, dict):
        raise Invalid("Give the tool's name as text, and its arguments as a JSON object.")
    return name, arguments
