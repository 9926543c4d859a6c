"""`Client` for asyncio. Each operation runs on a thread, and cancelling it ends its request."""

import math
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Self, TypeVar

from vyre.client import PATIENCE, Arguments, Client, Content
from vyre.errors import VyreError
from vyre.replies import Hold, JsonObject, Reply
from vyre.transport import CLOSED

if TYPE_CHECKING:
    from concurrent.futures import Executor

T = TypeVar("T")


class AsyncClient:
    """Takes the same arguments, and has the same methods, as `Client`."""

    def __init__(self, url: str | None = None, key: str | None = None) -> None:
        self._url, self._key = url, key
        self._idle = [_Lane(Client(url, key))]
        self._busy: set[_Lane] = set()
        self._closed = False

    async def call(
        self, tool: str, arguments: Arguments = None, *, idempotency_key: str | None = None
    ) -> Reply:
        return await self._once(lambda c: c.call(tool, arguments, idempotency_key=idempotency_key))

    async def wait(
        self,
        hold: str,
        timeout: float = math.inf,  # noqa: ASYNC109
        *,
        patience: float = PATIENCE,
    ) -> Hold:
        return await self._once(lambda client: client.wait(hold, timeout, patience=patience))

    def pages(
        self, tool: str, field: str, arguments: Arguments = None
    ) -> AsyncGenerator[JsonObject, None]:
        return self._each(lambda client: client.pages(tool, field, arguments))

    def stream(self, tool: str, arguments: Arguments = None) -> AsyncGenerator[JsonObject, None]:
        return self._each(lambda client: client.stream(tool, arguments))

    def follow(
        self, tool: str, arguments: Arguments = None, *, patience: float = PATIENCE
    ) -> AsyncGenerator[JsonObject, None]:
        return self._each(lambda client: client.follow(tool, arguments, patience=patience))

    def download(self, tool: str, arguments: Arguments = None) -> AsyncGenerator[bytes, None]:
        return self._each(lambda client: client.download(tool, arguments))

    async def upload(
        self,
        tool: str,
        arguments: Arguments,
        content: Content,
        *,
        idempotency_key: str | None = None,
    ) -> Reply:
        return await self._once(
            lambda client: client.upload(tool, arguments, content, idempotency_key=idempotency_key)
        )

    async def close(self) -> None:
        """Also breaks off the operations under way."""
        self._closed = True
        for lane in self._busy:
            lane.client.close()
        while self._idle:
            self._idle.pop().close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    async def _once(self, work: Callable[[Client], T]) -> T:
        async with self._lane() as lane:
            return await lane.run(lambda: work(lane.client))

    async def _each(
        self, begin: Callable[[Client], Generator[T, None, None]]
    ) -> AsyncGenerator[T, None]:
        async with self._lane() as lane:
            items = begin(lane.client)
            try:
                while (item := await lane.run(lambda: next(items, None))) is not None:
                    yield item
            finally:
                lane.thread.submit(items.close)

    @asynccontextmanager
    async def _lane(self) -> AsyncIterator["_Lane"]:
        if self._closed:
            raise VyreError(CLOSED)
        lane = self._idle.pop() if self._idle else _Lane(Client(self._url, self._key))
        self._busy.add(lane)
        try:
            yield lane
        except BaseException:
            lane.close()
            raise
        finally:
            self._busy.discard(lane)
        if self._closed:
            lane.close()
        else:
            self._idle.append(lane)


class _Lane:
    """A thread and a connection, so that no long wait holds up another operation.

    It imports asyncio only when used, as the CLI loads this package and must start quickly.
    """

    def __init__(self, client: Client) -> None:
        from concurrent.futures import ThreadPoolExecutor

        self.client = client
        self.thread: Executor = ThreadPoolExecutor(1, "vyre")

    async def run(self, work: Callable[[], T]) -> T:
        import asyncio

        return await asyncio.get_running_loop().run_in_executor(self.thread, work)

    def close(self) -> None:
        self.client.close()
        self.thread.shutdown(wait=False)
