"""Reading requests and writing replies in plain ASGI, which the call path uses for speed."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing
from urllib.parse import quote

from starlette.types import Receive, Send

from vyre_adapters.bounded_http import reply_in_one_write
from vyre_door.callers import Headers
from vyre_kernel.errors import Invalid, TooLarge, VyreError
from vyre_kernel.tools import Download
from vyre_kernel.values import to_json

Header = tuple[bytes, bytes]

_PRIVATE = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
_JSON = [(b"content-type", b"application/json"), *_PRIVATE]
_JSON_HEAD = b"".join(b"%b: %b\r\n" % header for header in _JSON)
_STALL_SECONDS = 120
_KEEP_ALIVE_SECONDS = 25  # Proxies drop a connection that is silent for a minute.


async def read_body(headers: Headers, receive: Receive, most: int, needed: int = 0) -> bytes:
    """Given `needed`, it stops once it has more than that, for the door to refuse and record."""
    if int(headers.get(b"content-length", 0)) > most:
        raise _too_large(most)
    parts, size = [], 0
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise Invalid("The request was cut off.")
        parts.append(message.get("body", b""))
        if (size := size + len(parts[-1])) > most:
            raise _too_large(most)
        if not message.get("more_body") or 0 < needed < size:
            return b"".join(parts)


async def stream_body(receive: Receive) -> AsyncIterator[bytes]:
    """An upload. The tool that takes it states and enforces its own limit."""
    while True:
        try:
            async with asyncio.timeout(_STALL_SECONDS):
                message = await receive()
        except TimeoutError:
            raise Invalid(f"The upload stalled for {_STALL_SECONDS} s. Nothing was kept.") from None
        if message["type"] == "http.disconnect":
            raise Invalid("The upload was cut off. Nothing was kept.")
        yield message.get("body", b"")
        if not message.get("more_body"):
            return


async def send_json(send: Send, status: int, body: bytes, extra: Sequence[Header] = ()) -> None:
    if not extra and reply_in_one_write(send, status, _JSON_HEAD, body):
        return
    headers = [*_JSON, (b"content-length", b"%d" % len(body)), *extra]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


async def send_error(send: Send, error: VyreError, challenge: bytes = b"Bearer") -> None:
    extra = [(b"www-authenticate", challenge)] if error.status == 401 else []
    await send_json(send, error.status, to_json({"error": error.describe()}), extra)


async def send_events(send: Send, receive: Receive, items: AsyncGenerator[bytes, None]) -> None:
    """Server-sent events, one item each."""

    async def keep_alive() -> None:
        while True:
            await asyncio.sleep(_KEEP_ALIVE_SECONDS)
            await send({"type": "http.response.body", "body": b":\n\n", "more_body": True})

    headers = [(b"content-type", b"text/event-stream"), (b"x-accel-buffering", b"no")]
    pinging = asyncio.create_task(keep_alive())
    try:
        async with aclosing(items):
            events = (b"data: %b\n\n" % item async for item in items)
            await _send_chunks(send, receive, headers, events)
    finally:
        pinging.cancel()


async def send_download(send: Send, receive: Receive, download: Download) -> None:
    """Always as an attachment, so that nobody's file becomes a page of this origin."""
    headers = [
        (b"content-type", download.media_type.encode()),
        (b"content-disposition", b"attachment; filename*=UTF-8''" + quote(download.name).encode()),
        (b"content-security-policy", b"sandbox; default-src 'none'"),
        (b"cross-origin-resource-policy", b"same-origin"),
    ]
    await _send_chunks(send, receive, headers, download.chunks)


async def _send_chunks(
    send: Send, receive: Receive, headers: list[Header], chunks: AsyncIterator[bytes]
) -> None:
    async def write() -> None:
        async for chunk in chunks:
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body"})

    async def hang_up() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass

    await send({"type": "http.response.start", "status": 200, "headers": headers + _PRIVATE})
    tasks = (asyncio.create_task(write()), asyncio.create_task(hang_up()))
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        if isinstance(chunks, AsyncGenerator):  # Or it would keep what it holds until collected.
            await chunks.aclose()
    if not tasks[0].cancelled() and (fault := tasks[0].exception()):
        # Too late for an error reply. This cuts the connection, so the reader sees no clean end.
        raise RuntimeError("a reply broke off") from fault


def _too_large(most: int) -> TooLarge:
    return TooLarge(f"The body is larger than the limit of {most:,} bytes.")
