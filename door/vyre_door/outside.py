"""HTTP for a connection that came through a relay or a public port, with no proxy before it."""

import asyncio
from typing import NamedTuple

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

HEAD_BYTES = 64 << 10
HEAD_SECONDS = 30


class Outside(NamedTuple):
    """In a request's `state`, where no header can put it or take it away."""

    url: str
    site: bool


class OutsideProtocol(HttpToolsProtocol):
    """Bounds the size of each request's head, and the time for which no request is under way."""

    _head = 0  # Bytes since the parser last finished a part.

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_request(HEAD_SECONDS)

    def connection_lost(self, exc: Exception | None) -> None:
        self._patience.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._head += len(data)
        super().data_received(data)
        if self._head > HEAD_BYTES:
            self.transport.abort()

    def on_headers_complete(self) -> None:
        self._head = 0
        self._patience.cancel()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head = 0
        super().on_body(body)

    def on_response_complete(self) -> None:
        if not self.pipeline:
            self._await_request(self.timeout_keep_alive + HEAD_SECONDS)
        super().on_response_complete()

    def _await_request(self, seconds: float) -> None:
        self._patience = self.loop.call_later(seconds, self.transport.abort)
