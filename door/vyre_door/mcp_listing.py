"""What a model is shown of its tools: all of them or, with many, a core and a way to the rest."""

from vyre_kernel.chain import Chain
from vyre_kernel.kinds import ALWAYS_ASK, Kind
from vyre_kernel.space import Space
from vyre_kernel.tools import Tool
from vyre_kernel.values import JsonObject

SEARCH, CALL = "tools_search", "tools_call"  # No connection may be named `tools`.
MOST_BEYOND_CORE = 40

_CALL: JsonObject = {
    "name": CALL,
    "description": f"Call a tool that {SEARCH} found. It is checked and held like any other.",
    "inputSchema": {
        "type": "object",
        "properties": {"name": {"type": "string"}, "arguments": {"type": "object"}},
        "required": ["name"],
    },
}


def describe(tool: Tool) -> JsonObject:
    held = "\n\nHeld until a person approves it." if tool.kind in ALWAYS_ASK else ""
    return {
        "name": tool.flat_name,
        "description": tool.description + held,
        "inputSchema": tool.input_schema,
        "annotations": {"readOnlyHint": tool.kind is Kind.READ},
    }


def _offered(space: Space, chain: Chain) -> list[Tool]:
    return [tool for tool in space.tools_for(chain) if tool.all_json]


def listing(space: Space, chain: Chain) -> list[JsonObject]:
    """The core is those of Vyre's own tools that an agent has by default."""
    tools = _offered(space, chain)
    core = {tool.name for module in space.modules.values() for tool in module.tools if tool.default}
    rest = [tool for tool in tools if tool.name not in core]
    if len(rest) <= MOST_BEYOND_CORE:
        return list(map(describe, tools))
    groups = ", ".join(sorted({tool.name.partition(".")[0] for tool in rest}))
    finder = {
        "name": SEARCH,
        "description": f"You have {len(rest)} more tools, for: {groups}. Find one by a few words,"
        f" then use it through {CALL}.",
        "inputSchema": {
            "type": "object",
            "properties": {"query": {"type": "string"}},
            "required": ["query"],
        },
        "annotations": {"readOnlyHint": True},
    }
    return [*(describe(tool) for tool in tools if tool.name in core), finder, _CALL]
