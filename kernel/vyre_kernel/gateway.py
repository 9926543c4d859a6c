"""How a module reaches the door and the store when no tool of its own is running."""

import asyncio
from collections.abc import AsyncIterable, Coroutine
from typing import TYPE_CHECKING, TypeVar

import structlog
from starlette.types import Receive, Scope, Send

from vyre_kernel.call import Along, ModuleWork, Reply
from vyre_kernel.chain import NOBODY, Chain
from vyre_kernel.faults import StoreFault
from vyre_kernel.transaction import Work
from vyre_kernel.values import JsonObject

if TYPE_CHECKING:
    from vyre_kernel.space import Space

S = TypeVar("S")


class Gateway:
    def __init__(self, space: "Space", module: str) -> None:
        self._space, self._module = space, module
        self._tasks: set[asyncio.Task[None]] = set()

    def use(self, service: type[S]) -> S:
        return self.work().use(service)

    def work(self, chain: Chain = NOBODY, *, writable: bool = True) -> ModuleWork:
        """For `async with`: a transaction of its own. Never open one while holding the writer."""
        return ModuleWork(self._space, self._module, self._space.transaction(writable), chain)

    def work_for(self, call: Work) -> ModuleWork:
        """The same for a read or a draft that must store something, under its own decision."""
        db = self._space.transaction(True)
        return ModuleWork(self._space, self._module, db, call.chain, call.decision)

    def now(self) -> int:
        return self._space.clock()

    def within(self, work: Work, chain: Chain) -> ModuleWork:
        """The transaction that `along` is handed, as this module's own work for `chain`."""
        return ModuleWork(self._space, self._module, work.db, chain, work.decision)

    async def call(
        self,
        chain: Chain,
        tool: str,
        arguments: JsonObject,
        *,
        key: str | None = None,
        body: AsyncIterable[bytes] | None = None,
        along: Along | None = None,
    ) -> Reply:
        """Calls a tool of the module's own, or one that it declared, as `chain` and the module."""
        space = self._space
        await space.ready.wait()
        chain = space.through(self._module, chain, tool)
        return await space.door.call(chain, tool, arguments, key=key, body=body, along=along)

    async def serve_mcp(self, chain: Chain, scope: Scope, receive: Receive, send: Send) -> None:
        """Answers one MCP request as `chain`, for a caller that the module has identified."""
        await self._space.ready.wait()
        await self._space.serve_mcp(chain, scope, receive, send)

    def start(self, job: Coroutine[object, object, object]) -> asyncio.Task[None]:
        """Runs `job` once every module is up, until it ends or the daemon stops."""

        async def run() -> None:
            await self._space.ready.wait()
            try:
                await job
            except StoreFault as fault:
                structlog.get_logger().error(str(fault), module=self._module)
            except Exception:
                structlog.get_logger().exception("background work failed", module=self._module)

        task = asyncio.create_task(run())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: job.close())  # It may have been stopped before it began.
        return task

    async def stop(self) -> None:
        while tasks := list(self._tasks):
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
