"""Both real ends in one process, where the heartbeat can be made quick."""

import asyncio
import socket

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tests.harness.browser import run_async
from vyre_relay import limits, openings, wire
from vyre_relay.names import Names
from vyre_relay.server import Relay
from vyre_relay.tunnel import Tunnel

KEY = Ed25519PrivateKey.generate()
NAME = f"{wire.server_id(KEY.public_key().public_bytes_raw())}.relay.test"


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(limits, "HEARTBEAT_SECONDS", 0.05)
    monkeypatch.setattr(limits, "SILENCE_SECONDS", 1)
    monkeypatch.setattr(limits, "OPENING_SECONDS", 1)


async def reports(receive, count, then=0):
    """The first `count` things that a tunnel reports, and any more within `then` seconds."""
    said, reception = asyncio.Queue(), openings.Reception()
    with openings.listen(0, "127.0.0.1") as listener:

        async def dial():
            return socket.create_connection(listener.getsockname())

        tunnel = Tunnel(NAME, KEY, dial, socket.socket.close, said.put_nowait)
        tasks = [
            asyncio.create_task(job) for job in (reception.accept(listener, receive), tunnel.run())
        ]
        heard = [await said.get() for _ in range(count)]
        await asyncio.sleep(then)
        heard += [said.get_nowait() for _ in range(said.qsize())]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, reception.close(), return_exceptions=True)
    return heard


def test_heartbeats_keep_a_quiet_tunnel_up():
    relay = Relay(Names({}, "relay.test"), 443, lambda line: None)
    assert run_async(reports(relay.secure, 1, then=1.5)) == [None]


@pytest.mark.parametrize(
    ("says", "heard"),
    [
        (b"prove 1\nwelcome\n", [None, "The connection to the relay broke: it fell silent.", None]),
        (b"HTTP/1.1 400 Bad Request\r\n", ["What answers there is not a Vyre relay."] * 2),
        (b"x" * 5000, ["The connection to the relay broke: it sent a line of over 4096 bytes."]),
    ],
    ids=["silent", "another program", "endless"],
)
def test_a_tunnel_says_what_is_wrong_and_tries_again(says, heard):
    async def receive(connection, address, opening):
        connection.sendall(says)
        await asyncio.Event().wait()

    assert run_async(reports(receive, len(heard))) == heard
