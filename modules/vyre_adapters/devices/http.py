"""Serves HTTP on a connection that has already been identified."""

import asyncio
from typing import cast

import uvicorn
from starlette.types import ASGIApp
from uvicorn.server import ServerState

from vyre_adapters.bounded_http import PacedProtocol
from vyre_adapters.devices.line import Line
from vyre_adapters.session_socket import http_settings


class _Protocol(PacedProtocol):
    def __init__(self, settings: uvicorn.Config, state: ServerState) -> None:
        super().__init__(settings, state, {})
        self.lost = asyncio.Event()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.lost.set()


async def serve(line: Line, app: ASGIApp) -> None:
    """Until the connection has ended, and the calls on it too. Nothing may have been sent yet."""
    transport, state = cast(asyncio.Transport, line.writer.transport), ServerState()
    if transport.is_closing():
        return
    protocol = _Protocol(http_settings(app), state)
    transport.set_protocol(protocol)
    protocol.connection_made(transport)
    await protocol.lost.wait()
    if state.tasks:
        await asyncio.wait(state.tasks)
