"""What `vyred` does on a device. It decides nothing.

It passes local HTTP to the server, keeps the server's checkpoints, and starts a warden for each
session that the server leases to it.
"""

import asyncio
import os
import random
import socket
import sys
from asyncio.subprocess import DEVNULL
from collections.abc import AsyncIterator, Coroutine, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from itertools import count
from pathlib import Path

import structlog

from vyre_adapters.devices import encrypted, messages, warden
from vyre_adapters.devices.line import Line, splice, until_one_ends
from vyre_adapters.devices.uplink import Membership, TurnedAway, Uplink
from vyre_adapters.sandbox import erase_folder, listen
from vyre_adapters.streams import CHUNK_BYTES
from vyre_kernel.contract import Unavailable, to_json, write_durably
from vyre_proof import Unverified
from vyre_proof.witnessing import Seen

_CHECKPOINT_PINGS = 20
_LONGEST_RETRY_SECONDS = 15
_LINGER_SECONDS = 5
_PONG_SECONDS = 15


class Resident:
    def __init__(self, home: Path) -> None:
        self._home = home
        self.membership = Membership.load(home)
        self._uplink = Uplink(self.membership.server, home / "keys")
        self._checkpoint = home / "keys" / "checkpoint"
        self._doubt = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        self._tethers: set[Line] = set()
        self._log = structlog.get_logger()

    @asynccontextmanager
    async def running(self, listeners: Sequence[socket.socket]) -> AsyncIterator[None]:
        servers = [await asyncio.start_server(self._accept, sock=one) for one in listeners]
        if sys.platform == "linux":
            tether = listen(self._home / "tether")
            servers.append(await asyncio.start_unix_server(self._tether, sock=tether))
        self._start(self._stay_present())
        yield
        for server in servers:
            server.close()
        for line in self._tethers:
            line.writer.write(warden.BACK_SOON)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _start(self, job: Coroutine[object, object, None]) -> None:
        self._tasks.add(task := asyncio.create_task(job))
        task.add_done_callback(self._tasks.discard)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._start(self._pass_on(Line(reader, writer)))

    def _tether(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async def hold(line: Line) -> None:
            self._tethers.add(line)
            with line, suppress(OSError):
                await line.reader.read()
            self._tethers.discard(line)
            self._doubt.set()  # A warden may have ended because the server is out of reach.

        self._start(hold(Line(reader, writer)))

    async def _pass_on(self, client: Line) -> None:
        """The server checks each request's credential. Nothing here is kept or sent again."""
        with client:
            try:
                with await self._uplink.dial(messages.Api()) as server:
                    await splice(client, server)
            except Unavailable as error:
                await _refuse(client, error)

    async def _stay_present(self) -> None:
        failures, told = 0, ""
        while True:
            try:
                with await self._uplink.dial(await self._presence()) as line:
                    self._log.info("connected", server=self.membership.url)
                    failures, told = 0, ""
                    pongs: asyncio.Queue[messages.Pong] = asyncio.Queue()
                    await until_one_ends(self._ping(line, pongs), self._listen(line, pongs))
            except (Unavailable, OSError) as error:
                cause = str(error) or "the server stopped answering"
                if cause != told:
                    self._log.warning("not connected", cause=cause)
                told = cause
                if isinstance(error, TurnedAway) and error.why == "revoked":
                    for session in self._sessions():
                        await self._erase(session)
            failures += 1
            wait = min(failures**2 / 4, _LONGEST_RETRY_SECONDS)
            await asyncio.sleep(random.uniform(wait / 2, wait))

    def _sessions(self) -> list[str]:
        return [folder.name for folder in warden.folder_of(self._home, "").glob("*")]

    async def _presence(self) -> messages.Presence:
        try:
            await encrypted.check(self._home)
        except Unavailable as problem:
            return messages.Presence(str(problem), self._sessions())
        return messages.Presence(None, self._sessions())

    async def _ping(self, line: Line, pongs: asyncio.Queue[messages.Pong]) -> None:
        for number in count():
            self._doubt.clear()
            with self._raising_alarm():
                seen = None if number % _CHECKPOINT_PINGS else self._kept()
                line.send(messages.Ping(seen.size if seen else None))
                shown = (await asyncio.wait_for(pongs.get(), _PONG_SECONDS)).checkpoint
                if seen and shown:
                    write_durably(self._checkpoint, seen.advance(shown).to_keep())
            with suppress(TimeoutError):
                await asyncio.wait_for(self._doubt.wait(), messages.PING_SECONDS)

    async def _listen(self, line: Line, pongs: asyncio.Queue[messages.Pong]) -> None:
        while message := await line.receive(messages.Pong | messages.Run | messages.Erase):
            if isinstance(message, messages.Run):
                self._start(self._run(message))
            elif isinstance(message, messages.Erase):
                self._start(self._erase(message.session))
            else:
                pongs.put_nowait(message)

    def _kept(self) -> Seen:
        """The CLI keeps its checkpoints in the same file."""
        kept = self._checkpoint.read_bytes() if self._checkpoint.exists() else None
        return Seen.parse(kept, (self._home / "keys" / "log.pub").read_text())

    @contextmanager
    def _raising_alarm(self) -> Iterator[None]:
        try:
            yield
        except Unverified as fault:
            self._log.error("the server's history has changed", fault=str(fault))
            with suppress(FileNotFoundError):
                os.utime(self._checkpoint, (0, 0))  # So that the next command looks, and says it.

    async def _run(self, order: messages.Run) -> None:
        """The process is not ended with this task: a warden ends itself."""
        await asyncio.create_subprocess_exec(
            *await encrypted.check(self._home),
            *(sys.executable, "-P", "-m", warden.__name__),
            *(self._home, order.session, str(order.fence)),
            stdin=DEVNULL,
            stdout=DEVNULL,
            stderr=DEVNULL,
            cwd="/",
            start_new_session=True,
        )

    async def _erase(self, session: str) -> None:
        await erase_folder(warden.folder_of(self._home, session), self._home)


async def _refuse(client: Line, error: Unavailable) -> None:
    told, status = error.describe(), b"503 Service Unavailable"
    if isinstance(error, TurnedAway) and error.why == "revoked":
        told["code"], status = "unauthenticated", b"401 Unauthorized"
    body = to_json({"error": told})
    head = b"HTTP/1.1 %b\r\ncontent-type: application/json\r\nconnection: close\r\n" % status
    client.writer.write(b"%bcontent-length: %d\r\n\r\n%b" % (head, len(body), body))
    with suppress(OSError):  # Closing with the request unread would reset the connection.
        async with asyncio.timeout(_LINGER_SECONDS):
            while await client.reader.read(CHUNK_BYTES):
                pass
