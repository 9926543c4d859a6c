"""MCP's streamable HTTP transport."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from vyre_adapters.event_stream import Events, data_of
from vyre_adapters.http import JSON, REPLY_BYTES, HttpClient, Login, Response
from vyre_adapters.mcp_client import LIST_CHANGED, Declined, Failed, Unauthorized
from vyre_adapters.untrusted_json import object_in
from vyre_kernel.contract import JsonObject, Permit, Refused, Upstream, to_json

HEADERS = {"Content-Type": JSON, "Accept": f"{JSON}, text/event-stream"}
_LINGER_SECONDS = 0.02  # A stream that ends with its reply leaves its connection fit for reuse.


class HttpWire:
    greets_first = False

    def __init__(self, http: HttpClient, url: str, login: Login) -> None:
        self._http, self._url, self._login = http, url, login
        self._session: str | None = None
        self.stale = False

    async def send(
        self, permit: Permit, message: JsonObject, headers: dict[str, str]
    ) -> JsonObject:
        opening = message["method"] in ("initialize", "server/discover")
        session = None if opening else self._session
        headers = HEADERS | headers | ({"Mcp-Session-Id": session} if session else {})
        async with self._http.stream(
            permit, "POST", self._url, headers=headers, body=to_json(message), login=self._login
        ) as response:
            if not 200 <= response.status < 300:
                raise await _failure(permit, response, opening)
            if opening:
                self._session = response.header("mcp-session-id")
            if "id" not in message:
                return {}
            if "event-stream" in (response.header("content-type") or ""):
                return await self._from_stream(response, message["id"])
            reply = await read_object(response)
        if reply.get("id") != message["id"]:
            raise Failed("The reply is not MCP's. Check the server's address.")
        return reply

    async def close(self) -> None:
        """The connections are the HTTP client's, and a server ends an idle session itself."""

    async def _from_stream(self, response: Response, asked: int) -> JsonObject:
        async for data in _events(response):
            message = object_in(data, REPLY_BYTES)
            if message.get("method") == LIST_CHANGED:
                self.stale = True
            elif message.get("id") == asked and "method" not in message:
                with suppress(TimeoutError, Upstream):
                    async with asyncio.timeout(_LINGER_SECONDS):
                        await anext(response.chunks, None)
                return message
        raise Upstream("The server broke off before it had answered.")


async def _failure(permit: Permit, response: Response, opening: bool) -> Upstream:
    status, error = response.status, None
    with suppress(Upstream):
        error = permit.scrubber.value(await read_object(response)).get("error")
    why = error.get("message") if isinstance(error, dict) else error
    words = f"The server answered {status}" + (f": {why!s:.300}" if why else ".")
    if status == 401:
        return Unauthorized(f"{words} It does not accept the connection's login.")
    if 300 <= status < 400:
        return Failed(f"{words} Vyre follows no redirect, so give the final address.")
    if 400 <= status < 500:  # Later on, it may mean that the session is gone.
        return Declined(words) if opening or status not in (400, 404) else Refused(words)
    return Failed(words) if opening else Upstream(words)


async def _bounded(response: Response) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in response.chunks:
        if (size := size + len(chunk)) > REPLY_BYTES:
            raise Failed(f"The reply is larger than the limit of {REPLY_BYTES:,} bytes.")
        yield chunk


async def read_object(response: Response) -> JsonObject:
    """The body, or nothing if it is not a JSON object."""
    return object_in(b"".join([chunk async for chunk in _bounded(response)]), REPLY_BYTES)


async def _events(response: Response) -> AsyncIterator[bytes]:
    events = Events()
    async for chunk in _bounded(response):
        for data in filter(None, map(data_of, events.feed(chunk))):
            yield data
