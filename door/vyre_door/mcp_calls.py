"""MCP's `tools/call`, in every protocol version."""

from msgspec import Raw

from vyre_door.door import Door
from vyre_kernel.chain import Chain
from vyre_kernel.errors import VyreError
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
    tool = door.space.tools.by_flat_name.get(name)
    known = tool.name if tool and tool.all_json else f"mcp:{name}"
    words = []
    try:
        reply = await door.call(chain, known, arguments, key=key)
    except VyreError as error:
        body, failed = to_json({"error": error.describe()}), True
    else:
        body, failed = reply.json, False
        if held := reply.held:
            body = b'{"held":%b}' % body
            advice = _HELD if held["state"] == "held" else _REPEATED
            words = [{"type": "text", "text": advice.format(**held)}]
    return {
        "content": [{"type": "text", "text": body.decode()}, *words],
        "structuredContent": Raw(body),
        "isError": failed,
    }
