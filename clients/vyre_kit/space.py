"""A real Space and its door, served on loopback from a thread of this process."""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any, Self, TypeVar

import uvicorn
from anyio.from_thread import start_blocking_portal

from vyre_door.app import App
from vyre_door.door import Door
from vyre_kernel.home import Home
from vyre_kernel.module import Module
from vyre_kernel.space import open_space
from vyre_kernel.transaction import Work
from vyre_kernel.values import new_id, wall_clock
from vyre_kit.callers import Person

T = TypeVar("T")


class _Server(uvicorn.Server):
    def __init__(self, app: App) -> None:
        super().__init__(uvicorn.Config(app, lifespan="off", ws="none", log_config=None))
        self.ending = asyncio.Event()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    async def main_loop(self) -> None:
        await self.ending.wait()


class ServedSpace:
    """For `with`. Its clock stands still until `advance` moves it."""

    def __init__(self, home: Path, modules: Sequence[Module]) -> None:
        self.home, self.modules = home, modules
        self.url, self.port, self.now = "", 0, wall_clock()
        self.cleanup, self._running = ExitStack(), ExitStack()

    def start(self) -> Self:
        self._running.enter_context(self._portal.wrap_async_context_manager(self._serve()))
        return self

    def stop(self) -> None:
        self._running.close()

    def restart(self) -> Self:
        self.stop()
        return self.start()

    def run(self, function: Callable[..., object], *arguments: object) -> Any:
        """Runs a function or a coroutine function on the Space's loop."""
        return self._portal.call(function, *arguments)

    def change(self, function: Callable[[Work], Awaitable[T]]) -> T:
        """Runs `await function(work)` in a transaction."""

        async def commit() -> T:
            async with self.space.work() as work:
                return await function(work)

        return self._portal.call(commit)

    def rows(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        return [tuple(row) for row in self.run(self.space.store.read, sql, parameters)]

    def advance(self, milliseconds: int) -> None:
        """Moves the clock, and wakes the timers that would have fired."""
        self.now += milliseconds
        self.run(self.space.worker.expire)
        self.run(self.space.jobs.wake)

    def set_up(self, name: str = "Owner") -> Person:
        return Person(self, (self.home / "keys/setup.code").read_text(), name)

    def add_person(self, name: str, role: str = "role:member") -> Person:
        issue = self.space.entrance.issue_code
        code = self.change(lambda work: issue(work, "invite", new_id("person:"), role))
        return Person(self, code, name)

    @asynccontextmanager
    async def _serve(self) -> AsyncIterator[None]:
        home = Home(self.home)
        with home.lock(), socket.create_server(("127.0.0.1", self.port)) as listener:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.port = listener.getsockname()[1]
            self.url = f"http://localhost:{self.port}"
            async with open_space(home, self.url, clock=lambda: self.now) as space:
                self.space, app = space, App(Door(space), self.port)
                async with space.running(self.modules):
                    server = _Server(app)
                    serving = asyncio.create_task(server.serve([listener]))
                    yield
                    space.wind_down()
                    server.ending.set()
                    await serving
                    await app.close()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal())
            stack.callback(self.stop)
            stack.enter_context(self.cleanup)
            self.start()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()
