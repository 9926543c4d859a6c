"""Events as a caller may see them."""

import re
from collections.abc import Callable, Iterable
from functools import cache

from typing_extensions import TypedDict

from vyre_kernel.contract import Call, Event, Identity, JsonObject, Log, Row, iso_time, limits
from vyre_modules.audit.filters import reads_all
from vyre_modules.audit.terms import FAILURES
from vyre_modules.audit.wording import sentence, who

LISTED_BYTES = 32 * limits.KIB
_NAME_LENGTH = 64
_OPAQUE = re.compile(r"[0-9a-f]{16}")


class EventView(TypedDict):
    seq: int
    time: str
    type: str
    says: str
    chain: list[dict[str, str]]
    resource: str
    decision: str
    tool: str | None
    hold: str | None
    data: JsonObject | None
    erased: bool
    large: bool  # Whether its data is left out for its size. `log.get` gives it.


async def views(call: Call, seqs: Iterable[int], most_bytes: int = LISTED_BYTES) -> list[EventView]:
    """Oldest first. The caller has chosen only events that the chain may see."""
    rows, whole = await call.use(Log).pick(seqs, most_bytes), reads_all(call)
    tools = cache(lambda: {tool.name for tool in call.tools()})
    return [_view(call, row, whole, tools) for row in rows]


def _view(call: Call, row: Row, whole: bool, tools: Callable[[], set[str]]) -> EventView:
    event, identity = Event.read(row["body"], row["data"]), call.use(Identity)
    resource, data, title, tool = event.resource, event.data, row["title"], row["tool"]
    large = data is None and row["size"] is not None
    unmet = event.type in FAILURES and not event.chain.by_module
    if foreign := unmet and tool and not whole and str(tool) not in tools():
        tool = _as_any_surface_names_it(str(tool))
    if foreign or (not whole and _shows_what_is_hidden(event)):
        resource, data, title, large = "", row["size"] and {"tool": tool}, None, False
    if data:
        data.pop("salt", None)
        if isinstance(content := data.get("content"), dict):
            content.pop("salt", None)
            title = title and content.get("title", title)  # As it was then.
    chain = identity.describe(event.chain.links)
    values = {
        "name": _name(identity, resource),
        **(data or {}),
        "who": who(chain),
        "resource": resource,
        "title": title,
        "tool": tool or "a tool",
    }
    return {
        "seq": event.seq,
        "time": iso_time(event.time),
        "type": event.type,
        "says": sentence(call.use(Log).wording, event.type, values),
        "chain": chain,
        "resource": resource,
        "decision": event.decision,
        "tool": tool and str(tool),
        "hold": resource.removeprefix("holds/") if title else None,
        "data": data,
        "erased": row["size"] is None,
        "large": large,
    }


def _shows_what_is_hidden(event: Event) -> bool:
    """A refusal's reason, and what a module did behind a call, are not the caller's to know."""
    behind = event.type.startswith("call.") and event.chain.by_module
    return behind or event.type == "call.denied"


def _as_any_surface_names_it(tool: str) -> str:
    """MCP's name for a tool is logged as the tool's own only if that exists."""
    return re.sub("[.-]", "_", tool.removeprefix("mcp:").lower())[:_NAME_LENGTH]


def _name(identity: Identity, resource: str) -> str | None:
    """What people call the resource, if that is more than an id."""
    last = resource.partition("/")[2].rpartition("/")[2]
    if known := identity.principals.get(last):
        return known.name
    return None if _OPAQUE.search(last) else last
