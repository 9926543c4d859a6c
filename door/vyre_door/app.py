"""The daemon's HTTP front: it checks each request's address and caller, and routes it."""

import sqlite3
from urllib.parse import parse_qsl

import structlog
from starlette.types import ASGIApp, Receive, Scope, Send

from vyre_door import module_routes, openapi, wire
from vyre_door.callers import Callers, Headers
from vyre_door.door import Door
from vyre_door.mcp_route import McpRoute
from vyre_door.outside import Outside
from vyre_door.sign_in import SignInRoutes
from vyre_kernel import limits
from vyre_kernel.errors import Unavailable, VyreError
from vyre_kernel.values import to_json

_CALL, _UPLOAD, _AUTH = "/v1/call/", "/v1/upload/", "/v1/auth/"
_MCP = ("/mcp", "/mcp/")


class App:
    def __init__(self, door: Door, port: int) -> None:
        self._door = door
        self._callers = Callers(door.space, door.space.front.configured, port)
        self._outsiders: dict[str, Callers] = {}
        self._sign_in = SignInRoutes(door.space)
        self._mcp = McpRoute(door)
        door.space.serve_mcp = self._mcp.serve
        self._pages: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers: Headers = dict(scope["headers"])
        path, method, callers = scope["path"], scope["method"], self._callers
        try:
            if outside := scope["state"].get("outside"):
                callers = self._outside(outside)
                callers.check_outsider(headers)
                host = callers.host if outside.site else None
            else:
                host = callers.foreign_host(headers)
            if host is not None:
                await self._site(host)(scope, receive, send)
                return
            callers.check_origin(headers)
            if method == "POST" and path.startswith((_CALL, _UPLOAD)):
                await self._call(callers, scope, headers, receive, send)
            elif path in _MCP:
                await self._mcp.serve(callers.chain(headers, method), scope, receive, send)
            elif method == "POST" and path.startswith(_AUTH):
                await self._sign_in.serve(callers, path.removeprefix(_AUTH), headers, receive, send)
            elif method == "GET" and path == "/v1/health":
                about = self._door.space.about
                await wire.send_json(send, 200, to_json({"space": about.space, "url": about.url}))
            elif method == "GET" and path == "/v1/openapi.json":
                space = self._door.space
                tools = space.tools_for(callers.chain(headers, method))
                await wire.send_json(send, 200, to_json(openapi.describe(tools, space.about.url)))
            else:
                self._pages = self._pages or module_routes.with_pages(self._door)
                chain = callers.signed_in(headers, method)
                await self._pages({**scope, "chain": chain, "address": callers.url}, receive, send)
        except VyreError as error:
            challenge = self._mcp.challenge(headers) if path in _MCP else b"Bearer"
            await wire.send_error(send, error, challenge)
        except sqlite3.Error:
            structlog.get_logger().exception("the store failed")
            await wire.send_error(send, Unavailable("The database cannot be used at the moment."))

    async def close(self) -> None:
        for callers in (self._callers, *self._outsiders.values()):
            callers.report_refusals()
        await self._mcp.close()

    def _outside(self, outside: Outside) -> Callers:
        if outside.url not in self._outsiders:
            self._outsiders[outside.url] = Callers(self._door.space, outside.url)
        return self._outsiders[outside.url]

    def _site(self, host: str) -> ASGIApp:
        space = self._door.space
        for name, module in space.modules.items():
            for find in module.sites:
                if site := find(space.gateways[name], host):
                    return site
        raise self._callers.refuse("Vyre is not served under this host name. See `vyre up --url`.")

    async def _call(
        self, callers: Callers, scope: Scope, headers: Headers, receive: Receive, send: Send
    ) -> None:
        chain, path, upload = callers.chain(headers, "POST"), scope["path"], None
        if path.startswith(_CALL):
            tool, body = (
                path[len(_CALL) :],
                await wire.read_body(headers, receive, limits.BODY_BYTES),
            )
        else:
            query = dict(parse_qsl(scope["query_string"].decode("latin-1")))
            tool, body = path[len(_UPLOAD) :], query.get("args", "").encode()
            upload = wire.stream_body(receive)
        key = headers.get(b"idempotency-key")
        reply = await self._door.call(
            chain, tool, body, key=None if key is None else key.decode("latin-1"), body=upload
        )
        if reply.json:
            status, name = (202, b"held") if reply.held else (200, b"result")
            body = b'{"%b":%b,"decision":"%b"}' % (name, reply.json, reply.decision.encode())
            await wire.send_json(send, status, body)
        elif reply.stream:
            await wire.send_events(send, receive, reply.stream)
        elif reply.download:
            await wire.send_download(send, receive, reply.download)
