"""What a model is shown of its tools: all of them or, with many, a core and a way to the rest."""

import math
import re

from vyre_kernel.chain import Chain
from vyre_kernel.errors import Invalid
from vyre_kernel.kinds import ALWAYS_ASK, Kind
from vyre_kernel.space import Space
from vyre_kernel.tools import Tool
from vyre_kernel.values import JsonObject

SEARCH, CALL = "tools_search", "tools_call"  # No connection may be named `tools`.
MOST_BEYOND_CORE = 40
_FOUND = 8
_QUERY_LENGTH = 500

_CALL: JsonObject = {
    "name": CALL,
    "description": f"Call a tool that {SEARCH} found. It is checked and held like any other.",
    "inputSchema": {
        "type": "object",
        "properties": {"name": {"type": "string"}, "arguments": {"type": "object"}},
        "required": ["name"],
    },
}


def _describe(tool: Tool) -> JsonObject:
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
        return list(map(_describe, tools))
    groups = ", ".join(sorted({tool.name.partition(".")[0] for tool in rest}))
    finder = {
        "name": SEARCH,
        "description": f"You have {len(rest)} more tools, for: {groups}. Find one by a few words,"
        f" then use it through {CALL}.",
        "inputSchema": {
            "type": "object",
            "properties": {"query": {"type": "string", "maxLength": _QUERY_LENGTH}},
            "required": ["query"],
        },
        "annotations": {"readOnlyHint": True},
    }
    return [*(_describe(tool) for tool in tools if tool.name in core), finder, _CALL]


def _words(text: str) -> set[str]:
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", text).casefold()
    return {word.removesuffix("s") for word in re.findall(r"[^\W_]+", spaced)}


def search(space: Space, chain: Chain, query: object) -> JsonObject:
    """A part of the chain's list. A rare word counts for more, and so does one in a name."""
    if not isinstance(query, str) or len(query) > _QUERY_LENGTH:
        raise Invalid(f"query: give a few words, in at most {_QUERY_LENGTH} characters")
    tools = _offered(space, chain)
    texts = [(_words(tool.name), _words(tool.description[:1000])) for tool in tools]
    scores = [0.0] * len(tools)
    for word in _words(query):
        hits = [3 * (word in name) + (word in about) for name, about in texts]
        rarity = math.log(1 + len(tools) / max(1, sum(map(bool, hits))))
        scores = [score + hit * rarity for score, hit in zip(scores, hits, strict=True)]
    ranked = sorted(zip(scores, tools, strict=True), key=lambda pair: -pair[0])
    found = [tool for score, tool in ranked if score]
    return {"tools": list(map(_describe, found[:_FOUND])), "more": len(found[_FOUND:])}
