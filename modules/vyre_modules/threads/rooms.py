"""Every chat in which something runs. It finds them again after a restart."""

import asyncio
import importlib
import sys
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING

from vyre_kernel.contract import (
    About,
    Access,
    Call,
    Chain,
    Event,
    Gateway,
    JsonObject,
    Kind,
    ModuleWork,
    NotFound,
    Unavailable,
)
from vyre_modules.threads.access import OneThread, writable_thread
from vyre_modules.threads.manifest import module

if TYPE_CHECKING:
    from vyre_adapters.devices.fleet import Fleet
    from vyre_adapters.sessions.local import LocalRunner
    from vyre_modules.threads.room import Room

IDLE_PROVIDERS = 8  # Beyond this many, the one that has been idle longest sleeps early.
_RETRY_SECONDS = 5
_SHOWING_SECONDS = 0.3
_SERVING_A_PROVIDER = ("mcp", "vyre_adapters.http_pool")  # Its tools, then its first prompt.


class Rooms:
    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway
        self.open: dict[str, Room] = {}
        self.survivors: set[str] = set()  # Sessions that outlived the last daemon.
        self.narrowings = 0  # How often power has been taken away from anybody.
        self._home = gateway.use(About).home
        self.folder = self._home.root / "sessions"
        self._found = asyncio.Event()

    @cached_property
    def runner(self) -> "LocalRunner":
        from vyre_adapters.sessions.local import LocalRunner

        root = self._home.root
        return LocalRunner(self.folder, vyre_home=root, installs=root / "providers")

    @cached_property
    def fleet(self) -> "Fleet":
        from vyre_adapters.devices.fleet import fleet_of

        return fleet_of(self._home.root)

    def wake(self, thread: str) -> "Room":
        from vyre_modules.threads.room import Room

        if thread not in self.open:
            self.open[thread] = Room(self, thread)
            self.gateway.start(self._run(self.open[thread]))
        self.open[thread].wake()
        return self.open[thread]

    async def _run(self, room: "Room") -> None:
        try:
            await self._found.wait()
            while True:
                try:
                    return await room.run()
                except NotFound:  # The chat was erased meanwhile.
                    return None
                except Unavailable:  # The store cannot be written.
                    await asyncio.sleep(_RETRY_SECONDS)
        finally:
            room.attached.set()
            del self.open[room.thread]

    def load_libraries(self, after: float = 0) -> None:
        """They take a second, which can pass while a person writes or a provider starts."""

        async def load() -> None:
            await asyncio.sleep(after)
            for name in _SERVING_A_PROVIDER:
                await asyncio.to_thread(importlib.import_module, name)

        if not all(name in sys.modules for name in _SERVING_A_PROVIDER):
            self.gateway.start(load())

    def expect_turn(self) -> None:
        """Somebody looks at chats. What they look at is served first."""
        self.load_libraries(after=_SHOWING_SECONDS)

    def make_room(self) -> None:
        idle = [
            live
            for room in self.open.values()
            for seat, live in room.lives.items()
            if room.busy != seat and not live.stopping and not live.ended.is_set()
        ]
        for live in sorted(idle, key=lambda live: -live.used)[IDLE_PROVIDERS:]:
            live.stopping = True
            self.gateway.start(live.stop())

    async def resume(self) -> None:
        db = self.gateway.work(writable=False).db
        try:
            running = await self.runner.running() if self.folder.exists() else []
            waiting = {row[0] for row in await db.rows("SELECT DISTINCT thread FROM thread_turns")}
            for session in running:
                if seat := await db.row(
                    "SELECT thread FROM thread_seats WHERE session = ?", session
                ):
                    self.survivors.add(session)
                    waiting.add(seat[0])
                else:
                    await self.runner.erase(session)
        finally:
            self._found.set()
        for thread in waiting:
            self.wake(thread)

    async def guard(self) -> None:
        """Whenever any power is taken away, checks each running session again."""
        while True:
            with self.gateway.use(Access).narrowed.listen() as narrowings:
                heard = False
                while await narrowings.get():
                    heard, self.narrowings = True, self.narrowings + 1
                    if narrowings.empty():
                        await asyncio.gather(*(room.recheck() for room in list(self.open.values())))
            if not heard:  # The daemon is stopping. Otherwise this only fell behind.
                return

    async def erase(self, thread: str, sessions: list[str]) -> None:
        lives = self.open[thread].lives.values() if thread in self.open else ()
        for live in [live for live in lives if live.spec.id in sessions]:
            await live.stop()
        for session in sessions:
            await self.fleet.erase(session)
            await self.runner.erase(session)


@module.lifespan
async def rooms(work: ModuleWork) -> AsyncIterator[Rooms]:
    gateway = work.use(Gateway)
    every = Rooms(gateway)
    gateway.start(every.resume())
    gateway.start(every.guard())
    yield every


def wake_on_commit(work: ModuleWork, thread: str) -> None:
    work.db.on_commit(partial(work.use(Rooms).wake, thread))


@module.tool(kind=Kind.READ, resource="threads", needs=writable_thread, internal=True)
async def may_work(call: Call, args: OneThread) -> JsonObject:
    """Succeed only if every link of the chain may take a turn in the chat."""
    return {}


@module.on("thread.erased", "sessions.ended")
async def clear_away(work: ModuleWork, event: Event) -> None:
    """Processes and folders go once the commit is durable, and still go after a crash."""
    if event.data is None:
        return
    await work.use(Rooms).erase(event.resource.removeprefix("threads/"), event.data["sessions"])
    if workspace := event.data.get("workspace"):
        removing = (Chain((event.chain.person,)), "workspaces.remove", {"workspace": workspace})
        with suppress(NotFound):  # A job's may have been cleared away.
            await work.use(Gateway).call(*removing)
