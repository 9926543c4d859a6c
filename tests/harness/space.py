"""A Space and its door in the test's own process, with a clock that the test moves."""

import asyncio
import importlib
import socket
from contextlib import ExitStack, asynccontextmanager, nullcontext

import uvicorn
from anyio.from_thread import start_blocking_portal
from structlog.testing import capture_logs

from tests.harness.callers import Person
from vyre_door.app import App
from vyre_door.door import Door
from vyre_kernel.chain import Chain
from vyre_kernel.grants import Grant
from vyre_kernel.home import Home
from vyre_kernel.space import open_space
from vyre_kernel.values import new_id, wall_clock

CORE = ("audit", "gate", "keys", "system")


class _Server(uvicorn.Server):
    capture_signals = nullcontext

    def __init__(self, app):
        super().__init__(uvicorn.Config(app, lifespan="off", ws="none", log_config=None))
        self.ending = asyncio.Event()

    async def main_loop(self):
        await self.ending.wait()


class LocalSpace:
    """Stands where a `Daemon` does, so people and agents call it over HTTP.

    `modules` are `Module` objects or the names of built-in ones. `CORE` is always there.
    """

    def __init__(self, home, *modules):
        self.home, self.port, self.now = home, 0, wall_clock()
        self.modules = [
            importlib.import_module(f"vyre_modules.{one}").module if isinstance(one, str) else one
            for one in dict.fromkeys((*CORE, *modules))
        ]
        self.cleanup, self._running = ExitStack(), ExitStack()

    def start(self):
        self._running.enter_context(self._portal.wrap_async_context_manager(self._serve()))
        return self

    def stop(self):
        self._running.close()

    def restart(self):
        self.stop()
        return self.start()

    def run(self, function, *arguments):
        """Runs a function or a coroutine function on the Space's loop."""
        return self._portal.call(function, *arguments)

    def change(self, function):
        """Runs `await function(work)` in a transaction."""

        async def commit():
            async with self.space.work() as work:
                return await function(work)

        return self.run(commit)

    def rows(self, sql, *parameters):
        return [tuple(row) for row in self.run(self.space.store.read, sql, parameters)]

    def call(self, links, tool, /, **arguments):
        """The door's `Reply` to a chain that no credential gives."""
        return self.run(self.space.door.call, Chain(tuple(links)), tool, arguments)

    def advance(self, milliseconds):
        """Moves the clock, and wakes the timers that would have fired."""
        self.now += milliseconds
        self.run(self.space.worker.expire)
        self.run(self.space.jobs._changed.set)

    def set_up(self, name="Owner"):
        return Person(self, (self.home / "keys/setup.code").read_text(), name)

    def add_person(self, name, role="role:member"):
        issue = self.space.entrance.issue_code
        code = self.change(lambda work: issue(work, "invite", new_id("person:"), role))
        return Person(self, code, name)

    def link(self, name):
        """The link of the live principal with this name."""
        known = self.space.identity.principals.values()
        return next(one.id for one in known if one.name == name and not one.revoked)

    def grant(self, subject, actions, resource, **terms):
        grant = Grant(new_id("g_"), subject, frozenset(actions), resource, **terms)
        self.change(lambda work: self.space.access.grant(work, grant))
        return grant

    def complaints(self):
        return [line for line in self._log if line["log_level"] in ("error", "exception")]

    @asynccontextmanager
    async def _serve(self):
        home = Home(self.home)
        with home.lock(), socket.create_server(("127.0.0.1", self.port)) as listener:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.port = listener.getsockname()[1]
            self.url = f"http://localhost:{self.port}"
            async with open_space(home, self.url, clock=lambda: self.now) as self.space:
                app = App(Door(self.space), self.port)
                async with self.space.running(self.modules):
                    server = _Server(app)
                    serving = asyncio.create_task(server.serve([listener]))
                    yield
                    self.space.wind_down()
                    server.ending.set()
                    await serving
                    await app.close()

    def __enter__(self):
        with ExitStack() as stack:
            self._log = stack.enter_context(capture_logs())
            self._portal = stack.enter_context(start_blocking_portal())
            stack.callback(self.stop)
            stack.enter_context(self.cleanup)
            self.start()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error):
        self._stack.close()
