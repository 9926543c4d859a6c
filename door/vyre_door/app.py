"""The daemon's HTTP front: it checks each request's address and caller, and routes it."""

import re
import sqlite3
from urllib.parse import parse_qsl

import structlog
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from vyre_adapters.bodies import Bodies
from vyre_door import module_routes, openapi, wire
from vyre_door.callers import Callers, Headers
from vyre_door.door import Door
from vyre_door.mcp_route import McpRoute
from vyre_door.outside import Outside
from vyre_door.sign_in import SignInRoutes
from vyre_kernel import limits
from vyre_kernel.chain import Chain
from vyre_kernel.errors import Invalid, NotFound, Unavailable, VyreError
from vyre_kernel.values import to_json

_CALL, _UPLOAD, _AUTH = "/v1/call/", "/v1/upload/", "/v1/auth/"
_MCP = ("/mcp", "/mcp/")
_OPENAPI = "/v1/openapi.json"
_METRICS = "/metrics"  # Prometheus can only GET.
_SMALL_DIGITS = 4  # A body under 10,000 bytes takes less than its connection, and is not counted.
_OTHER_VERSION = re.compile(r"/v([02-9]|[1-9][0-9]{1,3})/")


def _is_api(method: str, path: str) -> bool:
    if method == "POST" and path.startswith((_CALL, _UPLOAD)):
        return True
    return path in _MCP or (method == "GET" and path in (_OPENAPI, _METRICS))


def _check_version(path: str) -> None:
    if other := _OTHER_VERSION.match(path):
        older = "the server" if int(other[1]) > 1 else "the client"
        raise Invalid(
            f"This client speaks version {other[1]} of Vyre's API, and the server version 1."
            f" Upgrade Vyre on {older}."
        )


class App:
    def __init__(self, door: Door, port: int) -> None:
        self._door = door
        self._callers = Callers(door.space, door.space.front.configured, port)
        self._outsiders: dict[str, Callers] = {}
        self._sign_in = SignInRoutes(door.space)
        self._mcp, self._bodies = McpRoute(door), Bodies()
        door.space.serve_mcp = self._mcp.serve
        door.space.front.serve_as = self._serve_as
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
            if _is_api(method, path):
                await self._api(callers.chain(headers, method), scope, headers, receive, send)
            elif method == "POST" and path.startswith(_AUTH):
                await self._sign_in.serve(callers, path.removeprefix(_AUTH), headers, receive, send)
            elif method == "GET" and path == "/v1/health":
                about = self._door.space.about
                await wire.send_json(send, 200, to_json({"space": about.space, "url": about.url}))
            else:
                _check_version(path)
                self._pages = self._pages or module_routes.with_pages(self._door)
                scope["chain"] = callers.signed_in(headers, method)
                await self._pages({**scope, "address": callers.url}, receive, send)
        except VyreError as error:
            challenge = self._mcp.challenge(headers) if path in _MCP else b"Bearer"
            await wire.send_error(send, error, challenge)
        except ClientDisconnect:
            pass  # Nobody is left to answer, and it is no fault of ours.
        except sqlite3.Error:
            structlog.get_logger().exception("the store failed")
            await wire.send_error(send, Unavailable("The database cannot be used at the moment."))

    async def _serve_as(self, chain: Chain, scope: Scope, receive: Receive, send: Send) -> None:
        """For a caller that a module has identified."""
        try:
            if not _is_api(scope["method"], scope["path"]):
                _check_version(scope["path"])
                raise NotFound("no such route")
            await self._api(chain, scope, dict(scope["headers"]), receive, send)
        except VyreError as error:
            await wire.send_error(send, error, b"Bearer")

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

    async def _api(
        self, chain: Chain, scope: Scope, headers: Headers, receive: Receive, send: Send
    ) -> None:
        path, scope["chain"], body = scope["path"], chain, None
        if len(headers.get(b"content-length", b"unstated")) > _SMALL_DIGITS:
            body = self._bodies.count(chain.asker, receive, streamed=path.startswith(_UPLOAD))
            receive = body.receive
        try:
            if path in _MCP:
                await self._mcp.serve(chain, scope, receive, send)
            elif path == _OPENAPI:
                space = self._door.space
                described = openapi.describe(space.tools_for(chain), space.about.url)
                await wire.send_json(send, 200, to_json(described))
            else:
                await self._call(chain, scope, headers, receive, send)
        finally:
            if body:
                body.release()

    async def _call(
        self, chain: Chain, scope: Scope, headers: Headers, receive: Receive, send: Send
    ) -> None:
        path, upload = scope["path"], None
        if path.startswith(_CALL):
            known = self._door.space.tools.by_name.get(tool := path[len(_CALL) :])
            needed = known.most_bytes if known else limits.ARGUMENT_BYTES
            body = await wire.read_body(headers, receive, limits.BODY_BYTES, needed)
        elif path == _METRICS:
            tool, body = "metrics.export", b""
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
