"""Vyre as the client of an MCP server, in the protocols with a handshake and the one without.

The SDK's client is not used: each request here needs a permit, and none may be sent twice.
"""

import base64
import itertools
import re
from collections.abc import Awaitable, Callable, Iterator
from importlib.metadata import version
from typing import Protocol

from vyre_kernel.contract import JsonObject, Permit, Refused, Upstream

MODERN = "2026-07-28"
WITH_HANDSHAKE = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
LIST_CHANGED = "notifications/tools/list_changed"
MOST_TOOLS, MOST_PAGES = 1000, 50

# With these, a server says that it did not take the request up at all.
_NOT_BEGUN = (-32700, -32600, -32601, -32602, -32020, -32021, -32022)

Permits = Callable[[], Awaitable[Permit]]


class Declined(Refused):
    """The server read the request and said no."""


class Failed(Upstream):
    """The server answered, but with a fault or past a limit. Asking again would not help."""


class Unauthorized(Refused):
    """The server refused the login."""


class Wire(Protocol):
    greets_first: bool  # Whether to try the handshake before the protocol that has none.
    stale: bool  # Set when the server's tools may have changed.

    async def send(
        self, permit: Permit, message: JsonObject, headers: dict[str, str]
    ) -> JsonObject:
        """The reply to a request, or nothing for a notification."""

    async def close(self) -> None: ...


class McpClient:
    def __init__(self, wire: Wire) -> None:
        self.wire = wire
        self.protocol: str | None = None
        self._ids = itertools.count(1)
        self._me = {"name": "vyre", "version": version("vyre")}
        self._meta = {
            "io.modelcontextprotocol/protocolVersion": MODERN,
            "io.modelcontextprotocol/clientCapabilities": {},
            "io.modelcontextprotocol/clientInfo": self._me,
        }

    async def tools(self, permits: Permits) -> list[JsonObject]:
        """Connects first if there is no session, or if the server has forgotten it."""
        self.wire.stale = False
        if self.protocol:
            try:
                return await self._list(permits)
            except (Unauthorized, Failed):
                raise
            except Upstream:
                pass
        await self._connect(permits)
        return await self._list(permits)

    async def call(
        self, permit: Permit, name: str, arguments: JsonObject, schema: JsonObject
    ) -> JsonObject:
        headers = {}
        if self.protocol == MODERN:
            headers = {"Mcp-Name": _header(name), **dict(_mirrored(schema, arguments))}
        params = {"name": name, "arguments": arguments}
        result = await self._ask(permit, self.protocol, "tools/call", params, headers)
        if result.get("resultType", "complete") != "complete":
            raise Failed("The server asks for more input, which Vyre does not give.")
        return result

    async def _connect(self, permits: Permits) -> None:
        first, second = self._discover, self._greet
        if self.wire.greets_first:
            first, second = second, first
        try:
            self.protocol = await first(permits)
        except (Declined, Failed):
            self.protocol = await second(permits)

    async def _discover(self, permits: Permits) -> str:
        result = await self._ask(await permits(), MODERN, "server/discover", {}, {})
        spoken = result.get("supportedVersions")
        if not isinstance(spoken, list) or MODERN not in spoken:
            raise Declined("The server speaks no version of MCP that Vyre does.")
        return MODERN

    async def _greet(self, permits: Permits) -> str:
        offer = {"protocolVersion": WITH_HANDSHAKE[-1], "capabilities": {}, "clientInfo": self._me}
        result = await self._ask(await permits(), None, "initialize", offer, {})
        if (chosen := str(result.get("protocolVersion"))) not in WITH_HANDSHAKE:
            raise Declined("The server speaks no version of MCP that Vyre does.")
        ready = {"jsonrpc": "2.0", "method": "notifications/initialized"}
        await self.wire.send(await permits(), ready, {"MCP-Protocol-Version": chosen})
        return chosen

    async def _list(self, permits: Permits) -> list[JsonObject]:
        tools: list[JsonObject] = []
        place: JsonObject = {}
        for _ in range(MOST_PAGES):
            page = await self._ask(await permits(), self.protocol, "tools/list", place, {})
            if not isinstance(listed := page.get("tools"), list):
                raise Failed("The server's reply is not a list of tools.")
            tools += [tool for tool in listed if isinstance(tool, dict)]
            if len(tools) > MOST_TOOLS:
                break
            if not page.get("nextCursor"):
                return tools
            place = {"cursor": page["nextCursor"]}
        raise Failed(f"The server lists more than {MOST_TOOLS:,} tools or {MOST_PAGES} pages.")

    async def _ask(
        self,
        permit: Permit,
        protocol: str | None,
        method: str,
        params: JsonObject,
        headers: dict[str, str],
    ) -> JsonObject:
        if protocol:
            headers["MCP-Protocol-Version"] = protocol
        if protocol == MODERN:
            headers["Mcp-Method"], params = method, {**params, "_meta": self._meta}
        request = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
        reply = permit.scrubber.value(await self.wire.send(permit, request, headers))
        if isinstance(result := reply.get("result"), dict):
            return result
        if not isinstance(error := reply.get("error"), dict):
            raise Failed("The server's reply is neither a result nor an error.")
        failure = Declined if error.get("code") in _NOT_BEGUN else Failed
        raise failure(f"The server answered with an error: {error.get('message')!s:.500}")


def _mirrored(schema: object, value: object) -> Iterator[tuple[str, str]]:
    """The arguments that a schema asks to have repeated in headers."""
    if not isinstance(schema, dict):
        return
    name, properties = schema.get("x-mcp-header"), schema.get("properties")
    if isinstance(value, dict) and isinstance(properties, dict):
        for key, inner in value.items():
            yield from _mirrored(properties.get(key), inner)
    elif isinstance(name, str) and isinstance(value, str | int) and re.fullmatch(r"[\w-]+", name):
        text = str(value).lower() if isinstance(value, bool) else str(value)
        yield f"Mcp-Param-{name}", _header(text)


def _header(text: str) -> str:
    plain = text.isascii() and text.isprintable() and text == text.strip()
    if plain and not text.startswith("=?base64?"):
        return text
    return f"=?base64?{base64.b64encode(text.encode()).decode()}?="
