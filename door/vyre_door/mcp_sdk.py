"""The parts of MCP that the SDK serves: the handshake, discovery, listing, and protocol errors."""

import asyncio
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from vyre_door.door import Door
from vyre_door.mcp_calls import call_tool
from vyre_door.mcp_listing import listing
from vyre_kernel import limits
from vyre_kernel.values import to_json

Context = ServerRequestContext[Any, Request]

_INSTRUCTIONS = (
    "Vyre is how you act outside: mail, payments and other services. Anything that sends, spends,"
    " changes or deletes is held until a person approves its exact content, so write it ready to"
    " go. A held request needs no repeating; gate_wait gives its outcome. You never see secrets:"
    " {{vault:name}} stands for one, and in anything that you write it stays plain text."
)


class SdkServer:
    def __init__(self, door: Door) -> None:
        self._door = door
        server: Server[Any] = Server(
            "vyre",
            version=version("vyre"),
            instructions=_INSTRUCTIONS,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            get_tool_input_schema=lambda name: None,
        )
        # The key identifies the caller, so there is no session. Host and Origin are checked.
        self._manager = StreamableHTTPSessionManager(
            server, json_response=True, stateless=True, max_request_body_size=limits.ARGUMENT_BYTES
        )
        self._ready = asyncio.Event()
        self._task = asyncio.create_task(self._run())

    @classmethod
    async def start(cls, door: Door) -> "SdkServer":
        server = cls(door)
        await server._ready.wait()
        return server

    async def serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._manager.handle_request(scope, receive, send)

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    async def _run(self) -> None:
        async with self._manager.run():
            self._ready.set()
            await asyncio.Future()

    async def _list_tools(self, context: Context, params: object) -> types.ListToolsResult:
        assert context.request
        tools = listing(self._door.space, context.request.scope["chain"])
        return types.ListToolsResult.model_validate({"tools": tools})

    async def _call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        assert context.request
        chain, key = context.request.scope["chain"], context.request.headers.get("idempotency-key")
        result = await call_tool(self._door, chain, params.name, params.arguments or {}, key)
        return types.CallToolResult.model_validate_json(to_json(result))
