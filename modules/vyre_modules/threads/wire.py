"""What a sandbox reaches through its socket: Vyre's tools, its model, and the web proxy."""

import asyncio
import re
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import cast

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from vyre_adapters.bodies import Bodies
from vyre_adapters.models.prompts import ROUTES
from vyre_adapters.web_proxy import WebProxy, authority
from vyre_kernel.contract import (
    About,
    Chain,
    Gateway,
    Invalid,
    JsonObject,
    NotFound,
    Reply,
    VyreError,
    from_json,
)

_MODEL = "/model/v1/"
_PROMPT_HEADERS = ("anthropic-version", "anthropic-beta")
_TOOL_CALL = re.compile(rb'"tool_use"|"tool_calls"|_call"')  # Each chunk is whole events.
_NO_ACCOUNT = "This chat's model account is gone, or is not yours to use. Choose another."


@dataclass
class Wire:
    """The socket is the credential. Whatever comes through it acts as `chain`."""

    gateway: Gateway
    thread: str
    workspace: str
    chain: Chain
    api: str = ""  # The model API that its provider speaks.
    account: str = ""
    budget: int | None = None
    before_tools: Callable[[], Awaitable[None]] | None = None  # A tool call waits for this.

    def __post_init__(self) -> None:
        self.cleared = asyncio.Event()  # While it is not set, every request waits.
        self.cleared.set()
        self._bodies, self._cut = Bodies(), False

    def cut(self) -> None:
        """Its provider is gone, so what still waits is refused."""
        self._cut = True
        self.cleared.set()

    async def _admit(self) -> None:
        await self.cleared.wait()
        if self._cut:
            raise NotFound("the session has ended")

    def web_proxy(self) -> WebProxy:
        async def relay(request: JsonObject) -> Reply:
            await self._admit()
            # The project's approved hosts bound what it reads, and no tool list does.
            kinds = ("device:", "person:", "session:")
            links = tuple(link for link in self.chain.links if link.startswith(kinds))
            arguments = {"workspace": self.workspace, **request}
            return await self.gateway.call(Chain(links), "workspaces.proxy", arguments)

        return WebProxy(authority(self.gateway.use(About).home.keys), relay)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, route = scope["path"], scope["path"].removeprefix(_MODEL)
        body = self._bodies.count(self.thread, receive)
        try:
            await self._admit()
            if path in ("/mcp", "/mcp/"):
                await self.gateway.serve_mcp(self.chain, scope, body.receive, send)
            elif scope["method"] == "POST" and ROUTES.get(route) == self.api:
                await self._prompt(Request(scope, body.receive), route, send)
            else:
                raise NotFound("no such route")
        except VyreError as error:
            await _refusal(error)(scope, receive, send)
        finally:
            body.release()

    async def _prompt(self, request: Request, route: str, send: Send) -> None:
        headers = {
            name: request.headers[name] for name in _PROMPT_HEADERS if name in request.headers
        }
        arguments: JsonObject = {"account": self.account, "route": route, "headers": headers}
        arguments |= {"purpose": self.thread, "budget": self.budget}

        async def body() -> AsyncGenerator[bytes, None]:
            try:
                async for chunk in request.stream():
                    yield chunk
            except ClientDisconnect:
                raise Invalid("The prompt was cut off.") from None

        try:
            reply = await self.gateway.call(self.chain, "providers.relay", arguments, body=body())
        except NotFound:
            raise Invalid(_NO_ACCOUNT) from None
        assert reply.download
        chunks = cast(AsyncGenerator[bytes, None], reply.download.chunks)
        passing = asyncio.create_task(self._pass_on(chunks, send))
        hang_up = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait((passing, hang_up), return_when=asyncio.FIRST_COMPLETED)
        finally:
            hang_up.cancel()
            passing.cancel()  # An interrupted turn stops costing tokens.
            await asyncio.wait((passing, hang_up))
        if not passing.cancelled():
            passing.result()

    async def _pass_on(self, chunks: AsyncGenerator[bytes, None], send: Send) -> None:
        async with aclosing(chunks):
            head = from_json(await anext(chunks))
            status, named = head["status"], head["headers"]
            if status in (401, 403):
                named["x-should-retry"] = "false"
            headers = [(name.encode(), value.encode()) for name, value in named.items()]
            await send({"type": "http.response.start", "status": status, "headers": headers})
            # A stream that lacks its last event is a failure in each API.
            with suppress(VyreError):
                async for chunk in chunks:
                    if self.before_tools and _TOOL_CALL.search(chunk):
                        await self.before_tools()
                    await send({"type": "http.response.body", "body": chunk, "more_body": True})
            await send({"type": "http.response.body"})


def _refusal(error: VyreError) -> JSONResponse:
    """In a shape that each API's clients show. They would retry a 429 or a 503 for minutes."""
    status = error.status if error.status in (404, 413, 502) else 400
    kind = "api_error" if status == 502 else "invalid_request_error"
    told = {"type": kind, "code": error.code, "message": str(error)}
    return JSONResponse({"type": "error", "error": told}, status)
