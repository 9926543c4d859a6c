"""Serves the one socket that a sandbox can reach: an ASGI app, and the web proxy beside it."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from typing import Self, cast

import uvicorn
from starlette.types import ASGIApp
from uvicorn.server import ServerState

from vyre_adapters.bounded_http import BoundedProtocol, plain_config

Proxy = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]

CONNECTIONS = 256  # npm opens 15 at once.
_METHOD_BYTES = 16


def http_settings(app: ASGIApp) -> uvicorn.Config:
    return plain_config(
        app,
        http="httptools",
        timeout_keep_alive=3600,  # A client that loses a race with this would fail a turn.
    )


class SessionSocket:
    def __init__(self, app: ASGIApp, proxy: Proxy) -> None:
        self._config = http_settings(app)
        self._proxy = proxy
        self._state = ServerState()
        self._transports: set[asyncio.Transport] = set()

    async def open(self, listener: socket.socket) -> Self:
        loop = asyncio.get_running_loop()
        self._server = await loop.create_unix_server(lambda: _Undecided(self), sock=listener)
        return self

    async def close(self) -> None:
        self._server.close()
        for transport in self._transports:
            transport.abort()
        if tasks := set(self._state.tasks):
            await asyncio.wait(tasks, timeout=1)  # Each sees that its client has gone.
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    def admit(self, transport: asyncio.Transport) -> None:
        self._transports = {known for known in self._transports if not known.is_closing()}
        if len(self._transports) < CONNECTIONS:
            self._transports.add(transport)
        else:
            transport.abort()

    def protocol_for(self, target: bytes) -> asyncio.Protocol:
        """A request for a path is the app's. One that names a host is the proxy's."""
        if target.startswith(b"/"):
            return BoundedProtocol(self._config, self._state, {})
        return asyncio.StreamReaderProtocol(asyncio.StreamReader(), self._start_proxy)

    def _start_proxy(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.ensure_future(self._proxy(reader, writer))
        self._state.tasks.add(task)
        task.add_done_callback(self._state.tasks.discard)


class _Undecided(asyncio.Protocol):
    """A connection, until the start of its first request shows who serves it."""

    def __init__(self, owner: SessionSocket) -> None:
        self._owner, self._head = owner, b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._owner.admit(self._transport)

    def data_received(self, data: bytes) -> None:
        self._head += data
        if target := self._head[:_METHOD_BYTES].partition(b" ")[2]:
            protocol = self._owner.protocol_for(target)
            self._transport.set_protocol(protocol)
            protocol.connection_made(self._transport)
            protocol.data_received(self._head)
        elif len(self._head) >= _METHOD_BYTES:
            self._transport.abort()
