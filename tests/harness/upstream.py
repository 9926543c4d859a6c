"""MCP servers for the hub to reach: a scripted one over HTTP, and the npm packages."""

import os
import secrets
from pathlib import Path

import pytest

from tests.harness.service import Service

NODE_MODULES = Path(__file__).parents[2] / ".tools/node/node_modules"
TEXT_INPUT = {"type": "object", "properties": {"text": {"type": "string"}}}


def node_package(path):
    """A file that `make test` has installed."""
    if not (NODE_MODULES / path).exists():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("run `make test` first")
    return (NODE_MODULES / path).resolve()


def said(text, **more):
    return {"result": {"content": [{"type": "text", "text": text}], **more}}


class Upstream(Service):
    """It has sessions and the handshake. `reply(params)` gives a JSON-RPC body or a raw answer."""

    def __init__(self):
        super().__init__()
        self.url += "/mcp"
        self.answer, self.calls, self.sessions = self.serve, [], set()
        self.reply = lambda params: said(params["arguments"].get("text", ""))
        self.tools = {
            name: {"name": name, "description": f"{name} a page.", "inputSchema": TEXT_INPUT}
            for name in ("search", "post", "hidden")
        }

    def serve(self, request):
        message = request.json
        head, method = {"jsonrpc": "2.0", "id": message.get("id")}, message["method"]
        if method == "initialize":
            self.sessions.add(session := secrets.token_hex())
            result = {"protocolVersion": "2025-03-26", "capabilities": {"tools": {}}}
            return 200, {**head, "result": result}, {"Mcp-Session-Id": session}
        if request.headers["Mcp-Session-Id"] not in self.sessions:
            return 404 if "Mcp-Session-Id" in request.headers else 400, b"no such session"
        if method == "tools/list":
            start, tools = int(message["params"].get("cursor", 0)), list(self.tools.values())
            more = {"nextCursor": str(start + 50)} if tools[start + 50 :] else {}
            return 200, {**head, "result": {"tools": tools[start : start + 50], **more}}
        if method != "tools/call":
            return 202, b""
        self.calls.append(message["params"])
        reply = self.reply(message["params"])
        return (200, {**head, **reply}) if isinstance(reply, dict) else reply

    def connection(self, **more):
        operations = {"search": {"kind": "read"}, "post": {"kind": "send"}}
        return {"name": "wiki", "type": "mcp", "url": self.url, "operations": operations, **more}


@pytest.fixture
def upstream():
    with Upstream() as running:
        yield running


def sdk_server():
    """The official SDK's server, as it comes: sessions, and replies as event streams."""
    from typing import Annotated

    from mcp.server.mcpserver import MCPServer
    from pydantic import Field

    server = MCPServer("wiki", log_level="ERROR")

    @server.tool()
    def search(text: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Text"})]) -> str:
        return f"found {text}"

    return server.streamable_http_app()
