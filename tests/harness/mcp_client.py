"""The official MCP client, called synchronously.

It runs on a thread of its own, so it also works while Playwright's loop holds the test's thread.
"""

from contextlib import ExitStack, asynccontextmanager

import httpx2
from anyio.from_thread import start_blocking_portal

PROTOCOLS = ("2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28")


class McpClient:
    """`with McpClient(daemon.url, agent.key) as mcp`, or `McpClient(stdio=argv, env=...)`."""

    def __init__(self, url=None, key=None, *, protocol=PROTOCOLS[-1], stdio=None, env=None):
        self._url, self._key, self._wanted = url, key, protocol
        self._stdio, self._env = stdio, env

    def tools(self):
        """The SDK's `Tool` objects, by name."""
        return {tool.name: tool for tool in self._portal.call(self._session.list_tools).tools}

    def call_tool(self, name, /, **arguments):
        """The SDK's `CallToolResult`."""
        return self._portal.call(self._session.call_tool, name, arguments)

    def call(self, name, /, **arguments):
        """The structured content of a call that must be allowed or held."""
        result = self.call_tool(name, **arguments)
        assert not result.is_error, result.content
        return result.structured_content

    def error(self, name, /, **arguments):
        """`{code, message}` of a call that must fail."""
        result = self.call_tool(name, **arguments)
        assert result.is_error, result.content
        return result.structured_content["error"]

    def __enter__(self):
        with ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal())
            connection = self._portal.wrap_async_context_manager(self._connect())
            self._session = stack.enter_context(connection)
            self.protocol = self._session.protocol_version
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error):
        self._stack.close()

    @asynccontextmanager
    async def _transport(self):
        from mcp.client.stdio import StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        if self._stdio:
            command, *args = map(str, self._stdio)
            server = StdioServerParameters(command=command, args=args, env=self._env)
            async with stdio_client(server) as streams:
                yield streams
            return
        headers = {"Authorization": f"Bearer {self._key}"}
        async with (
            httpx2.AsyncClient(headers=headers, timeout=90, trust_env=False) as http,
            streamable_http_client(f"{self._url}/mcp", http_client=http) as streams,
        ):
            yield streams

    @asynccontextmanager
    async def _connect(self):
        from mcp import ClientSession, types

        async with self._transport() as streams, ClientSession(*streams) as session:
            if self._wanted == PROTOCOLS[-1]:
                await session.discover()
            else:  # `initialize()` would offer only the newest version that has a handshake.
                offer = types.InitializeRequestParams(
                    protocol_version=self._wanted,
                    capabilities=types.ClientCapabilities(),
                    client_info=types.Implementation(name="tests", version="1"),
                )
                request = types.InitializeRequest(params=offer)
                session.adopt(await session.send_request(request, types.InitializeResult))
                await session.send_notification(types.InitializedNotification())
            yield session
