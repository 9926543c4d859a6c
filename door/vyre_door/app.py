"""The daemon's HTTP front: it checks each request's address and caller, and routes it."""

import sqlite3

import structlog
from starlette.types import ASGIApp, Receive, Scope, Send

from vyre_door import openapi, registry, wire
from vyre_door.callers import Callers, Headers
from vyre_door.door import Door
from vyre_door.mcp_route import McpRoute
from vyre_door.sign_in import SignInRoutes
from vyre_kernel import limits
from vyre_kernel.errors import NotFound, Unavailable, VyreError
from vyre_kernel.values import to_json

_CALL, _AUTH = "/v1/call/", "/v1/auth/"


class App:
    def __init__(self, door: Door, port: int) -> None:
        self._door = door
        self._callers = Callers(door.space, port)
        self._sign_in = SignInRoutes(door.space, self._callers)
        self._mcp = McpRoute(door)
        self._pages: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers: Headers = dict(scope["headers"])
        path, method, callers = scope["path"], scope["method"], self._callers
        try:
            callers.check_address(headers)
            if method == "POST" and path.startswith(_CALL):
                await self._call(path.removeprefix(_CALL), headers, receive, send)
            elif path in ("/mcp", "/mcp/"):
                await self._mcp.serve(callers.chain(headers, method), headers, scope, receive, send)
            elif method == "POST" and path.startswith(_AUTH):
                await self._sign_in.serve(path.removeprefix(_AUTH), headers, receive, send)
            elif method == "GET" and path == "/v1/health":
                about = self._door.space.about
                await wire.send_json(send, 200, to_json({"space": about.space, "url": about.url}))
            elif method == "GET" and path == "/v1/openapi.json":
                space = self._door.space
                tools = space.tools_for(callers.chain(headers, method))
                await wire.send_json(send, 200, to_json(openapi.describe(tools, space.about.url)))
            elif path.startswith(("/v1/", "/.well-known/")):
                raise NotFound("no such route")
            else:
                self._pages = self._pages or registry.web_app_factory()(self._door)
                chain = callers.signed_in(headers, method)
                await self._pages({**scope, "chain": chain}, receive, send)
        except VyreError as error:
            await wire.send_error(send, error)
        except sqlite3.Error:
            structlog.get_logger().exception("the store failed")
            await wire.send_error(send, Unavailable("The database cannot be used at the moment."))

    async def close(self) -> None:
        self._callers.report_refusals()
        await self._mcp.close()

    async def _call(self, tool: str, headers: Headers, receive: Receive, send: Send) -> None:
        chain = self._callers.chain(headers, "POST")
        body = await wire.read_body(headers, receive, limits.BODY_BYTES)
        key = headers.get(b"idempotency-key")
        reply = await self._door.call(
            chain, tool, body, key=None if key is None else key.decode("latin-1")
        )
        if reply.json:
            status, name = (202, b"held") if reply.held else (200, b"result")
            body = b'{"%b":%b,"decision":"%b"}' % (name, reply.json, reply.decision.encode())
            await wire.send_json(send, status, body)
        elif reply.stream:
            await wire.send_events(send, receive, reply.stream)
        elif reply.download:
            await wire.send_download(send, receive, reply.download)
