"""Bounds the connections to the daemon's own port. Whoever has the most gives way to the rest."""

import asyncio
from collections import defaultdict, deque
from typing import Any

from vyre_adapters.bounded_http import PacedProtocol


class Crowd:
    def __init__(self, most: int) -> None:
        self._most = most
        self._open: dict[_Connection, None] = {}  # Oldest first.

    def protocol(self, **settings: Any) -> asyncio.Protocol:
        connection = _Connection(**settings)
        connection.crowd = self
        return connection

    def enter(self, connection: "_Connection") -> None:
        if len(self._open) >= self._most:
            self._make_room()
        self._open[connection] = None

    def leave(self, connection: "_Connection") -> None:
        self._open.pop(connection, None)

    def _make_room(self) -> None:
        """For many at once, so that a flood does not have them sorted at each arrival."""
        by_caller: defaultdict[str, deque[_Connection]] = defaultdict(deque)
        for connection in self._open:
            by_caller[connection.caller].append(connection)
        for _ in range(self._most // 8):
            oldest = max(by_caller.values(), key=len).popleft()
            self.leave(oldest)
            oldest.transport.abort()


class _Connection(PacedProtocol):
    crowd: Crowd

    @property
    def caller(self) -> str:
        """Of its latest request. Those that have shown no credential count as one."""
        chain: Any = self.cycle.scope.get("chain") if self.cycle else None
        return str(chain.asker) if chain else ""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.crowd.enter(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self.crowd.leave(self)
        super().connection_lost(exc)
