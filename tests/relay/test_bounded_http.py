"""The limits on a caller that is not trusted, in one process, where the waits can be short."""

import asyncio
import socket
from contextlib import closing, suppress

import pytest
from uvicorn.server import ServerState

from tests.harness.browser import run_async
from vyre_adapters import bounded_http
from vyre_adapters.devices import http
from vyre_adapters.devices.line import Line
from vyre_adapters.session_socket import SessionSocket, http_settings
from vyre_door import wire

WAIT, STEP = 0.4, bounded_http.BODY_STEP_BYTES
GET = b"GET /%b HTTP/1.1\r\n\r\n"
POST = b"POST /%b HTTP/1.1\r\nConnection: close\r\nContent-Length: %d\r\n\r\n"


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    for name in ("HEAD_SECONDS", "BODY_STEP_SECONDS", "UNREAD_SECONDS"):
        monkeypatch.setattr(bounded_http, name, WAIT)


async def app(scope, receive, send):
    if scope["path"] == "/slow":
        await asyncio.sleep(2 * WAIT)
    while (await receive()).get("more_body"):
        pass
    if scope["path"] == "/think":
        await asyncio.sleep(2 * WAIT)
    if scope["path"] == "/stream":
        await receive()
    if scope["path"] == "/json":
        await wire.send_json(send, 200, b"[]")
        return
    await send({"type": "http.response.start", "status": 200, "headers": []})
    for _ in range(20 if scope["path"] == "/large" else 0):
        await send({"type": "http.response.body", "body": bytes(1 << 20), "more_body": True})
    await send({"type": "http.response.body", "body": b"whole"})


async def public(connection):
    state = ServerState()
    protocol = bounded_http.PacedProtocol(http_settings(app), state, {})
    await asyncio.get_running_loop().connect_accepted_socket(lambda: protocol, connection)
    return state.tasks


async def sandbox(connection):
    protocol = SessionSocket(app, None).protocol_for(b"/")
    await asyncio.get_running_loop().connect_accepted_socket(lambda: protocol, connection)
    return protocol.tasks


async def device(connection):
    line = Line(*await asyncio.open_connection(sock=connection))
    serving = asyncio.create_task(http.serve(line, app))
    await asyncio.sleep(0)
    return {serving}


async def answered(serve, pieces, read_after=0):
    """Whether a whole reply comes. The connection must end either way, and its calls too."""
    ours, theirs = socket.socketpair()
    calls, heard = await serve(theirs), b""
    reader, writer = await asyncio.open_connection(sock=ours)
    async with asyncio.timeout(10):
        with closing(writer), suppress(ConnectionError):
            for piece in pieces:
                writer.write(piece)
                await writer.drain()
                await asyncio.sleep(WAIT / 10)
            await asyncio.sleep(read_after)
            heard = await reader.read()
        await asyncio.gather(*calls)
    return b"whole" in heard


@pytest.mark.parametrize("serve", [public, device, sandbox])
@pytest.mark.parametrize(
    "pieces",
    [[POST[:6], b"x" * STEP, b"x" * STEP], [GET % b"stream" + GET % b"" * 1000]],
    ids=["endless head", "requests without waiting"],
)
def test_a_caller_cannot_fill_the_memory(serve, pieces, monkeypatch):
    monkeypatch.setattr(bounded_http, "HEAD_SECONDS", 60)
    assert not run_async(answered(serve, pieces))


@pytest.mark.parametrize(
    ("serve", "pieces", "read_after"),
    [
        (public, [], 0),
        (public, [POST % (b"", 30), *[b"x"] * 30], 0),
        (device, [POST % (b"", 30)], 0),
        (public, [POST % (b"large", 0)], 2 * WAIT),
    ],
    ids=["no head", "dripping body", "no body", "unread reply"],
)
def test_a_slow_caller_does_not_keep_its_connection(serve, pieces, read_after):
    assert not run_async(answered(serve, pieces, read_after))


@pytest.mark.parametrize(
    "pieces",
    [
        [POST % (b"", 15 * STEP), *[bytes(STEP)] * 15],
        [POST % (b"slow", 20 * STEP), bytes(20 * STEP)],
        [POST % (b"think", 1), b"x"],
        [GET % b"" + POST % (b"large", 0)],
    ],
    ids=["long upload", "slow to take", "slow to answer", "two at once"],
)
def test_a_caller_that_keeps_pace_is_not_cut(pieces):
    assert run_async(answered(public, pieces))


def test_a_reply_in_one_write_is_the_one_that_uvicorn_would_send():
    async def exchange():
        ours, theirs = socket.socketpair()
        await public(theirs)
        reader, writer = await asyncio.open_connection(sock=ours)
        with closing(writer):
            kept = b"POST /json HTTP/1.1\r\nContent-Length: 0\r\n\r\n"
            writer.write(GET % b"json" + kept * 2 + POST % (b"json", 0))
            return (await reader.read()).split(b"[]")

    usual, first, second, last, rest = run_async(exchange())
    assert usual == first == second == last.replace(b"connection: close\r\n", b"") and not rest
