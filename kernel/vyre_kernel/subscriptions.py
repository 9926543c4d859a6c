"""Hands a module the events that it asked for: in order, and once each, across restarts.

The store notes each delivery in the transaction that logs its event, so nobody scans the log.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

import structlog

from vyre_kernel.call import ModuleWork
from vyre_kernel.chain import Chain
from vyre_kernel.errors import Unavailable
from vyre_kernel.values import JsonObject, from_json
from vyre_proof import events

if TYPE_CHECKING:
    from vyre_kernel.space import Space

_RETRY_SECONDS = 5
_WAITING = """SELECT body, data FROM deliveries JOIN events USING (seq)
              WHERE subscriber = ? ORDER BY seq LIMIT 100"""


class Event(NamedTuple):
    seq: int
    time: int
    type: str
    chain: Chain
    resource: str
    decision: str
    data: JsonObject | None  # None once erased.

    @classmethod
    def read(cls, body: bytes, data: bytes | None) -> "Event":
        event = events.decode(body)
        facts = (event.seq, event.time, event.type, Chain(event.chain), event.resource)
        return cls(*facts, event.decision, from_json(data) if data else None)


OnEvent = Callable[[ModuleWork, Event], Awaitable[None]]


class Subscription:
    def __init__(self, space: "Space", module: str, handler: OnEvent, types: Iterable[str]) -> None:
        self._space, self._module, self._handler = space, module, handler
        self._name, self._due = f"{module}.{handler.__name__}", asyncio.Event()
        self.follow(types)

    def follow(self, types: Iterable[str]) -> None:
        for kind in types:
            self._space.store.subscribers.setdefault(kind, {})[self._name] = self._due.set

    async def run(self) -> None:
        while True:
            self._due.clear()
            rows = await self._space.store.read(_WAITING, (self._name,))
            try:
                for row in rows:
                    await self._deliver(Event.read(*row))
            except Unavailable:
                await asyncio.sleep(_RETRY_SECONDS)
            if not rows:
                await self._due.wait()

    async def _deliver(self, event: Event) -> None:
        space = self._space
        done = ("DELETE FROM deliveries WHERE subscriber = ? AND seq = ?", self._name, event.seq)
        db = space.transaction(writable=True)
        try:
            async with ModuleWork(space, self._module, db, event.chain, event.decision) as work:
                await self._handler(work, event)
                db.later(*done)
        except Unavailable:
            raise
        except Exception:
            # Trying again would fail again, and hold up every later event.
            structlog.get_logger().exception("a subscriber failed", name=self._name, seq=event.seq)
            async with space.work() as plain:
                plain.db.later(*done)
