"""A server's end: it dials out to a relay, stays connected, and picks up each visitor."""

import asyncio
import random
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from typing import NoReturn

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from vyre_relay import limits, openings, wire
from vyre_relay.openings import Full, Quota
from vyre_relay.wire import Refusal

Dial = Callable[[], Awaitable[socket.socket]]  # Raises `Refusal` or `OSError`.

_FIRST_WAIT, _LONGEST_WAIT = 0.25, 30.0


class Tunnel:
    """`report` is given None when the tunnel is up, and otherwise why it is not."""

    def __init__(
        self,
        name: str,
        key: Ed25519PrivateKey,
        dial: Dial,
        receive: Callable[[socket.socket], None],
        report: Callable[[str | None], None],
    ) -> None:
        self._name, self._key, self._dial = name, key, dial
        self._receive, self._report = receive, report
        self._picking_up = Quota(limits.WAITING_PER_SERVER)
        self.hurry = asyncio.Event()  # Set it to end the wait before the next try.

    async def run(self) -> NoReturn:
        wait = _FIRST_WAIT
        while True:
            began = time.monotonic()
            self.hurry.clear()
            try:
                await self._stay(await self._dial())
            except* Refusal as refusals:
                self._report(str(refusals.exceptions[0]))
            except* OSError as faults:
                why = str(faults.exceptions[0]) or "it fell silent"
                self._report(f"The connection to the relay broke: {why}.")
            if time.monotonic() - began > _LONGEST_WAIT:
                wait = _FIRST_WAIT
            with suppress(TimeoutError):
                # At random, so that a relay that restarts is not met by all its servers at once.
                await asyncio.wait_for(self.hurry.wait(), random.uniform(wait / 2, wait))
            wait = min(wait * 2, _LONGEST_WAIT)

    async def _stay(self, connection: socket.socket) -> NoReturn:
        with connection:
            # Visitors are picked up at the address that was dialled, and at no other.
            family, place = connection.family, connection.getpeername()
            reader, writer = await wire.streams(openings.detached(connection))
        with closing(writer):
            public = self._key.public_key().public_bytes_raw().hex()
            wire.tell(writer, wire.GREETING, "serve", self._name, public)
            nonce = await _expect(reader, "prove")
            wire.tell(writer, "proof", self._key.sign(wire.claim(self._name, nonce)).hex())
            await _expect(reader, "welcome")
            self._report(None)
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(_beat(writer))
                while True:
                    word, ticket = await wire.hear(reader, limits.SILENCE_SECONDS)
                    if word == "visitor":
                        tasks.create_task(self._pick_up(family, place, ticket))
                    await asyncio.sleep(0)  # A relay that floods must not have the loop to itself.

    async def _pick_up(self, family: int, place: tuple[str, int], ticket: str) -> None:
        loop = asyncio.get_running_loop()
        with suppress(Full, OSError), self._picking_up.one(), socket.socket(family) as connection:
            connection.setblocking(False)
            async with asyncio.timeout(limits.OPENING_SECONDS):
                await loop.sock_connect(connection, place)
                await loop.sock_sendall(connection, wire.line(wire.GREETING, "take", ticket))
            self._receive(openings.detached(connection))


async def _expect(reader: asyncio.StreamReader, expected: str) -> str:
    word, rest = await wire.hear(reader, limits.OPENING_SECONDS)
    if word == "refused":
        raise Refusal(f"The relay refused this server. {rest[:400]}")
    if word != expected:
        raise Refusal("What answers there is not a Vyre relay.")
    return rest


async def _beat(writer: asyncio.StreamWriter) -> NoReturn:
    while True:
        await asyncio.sleep(limits.HEARTBEAT_SECONDS)
        wire.tell(writer, "ping")
