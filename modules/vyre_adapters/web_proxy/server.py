"""Speaks HTTP/1.1 as a proxy, and ends the TLS inside a CONNECT."""

import asyncio
import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from contextlib import AbstractAsyncContextManager, aclosing, suppress
from pathlib import Path
from typing import cast
from urllib.parse import quote

import h11

from vyre_adapters.sandbox import serving
from vyre_adapters.web_proxy.certificates import Authority
from vyre_kernel.contract import (
    Invalid,
    JsonObject,
    NotFound,
    Reply,
    VyreError,
    from_json,
    limits,
    to_json,
)

HEAD_BYTES = 16 * limits.KIB
IDLE_SECONDS = 120
CONNECTIONS = 256

# It is given {method, url, headers, has_body}. Its download starts with a `reply_head`.
Relay = Callable[[JsonObject], Awaitable[Reply]]

_TUNNEL = re.compile(r"(?:([A-Za-z0-9._-]{1,253})|\[([0-9A-Fa-f:.]{2,45})\]):(\d{1,5})")
_PRINTABLE = bytes(range(32, 127))
_DROPPED = {
    *("connection", "keep-alive", "transfer-encoding", "upgrade", "trailer", "alt-svc"),
    *("proxy-authenticate", "set-cookie"),
}


def reply_head(status: int, headers: Iterable[tuple[str, str]]) -> bytes:
    passed = [
        (name, quote(value, safe=_PRINTABLE, errors="surrogateescape"))
        for name, value in headers
        if name not in _DROPPED
    ]
    return to_json([status, passed])


class WebProxy:
    def __init__(self, authority: Authority, relay: Relay) -> None:
        self._authority, self._relay = authority, relay

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Serves one connection to its end."""
        try:
            with suppress(OSError, h11.ProtocolError):
                await self._converse(_Client(reader, writer))
        finally:
            writer.close()

    def listening(self, door: Path) -> AbstractAsyncContextManager[None]:
        """Serves a sandbox's socket, and nothing but the proxy on it, until the block ends."""
        return serving(door, self.serve, CONNECTIONS)

    async def _converse(self, client: "_Client") -> None:
        origin = ""
        try:
            while request := await client.request():
                target = request.target.decode()
                if request.method == b"CONNECT" and not origin:
                    if (tunnel := _TUNNEL.fullmatch(target)) is None:
                        raise Invalid("CONNECT takes a host and a port.")
                    client = await client.tunnel(self._authority, tunnel[1] or tunnel[2])
                    origin = f"https://{target}"
                elif origin and not target.startswith("/"):
                    raise Invalid("Inside a tunnel, ask for a path.")
                else:
                    await self._pass_on(client, request, origin + target)
        except VyreError as refusal:
            await client.refuse(refusal)

    async def _pass_on(self, client: "_Client", request: h11.Request, url: str) -> None:
        headers = {name.decode(): value.decode("latin-1") for name, value in request.headers}
        has_body = headers.get("content-length", "0") != "0" or "transfer-encoding" in headers
        asked = {"method": request.method.decode(), "url": url, "headers": headers}
        reply = await self._relay({**asked, "has_body": has_body})
        assert reply.download
        async with aclosing(cast(AsyncGenerator[bytes, None], reply.download.chunks)) as chunks:
            status, named = from_json(await anext(chunks))
            await client.send(h11.Response(status_code=status, headers=named))
            async for chunk in chunks:
                await client.send(h11.Data(chunk))
        await client.send(h11.EndOfMessage())


class _Client:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._http = h11.Connection(h11.SERVER, max_incomplete_event_size=HEAD_BYTES)
        self._wants_body = True

    async def request(self) -> h11.Request | None:
        if self._http.our_state is not h11.IDLE:
            await self._event()  # The end of the last request, which had no body.
            if set(self._http.states.values()) != {h11.DONE}:
                return None
            self._http.start_next_cycle()
        try:
            event = await self._event()
        except h11.RemoteProtocolError:
            raise Invalid(f"That is not an HTTP request of at most {HEAD_BYTES:,} bytes.") from None
        if not isinstance(event, h11.Request):
            return None
        self._wants_body = event.method != b"HEAD"
        return event

    async def tunnel(self, authority: Authority, host: str) -> "_Client":
        await self._event()
        context = authority.context(host)
        # Nothing may be awaited between the answer and the handshake, or its first bytes are lost.
        self._writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        await self._writer.start_tls(context)
        return _Client(self._reader, self._writer)

    async def send(self, event: h11.Event) -> None:
        self._writer.write(self._http.send(event) or b"")
        await asyncio.wait_for(self._writer.drain(), IDLE_SECONDS)

    async def refuse(self, refusal: VyreError) -> None:
        """Says why in the status line as well, which is all that pip shows."""
        if self._http.our_state not in (h11.IDLE, h11.SEND_RESPONSE):
            return  # A download broke off. Closing tells the client so.
        words = f"Vyre: {refusal}"
        body = to_json({"error": words}) + b"\n"
        await self.send(
            h11.Response(
                status_code=403 if isinstance(refusal, Invalid | NotFound) else refusal.status,
                reason=re.sub("[^ -~]", "?", words[:400]),
                headers=[
                    ("Content-Type", "application/json"),
                    ("Content-Length", str(len(body))),
                    ("Connection", "close"),
                ],
            )
        )
        if self._wants_body:
            await self.send(h11.Data(body))
        # A client that is still sending sees the refusal only if what it sends is taken.
        async with asyncio.timeout(5):
            while self._http.their_state is h11.SEND_BODY:
                await self._event()

    async def _event(self) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            data = await asyncio.wait_for(self._reader.read(HEAD_BYTES), IDLE_SECONDS)
            self._http.receive_data(data)
        return event
