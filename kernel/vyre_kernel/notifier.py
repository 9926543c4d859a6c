"""Wakes those who wait for something to change, so that nobody polls."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from vyre_kernel.limits import STREAM_BACKLOG

T = TypeVar("T")


class Notifier(Generic[T]):
    def __init__(self) -> None:
        self._listeners: set[asyncio.Queue[T | None]] = set()
        self._closed = False

    @contextmanager
    def listen(self) -> Iterator[asyncio.Queue[T | None]]:
        """A queue of what is published from now on. None ends it."""
        queue: asyncio.Queue[T | None] = asyncio.Queue()
        self._listeners.add(queue)
        if self._closed:
            queue.put_nowait(None)
        try:
            yield queue
        finally:
            self._listeners.discard(queue)

    def publish(self, item: T) -> None:
        for queue in list(self._listeners):
            if queue.qsize() < STREAM_BACKLOG:
                queue.put_nowait(item)
            else:
                queue.put_nowait(None)
                self._listeners.discard(queue)

    def close(self) -> None:
        self._closed = True
        for queue in self._listeners:
            queue.put_nowait(None)
