"""/mcp. A well-formed `tools/call` is answered here; all else goes to the SDK, which is slower."""

import asyncio
import importlib
from importlib.metadata import version
from typing import TYPE_CHECKING, Literal

import msgspec
from starlette.types import Message, Receive, Scope, Send

from vyre_door.callers import Headers
from vyre_door.door import Door
from vyre_door.mcp_calls import call_tool
from vyre_door.wire import read_body, send_json
from vyre_kernel import limits
from vyre_kernel.chain import Chain
from vyre_kernel.errors import Unauthenticated
from vyre_kernel.values import to_json

if TYPE_CHECKING:
    from vyre_door.mcp_sdk import SdkServer

_HANDSHAKE_VERSIONS = {None, b"2025-03-26", b"2025-06-18", b"2025-11-25"}
_MODERN_VERSION = "2026-07-28"
_NO_BATCHES = to_json(
    {"jsonrpc": "2.0", "id": None, "error": {"code": -32600, "message": "Batches are refused."}}
)


class _Unread(msgspec.Struct):
    """Any object. What it holds is passed over, and so takes no memory."""


class _Meta(msgspec.Struct):
    version: str = msgspec.field(default="", name="io.modelcontextprotocol/protocolVersion")
    capabilities: _Unread | None = msgspec.field(
        default=None, name="io.modelcontextprotocol/clientCapabilities"
    )


class _Params(msgspec.Struct):
    name: str
    arguments: msgspec.Raw = msgspec.Raw(b"{}")  # The door parses them, once.
    meta: _Meta | None = msgspec.field(default=None, name="_meta")


class _ToolCall(msgspec.Struct):
    jsonrpc: Literal["2.0"]
    id: int | str
    method: Literal["tools/call"]
    params: _Params


_decode = msgspec.json.Decoder(_ToolCall).decode


class McpRoute:
    def __init__(self, door: Door) -> None:
        self._door = door
        self._sdk: SdkServer | None = None
        self._loading = asyncio.Lock()
        server = {"name": "vyre", "version": version("vyre")}
        self._modern = {
            "resultType": "complete",
            "_meta": msgspec.Raw(to_json({"io.modelcontextprotocol/serverInfo": server})),
        }

    async def serve(self, chain: Chain, scope: Scope, receive: Receive, send: Send) -> None:
        headers: Headers = dict(scope["headers"])
        if not chain.delegated:
            raise Unauthenticated("MCP takes an agent's key. Make one with `vyre connect`.")
        body = await read_body(headers, receive, limits.BODY_BYTES)
        try:
            request = _decode(body) if scope["method"] == "POST" else None
        except (ValueError, RecursionError):
            request = None
        protocol = headers.get(b"mcp-protocol-version")
        modern = protocol not in _HANDSHAKE_VERSIONS
        if request is None or (modern and not _agrees(request.params, headers, scope)):
            await self._delegate(chain, body, scope, receive, send)
            return
        key = headers.get(b"idempotency-key")
        raw = bytes(request.params.arguments)
        result = await call_tool(
            self._door,
            chain,
            request.params.name,
            b"" if raw == b"null" else raw,
            None if key is None else key.decode("latin-1"),
        )
        if modern:
            result |= self._modern
        await send_json(send, 200, to_json({"jsonrpc": "2.0", "id": request.id, "result": result}))

    def challenge(self, headers: Headers) -> bytes:
        """The `WWW-Authenticate` of a 401, which tells a client where OAuth begins."""
        metadata = f"{self._door.space.about.url}/.well-known/oauth-protected-resource/mcp"
        error = ', error="invalid_token"' if b"authorization" in headers else ""
        return f'Bearer resource_metadata="{metadata}"{error}'.encode()

    async def close(self) -> None:
        if self._sdk:
            await self._sdk.close()

    async def _delegate(
        self, chain: Chain, body: bytes, scope: Scope, receive: Receive, send: Send
    ) -> None:
        if body.lstrip().startswith(b"["):
            await send_json(send, 400, _NO_BATCHES)
            return
        async with self._loading:
            if self._sdk is None:  # The import takes a second, and other calls should not wait.
                sdk = await asyncio.to_thread(importlib.import_module, "vyre_door.mcp_sdk")
                self._sdk = await sdk.SdkServer.start(self._door)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self._sdk.serve({**scope, "chain": chain}, replay, send)


def _agrees(params: _Params, headers: Headers, scope: Scope) -> bool:
    """Whether the headers of a call in the newest protocol say what its body says, once each."""
    return (
        params.meta is not None
        and params.meta.version == _MODERN_VERSION
        and params.meta.capabilities is not None
        and headers[b"mcp-protocol-version"] == _MODERN_VERSION.encode()
        and headers.get(b"mcp-method") == b"tools/call"
        and headers.get(b"mcp-name") == params.name.encode()
        and len(headers) == len(scope["headers"])
    )
