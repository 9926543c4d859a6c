"""A session on a device, as the server holds it.

Each lease has a higher fencing number than the one before. Every connection from the device names
that number, and all of them are cut when the lease ends, before anything runs in its place.
"""

import asyncio
import shutil
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from vyre_adapters.devices import messages, syncing
from vyre_adapters.devices.line import Line, until_one_ends
from vyre_adapters.sandbox import sockets
from vyre_adapters.sessions import frames
from vyre_adapters.sessions.interface import Batch, Command, Session, SessionSpec, Stop, Turn
from vyre_adapters.streams import pour
from vyre_kernel.contract import Unavailable, write_durably

START_SECONDS = 15  # Added to the first term, for a warden to start or to find its way back.
_STOP_SECONDS = 120  # For a stopped session to send its last output and changes.
_CONNECTIONS = 300  # A few more than a session's socket takes.
_TOOL_CALL = b'"tools/call"'


class Terms(Struct):
    """Kept in the session's folder, so that a restart neither ends a lease nor revives one."""

    device: str
    fence: int
    seconds: int
    ended: bool = False

    @classmethod
    def load(cls, folder: Path) -> "Terms | None":
        with suppress(FileNotFoundError):
            return msgspec.json.decode((folder / "lease").read_bytes(), type=cls)
        return None

    def save(self, folder: Path) -> None:
        write_durably(folder / "lease", msgspec.json.encode(self))


