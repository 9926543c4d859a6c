"""Each of a relay's caps, made small: the one too many is refused, and its place comes back."""

import asyncio
import socket
from contextlib import ExitStack, asynccontextmanager, closing, suppress

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tests.harness.browser import run_async
from tests.harness.network import client_hello
from vyre_relay import limits, openings, wire
from vyre_relay.names import Names
from vyre_relay.server import Relay

HERE, THERE = "127.0.0.1", "127.0.0.2"


class Callers:
    def __init__(self, place, stack):
        self._place, self._stack = place, stack

    async def dial(self, data, source=HERE):
        reader, writer = await asyncio.open_connection(*self._place, local_addr=(source, 0))
        self._stack.enter_context(closing(writer)).write(data)
        return reader, writer


class Server:
    def __init__(self, callers):
        self._callers, self._key = callers, Ed25519PrivateKey.generate()
        self._public = self._key.public_key().public_bytes_raw()
        self.name = f"{wire.server_id(self._public)}.relay.test"

    async def link(self, source=HERE):
        """The relay's verdict."""
        greeting = wire.line(wire.GREETING, "serve", self.name, self._public.hex())
        self.reader, self.writer = await self._callers.dial(greeting, source)
        word, nonce = await wire.hear(self.reader, 10)
        if word == "prove":
            wire.tell(self.writer, "proof", self._key.sign(wire.claim(self.name, nonce)).hex())
            word, _ = await wire.hear(self.reader, 10)
        return word

    async def visit(self, source=HERE):
        return await self._callers.dial(client_hello(self.name), source)

    async def ticket(self):
        return (await wire.hear(self.reader, 10))[1]

    async def pick_up(self, ticket):
        reader, writer = await self._callers.dial(wire.line(wire.GREETING, "take", ticket))
        assert await reader.read(1) == b"\x16"
        return reader, writer


@asynccontextmanager
async def relay(most_openings=limits.OPENINGS):
    reception = openings.Reception(most_openings)
    receive = Relay(Names({}, "relay.test"), 443, lambda line: None).secure
    with openings.listen(0, HERE) as listener, ExitStack() as stack:
        accepting = asyncio.create_task(reception.accept(listener, receive))
        async with asyncio.timeout(5):  # Less than any of the relay's own waits.
            yield Callers(listener.getsockname(), stack)
        accepting.cancel()
        await asyncio.gather(accepting, reception.close(), return_exceptions=True)


async def ends(reader):
    with suppress(ConnectionResetError):
        await reader.read()


async def hang_up(reader, writer):
    writer.get_extra_info("socket").shutdown(socket.SHUT_WR)
    await ends(reader)
    await asyncio.sleep(0.01)


@pytest.mark.parametrize(
    ("cap", "elsewhere"), [("SERVERS", "refused"), ("SERVERS_PER_ADDRESS", "welcome")]
)
def test_servers(monkeypatch, cap, elsewhere):
    monkeypatch.setattr(limits, cap, 1)

    async def check():
        async with relay() as callers:
            first, second = Server(callers), Server(callers)
            assert [await first.link(), await second.link()] == ["welcome", "refused"]
            assert await Server(callers).link(THERE) == elsewhere
            await hang_up(first.reader, first.writer)
            assert await second.link() == "welcome"

    run_async(check())


@pytest.mark.parametrize(
    ("cap", "refused"),
    [
        ("WAITING_PER_SERVER", THERE),
        ("VISITORS_PER_SERVER", THERE),
        ("VISITORS_PER_ADDRESS", HERE),
    ],
)
def test_visitors_of_one_server_take_nothing_from_another(monkeypatch, cap, refused):
    monkeypatch.setattr(limits, cap, 1)

    async def check():
        async with relay() as callers:
            busy, other = Server(callers), Server(callers)
            await busy.link(), await other.link()
            first, ticket = await busy.visit(), await busy.ticket()
            await ends((await busy.visit(refused))[0])
            await other.visit(), await other.pick_up(await other.ticket())
            if refused == HERE:
                await busy.visit(THERE), await busy.pick_up(await busy.ticket())
            await busy.pick_up(ticket)
            await hang_up(*first)
            await busy.visit(refused), await busy.pick_up(await busy.ticket())

    run_async(check())


def test_a_servers_oldest_link_gives_way(monkeypatch):
    monkeypatch.setattr(limits, "LINKS_PER_SERVER", 1)

    async def check():
        async with relay() as callers:
            server = Server(callers)
            await server.link()
            oldest = server.reader
            assert await server.link() == "welcome"
            await ends(oldest)
            await server.visit(), await server.pick_up(await server.ticket())

    run_async(check())


def test_unfinished_handshakes_in_all():
    async def check():
        async with relay(most_openings=1) as callers:
            unfinished = await callers.dial(b"\x16")
            await ends((await callers.dial(b"\x16", THERE))[0])
            await hang_up(*unfinished)
            assert await Server(callers).link() == "welcome"

    run_async(check())


def test_silence_ends_a_handshake_a_proof_and_a_wait_to_be_picked_up(monkeypatch):
    async def check():
        async with relay() as callers:
            server = Server(callers)
            await server.link()
            monkeypatch.setattr(limits, "OPENING_SECONDS", 0.2)
            unproved = wire.line(wire.GREETING, "serve", server.name, "00" * 32)
            silent = [await callers.dial(data) for data in (b"", b"\x16", unproved)]
            for reader, _ in (*silent, await server.visit()):
                await ends(reader)
            late, _ = await callers.dial(wire.line(wire.GREETING, "take", await server.ticket()))
            assert await late.read() == b""

    run_async(check())
