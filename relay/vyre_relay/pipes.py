"""Carries bytes between two sockets, no faster than each takes them."""

import asyncio
import socket
from contextlib import ExitStack
from typing import cast

from vyre_relay import limits
from vyre_relay.openings import detached


class _End(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self, other: "_End | None" = None) -> None:
        self.over: asyncio.Event = other.over if other else asyncio.Event()  # For both ends.
        self.other: _End = other or _End(self)
        self.lost = asyncio.Event()
        self.early: bytes | None = b""  # What came before both ends were there.

    async def attach(self, connection: socket.socket) -> None:
        await asyncio.get_running_loop().connect_accepted_socket(lambda: self, detached(connection))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.transport.set_write_buffer_limits(limits.BUFFER_BYTES)

    def data_received(self, data: bytes) -> None:
        if self.early is not None:
            self.early += data
            self.transport.pause_reading()
        elif not self.other.transport.is_closing():
            self.other.transport.write(data)

    def flow(self) -> None:
        early, self.early = self.early, None
        if early:
            self.transport.resume_reading()
            self.data_received(early)

    def pause_writing(self) -> None:
        self.other.transport.pause_reading()

    def resume_writing(self) -> None:
        self.other.transport.resume_reading()

    def connection_lost(self, error: Exception | None) -> None:
        self.lost.set()
        self.over.set()

    def eof_received(self) -> None:
        self.over.set()


async def carry(one: socket.socket, other: socket.socket) -> None:
    """Returns once either has hung up, and what it sent has been passed on."""
    first = _End()
    ends = (first, first.other)
    with ExitStack() as stack:
        for end, connection in zip(ends, (one, other), strict=True):
            await end.attach(connection)
            stack.callback(end.transport.abort)
        for end in ends:
            end.flow()
        await first.over.wait()
        for end in ends:
            end.transport.close()
        async with asyncio.timeout(limits.LINGER_SECONDS):
            for end in ends:
                await end.lost.wait()
