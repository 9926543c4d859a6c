"""Runs one session on a device, for as long as the server's lease lasts.

Usage: python -m vyre_adapters.devices.warden HOME SESSION FENCE

It is the first process of a tree of its own (see `encrypted.py`), so its exit is the lock. It
talks to the server itself, and so outlives a restart of the device's daemon.
"""

import asyncio
import fcntl
import os
import resource
import sys
import time
from collections.abc import Awaitable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from msgspec.structs import replace

from vyre_adapters.devices import encrypted, messages, syncing
from vyre_adapters.devices.line import Line, splice, until_one_ends
from vyre_adapters.devices.uplink import Membership, TurnedAway, Uplink
from vyre_adapters.sandbox import sockets
from vyre_adapters.sessions.interface import Command, Stop
from vyre_adapters.sessions.local import LocalRunner
from vyre_kernel.contract import Unavailable

BACK_SOON = b"back soon"  # The last words of a daemon that was told to stop.
_FIRST_SECONDS = 60  # To get the first lease.
_RETRY_SECONDS = 0.5
_LAST_WORDS_SECONDS = 0.05
_RENEWALS = 4  # In the time of one lease.


def folder_of(home: Path, session: str) -> Path:
    return home / "leased" / session


def _now() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)  # It counts the time that a laptop sleeps.


class Warden:
    def __init__(self, home: Path, session: str, fence: int) -> None:
        self._home, self._session, self._fence = home, session, fence
        self._uplink = Uplink(Membership.load(home).server, home / "keys")
        self._folder = folder_of(home, session)
        self._open = self._folder / "open"
        installs = home / "providers"
        self._runner = LocalRunner(self._open / "sessions", vyre_home=home, installs=installs)
        self._seconds, self._lapses = _FIRST_SECONDS, _now() + _FIRST_SECONDS
        self._line: Line | None = None
        self._key: asyncio.Future[bytes] = asyncio.Future()
        self._mounted, self._linked = asyncio.Event(), asyncio.Event()

    async def run(self) -> None:
        duties = self._watch_lease(), self._watch_daemon(), self._mount(), self._stay_linked()
        await asyncio.gather(*map(self._lock_after, duties))

    async def _lock_after(self, duty: Awaitable[None]) -> NoReturn:
        """Nothing is tidied up first, so nothing can delay the lock."""
        failure = None
        try:
            await duty
        except Exception as error:
            failure = str(error) or type(error).__name__
        if self._line:
            self._line.send(messages.Quit(failure))
            await asyncio.sleep(_LAST_WORDS_SECONDS)
        os._exit(0)

    async def _watch_lease(self) -> None:
        while (left := self._lapses - _now()) > 0:  # noqa: ASYNC110 (timers stop during sleep)
            await asyncio.sleep(min(left, 1))

    async def _watch_daemon(self) -> None:
        """A daemon that dies ends this at once. One that was stopped has a lease's time."""
        away_until = 0.0
        while True:
            try:
                with sockets.address(self._home / "tether") as address:
                    streams = await asyncio.open_unix_connection(address)
                with Line(*streams) as tether:
                    if await tether.reader.read() != BACK_SOON:
                        return
                away_until = _now() + self._seconds
            except OSError:
                if _now() > away_until:
                    return
                await asyncio.sleep(_RETRY_SECONDS)

    async def _mount(self) -> None:
        process = await encrypted.mount(self._folder / "sealed", self._open, await self._key)
        for part in ("workspace", "ledger"):
            (self._open / part).mkdir(exist_ok=True)
        door = self._runner.listen(self._session)
        await asyncio.start_unix_server(self._pass_to_server, sock=door)
        self._mounted.set()
        await encrypted.ended(process)
        raise Unavailable("gocryptfs has stopped.")

    async def _pass_to_server(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        """While the server is away, a request waits: a provider would soon give its turn up."""
        with Line(reader, writer) as inside:
            while True:
                await self._linked.wait()
                with suppress(Unavailable), await self._uplink.dial(self._part("door")) as outside:
                    return await splice(inside, outside)
                await asyncio.sleep(_RETRY_SECONDS)

    def _part(self, part: messages.Part) -> messages.Leased:
        return messages.Leased(self._session, self._fence, part)

    async def _stay_linked(self) -> None:
        while True:
            try:
                async with asyncio.timeout(self._seconds / 2):
                    line = await self._uplink.dial(self._part("lease"))
            except TurnedAway:
                return
            except (Unavailable, TimeoutError):
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            self._line = line
            grants: asyncio.Queue[messages.Granted] = asyncio.Queue()
            orders: asyncio.Queue[messages.ToWarden] = asyncio.Queue()
            with suppress(ConnectionError, TimeoutError):
                await until_one_ends(
                    _sort(line, grants, orders), self._renew(line, grants), self._obey(line, orders)
                )
            self._linked.clear()
            line.cut()

    async def _renew(self, line: Line, grants: asyncio.Queue[messages.Granted]) -> None:
        """The time counts from the asking, so the lease lapses here before it does there."""
        while True:
            asked = _now()
            line.send(messages.Renew())
            async with asyncio.timeout(self._seconds / 2):
                granted = await grants.get()
            self._seconds, self._lapses = granted.seconds, asked + granted.seconds
            self._linked.set()
            if not self._key.done():
                self._key.set_result(granted.key)
            await asyncio.sleep(granted.seconds / _RENEWALS)

    async def _obey(self, line: Line, orders: asyncio.Queue[messages.ToWarden]) -> None:
        await self._mounted.wait()
        while not isinstance(opening := await orders.get(), messages.Open):
            await self._sync()
        spec = replace(opening.spec, workspace=str(self._open / "workspace"), agent=None)
        session = await self._runner.open(replace(spec, id=self._session), opening.cursor)
        line.send(messages.Opened())
        stored = asyncio.Semaphore(0)

        async def tell() -> None:
            async for batch in session.batches():
                line.send(messages.Output(batch))
                await stored.acquire()
            line.send(messages.Finished())
            await asyncio.Future()  # The server takes the last changes, and ends the lease.

        async def listen() -> None:
            while order := await orders.get():
                if isinstance(order, messages.Stored):
                    stored.release()
                elif isinstance(order, messages.Sync):
                    await self._sync()
                elif isinstance(order, Stop):
                    await session.stop()
                elif isinstance(order, Command):
                    session.command(order)

        await until_one_ends(tell(), listen())

    async def _sync(self) -> None:
        try:
            line = await self._uplink.dial(self._part("files"))
        except Unavailable as error:
            raise ConnectionError(str(error)) from None
        with line:
            folders = self._open / "workspace", self._open / "ledger"
            await syncing.exchange("device", line, self._home, *folders)


async def _sort(
    line: Line, grants: asyncio.Queue[messages.Granted], orders: asyncio.Queue[messages.ToWarden]
) -> None:
    while message := await line.receive(messages.ToWarden):
        if isinstance(message, messages.Granted):
            grants.put_nowait(message)
        else:
            orders.put_nowait(message)


async def _main(home: Path, session: str, fence: int) -> None:
    await Warden(home, session, fence).run()


def main(home: str, session: str, fence: str) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    folder = folder_of(Path(home), session)
    folder.mkdir(parents=True, exist_ok=True)
    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)  # An earlier warden is on its way out.
    asyncio.run(_main(Path(home), session, int(fence)))


if __name__ == "__main__":
    main(*sys.argv[1:])