class Lease(Session):
    """It outlasts any connection that comes back in time."""

    def __init__(self, home: Path, folder: Path, terms: Terms, lost: Callable[[], None]) -> None:
        self._home, self._folder, self.terms, self._lost = home, folder, terms, lost
        self._wanted, self._opened, self._over = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._lines: set[Line] = set()
        self._line: Line | None = None
        self._syncing = asyncio.Lock()
        self._files: asyncio.Queue[tuple[Line, asyncio.Event] | None] = asyncio.Queue()
        self._batches: asyncio.Queue[Batch | None] = asyncio.Queue()
        self._unsettled: list[Command] = []  # Said again on each connection. Each is taken once.
        self._orders: asyncio.Queue[Command] = asyncio.Queue()
        self._failure: str | None = None
        self._timer = asyncio.get_running_loop().call_later(
            terms.seconds + START_SECONDS, self.lapse
        )

    @property
    def ended(self) -> bool:
        return self._over.is_set()

    async def begin(self) -> None:
        """With no ledger, the first exchange takes nothing from the device."""
        await asyncio.to_thread(shutil.rmtree, self._folder / "ledger", ignore_errors=True)
        (self._folder / "ledger").mkdir(mode=0o700, parents=True)
        await asyncio.to_thread(self.terms.save, self._folder)

    async def attach(self, spec: SessionSpec, cursor: str | None) -> "Lease":
        self._spec, self._cursor = spec, cursor
        self._batches, self._unsettled = asyncio.Queue(), []
        self._wanted.set()
        await until_one_ends(self._opened.wait(), self._over.wait())
        if self._failure:
            raise Unavailable(self._failure)
        return self

    def lapse(self) -> None:
        if self._wanted.is_set() and not self.ended:
            self._lost()
        self.end()

    def end(self, failure: str | None = None) -> None:
        if not self.ended:
            self._failure, self.terms.ended = failure, True
            self._over.set()
            self._timer.cancel()
            self._cut()
            self._batches.put_nowait(None)
            self._saving = asyncio.create_task(asyncio.to_thread(self.terms.save, self._folder))

    async def quiet(self) -> None:
        """Returns once it has ended for good, and nothing of the device's is being written."""
        await self._over.wait()
        async with self._syncing:
            await asyncio.shield(self._saving)

    def _cut(self) -> None:
        for line in self._lines:
            line.cut()
        self._line = None
        self._files.put_nowait(None)

    async def serve(self, part: messages.Part, line: Line, key: bytes) -> None:
        if part == "lease":
            self._cut()  # The others may have died unnoticed with the one that this replaces.
        if len(self._lines) >= _CONNECTIONS:
            return
        self._lines.add(line)
        try:
            if part == "lease":
                await until_one_ends(self._wanted.wait(), self._over.wait())
                await self._converse(line, key)
            elif part == "door":
                await self._pass_to_door(line)
            else:
                self._files.put_nowait((line, used := asyncio.Event()))
                await until_one_ends(used.wait(), self._over.wait())
        except Unavailable as error:
            self.end(str(error))
        finally:
            self._lines.discard(line)

    async def _converse(self, line: Line, key: bytes) -> None:
        if self.ended or line.writer.is_closing():
            return
        self._line, self._files = line, asyncio.Queue()
        news: asyncio.Queue[messages.Output | messages.Finished] = asyncio.Queue(1)
        await until_one_ends(
            self._hear(line, key, news), self._instruct(line), self._relay(line, news)
        )

    async def _hear(
        self, line: Line, key: bytes, news: asyncio.Queue[messages.Output | messages.Finished]
    ) -> None:
        while message := await line.receive(messages.FromWarden):
            if isinstance(message, messages.Renew):
                self._timer.cancel()
                self._timer = asyncio.get_running_loop().call_later(self.terms.seconds, self.lapse)
                line.send(messages.Granted(key, self.terms.seconds))
                await line.writer.drain()
            elif isinstance(message, messages.Opened):
                self._opened.set()
            elif isinstance(message, messages.Quit):
                if message.failure:
                    self.end(f"On your computer: {message.failure[:500]}")
                self.lapse()
            else:
                await news.put(message)

    async def _instruct(self, line: Line) -> None:
        await self._batches.join()  # The cursor is the one that is stored.
        await self._sync()
        line.send(messages.Open(self._spec, self._cursor))
        orders = self._orders = asyncio.Queue[Command]()
        for command in self._unsettled:
            orders.put_nowait(command)
        while command := await orders.get():
            if isinstance(command, Turn):
                await self._sync()
            line.send(command)

    async def _relay(
        self, line: Line, news: asyncio.Queue[messages.Output | messages.Finished]
    ) -> None:
        """A turn ends for the chat only once its changes are here."""
        while isinstance(message := await news.get(), messages.Output):
            if any(isinstance(frame, frames.TurnEnd) for frame in message.batch.frames):
                await self._sync()
                self._unsettled = [one for one in self._unsettled if isinstance(one, Stop)]
            self._cursor = message.batch.cursor
            self._batches.put_nowait(message.batch)
            await self._batches.join()
            line.send(messages.Stored())
        await self._sync()
        self.end()

    async def _sync(self) -> None:
        async with self._syncing:
            if self._line is None:
                raise ConnectionError("the device is away")
            self._line.send(messages.Sync())
            if (dialled := await self._files.get()) is None:
                raise ConnectionError("the device is away")
            line, used = dialled
            folders = Path(self._spec.workspace), self._folder / "ledger"
            try:
                await syncing.exchange("server", line, self._home, *folders)
            finally:
                used.set()

    async def _sync_whole(self) -> None:
        """Goes on if the caller hangs up, since the warden does."""

        async def sync() -> bool:
            try:
                await self._sync()
            except Unavailable as error:
                self.end(str(error))
            except OSError:
                return False
            return not self.ended

        if not await asyncio.shield(sync()):
            raise ConnectionError("the workspace was not synced")

    async def _pass_to_door(self, device: Line) -> None:
        """Vyre's tools work on the server's copy, so it is synced before and after each call."""
        tail, called = b"", False

        async def before_request(chunk: bytes) -> None:
            nonlocal tail, called
            seen, tail = tail + chunk, (tail + chunk)[1 - len(_TOOL_CALL) :]
            if _TOOL_CALL in seen:
                called = True
                await self._sync_whole()

        async def before_reply(chunk: bytes) -> None:
            nonlocal called
            if called:
                called = False
                await self._sync_whole()

        with sockets.address(self._folder / "door") as address:
            streams = await asyncio.open_unix_connection(address)
        with Line(*streams) as door:
            await until_one_ends(
                pour(device.reader, door.writer, before_request),
                pour(door.reader, device.writer, before_reply),
            )

    async def batches(self) -> AsyncIterator[Batch]:
        batches = self._batches
        while not (self.ended and batches.empty()) and (batch := await batches.get()):
            yield batch
            batches.task_done()
        await self.quiet()
        if self._failure:
            yield Batch([frames.Error("crashed", self._failure)], self._cursor or "")

    def command(self, command: Command) -> None:
        self._unsettled.append(command)
        self._orders.put_nowait(command)

    async def stop(self, *, at_once: bool = False) -> None:
        if at_once:
            self.end()
        else:
            self.command(Stop())
            asyncio.get_running_loop().call_later(_STOP_SECONDS, self.end)

    async def detach(self) -> None:
        self._wanted.clear()
        self._opened.clear()
        self._cut()
