"""A session on this machine: a connection to its keeper, and the driver that reads it."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from vyre_adapters.sandbox import sockets
from vyre_adapters.sessions.drivers.base import State
from vyre_adapters.sessions.frames import Frame
from vyre_adapters.sessions.interface import Batch, Command, Session, Stop, Turn
from vyre_adapters.sessions.providers import driver_for
from vyre_kernel.contract import TooLarge, Unavailable
from vyre_proof.versions import newer

FORMAT = 1  # Of a spool. A keeper outlives the daemon that started it, and so an upgrade.
START_SECONDS = 120.0  # A provider that says nothing for this long while starting is ended.
INTERRUPT_SECONDS = 10.0  # So is one that has not ended its turn this long after an interrupt.
TURN_BYTES = 24 << 20
_UNSTORED_BYTES = 1 << 18


class Cursor(Struct):
    entry: int
    state: State


class Start(Struct):
    """A spool's first entry."""

    state: State
    frames: list[Frame]  # The end of whatever the last process left unfinished.
    format: int = FORMAT


def read_start(line: bytes) -> Start:
    if refusal := newer(line, "A running chat's spool", FORMAT):
        raise Unavailable(refusal)
    return msgspec.json.decode(line, type=Start)


class Attached(Session):
    def __init__(
        self, folder: Path, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, start: Start
    ) -> None:
        self._folder = folder
        self._reader, self._writer = reader, writer
        self._driver = driver_for(start.state)
        self._entry = 0
        self._detached = False
        self._deadline: asyncio.TimerHandle | None = None
        self._awaited = ""

    @classmethod
    async def connect(cls, folder: Path) -> "Attached | None":
        try:
            with sockets.address(folder) as address:
                reader, writer = await asyncio.open_unix_connection(address, limit=TURN_BYTES)
        except (FileNotFoundError, ConnectionError):
            return None
        with ExitStack() as failing, suppress(ConnectionError, asyncio.IncompleteReadError):
            failing.callback(writer.close)
            start = read_start(await reader.readuntil())
            failing.pop_all()
            return cls(folder, reader, writer, start)
        return None

    def follow(self, cursor: Cursor | None) -> None:
        if cursor and cursor.state.run == self._driver.state.run:
            self._driver, self._entry = driver_for(cursor.state), cursor.entry
        self._tell(b"follow %d" % self._entry)

    def finished_at(self, cursor: Cursor | None) -> bool:
        """Whether the cursor has seen this process end, so that the keeper is about to go."""
        run = self._driver.state.run
        return cursor is not None and (cursor.state.run, cursor.state.phase) == (run, "ended")

    async def batches(self) -> AsyncIterator[Batch]:
        try:
            self._supervise()
            stored, unstored_bytes = self._standing(), 0
            async for entries in self._entries():
                unstored_bytes += sum(map(len, entries))
                for entry in entries:
                    self._feed(*entry.split(b" ", 2))
                for number, line in self._driver.writes:
                    self._tell(b"write %d %s" % (number, line))
                self._driver.writes.clear()
                self._supervise()
                # What shows nothing stays with the keeper, and is stored with the next that does.
                shows = self._driver.frames or self._standing() != stored
                leaving = self._driver.state.phase == "ended"  # The keeper stays until it is empty.
                if shows or leaving or unstored_bytes > _UNSTORED_BYTES:
                    stored, unstored_bytes = self._standing(), 0
                    yield self._batch()
                    self._tell(b"stored %d" % self._entry)
            if self._driver.state.phase != "ended" and await self._keeper_died():
                self._driver.exited("Its keeper was ended.")
                yield self._batch()
        finally:
            await self.detach()

    def _standing(self) -> tuple[object, ...]:
        """What the next process starts from, if a reboot takes the keeper."""
        state = self._driver.state
        return state.phase, state.conversation, state.resumable, state.turn

    async def _keeper_died(self) -> bool:
        """The connection also ends when this lets go, or when another follows in its place."""
        return not self._detached and not await alive(self._folder)

    async def _entries(self) -> AsyncIterator[list[bytes]]:
        unread = bytearray()
        with suppress(ConnectionError):
            while data := await self._reader.read(1 << 18):
                unread += data
                if b"\n" in data:
                    *entries, rest = bytes(unread).split(b"\n")
                    unread = bytearray(rest)
                    yield entries

    def _feed(self, number: bytes, kind: bytes, payload: bytes) -> None:
        driver = self._driver
        if int(number) != self._entry + 1:
            # The cursor is older than what was reported stored, so the state cannot be trusted.
            driver.give_up("Part of this session's output is missing, so Vyre ended it.")
        self._entry = int(number)
        match kind:
            case b"start":
                driver.frames += msgspec.json.decode(payload, type=Start).frames
                driver.greet()
            case b"output":
                driver.read(payload)
            case b"overlong":
                driver.give_up("It wrote a message of more than 32 MB, so Vyre ended it.")
            case b"command":
                driver.obey(msgspec.json.decode(payload, type=Command))
            case b"exit":
                if driver.resuming:  # What it had saved may be what made it fail.
                    driver.forget()
                code, _, last_words = payload.decode(errors="replace").partition(" ")
                driver.exited(f"Its exit code was {code}. {last_words}".strip())

    def _batch(self) -> Batch:
        frames, self._driver.frames = self._driver.frames, []
        cursor = Cursor(self._entry, self._driver.state)
        return Batch(frames, msgspec.json.encode(cursor).decode())

    def _supervise(self) -> None:
        state = self._driver.state
        if state.phase == "stopping":
            self._tell(b"stop -")
        awaited, seconds = "", 0.0
        if state.phase == "starting":
            awaited, seconds = "the handshake", START_SECONDS
        elif state.interrupted:
            awaited, seconds = f"the end of {state.turn}", INTERRUPT_SECONDS
        if awaited != self._awaited:
            self._awaited = awaited
            if self._deadline:
                self._deadline.cancel()
            if awaited:
                loop = asyncio.get_running_loop()
                self._deadline = loop.call_later(seconds, self.command, Stop(stalled=True))

    def _tell(self, line: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(line + b"\n")

    def command(self, command: Command) -> None:
        text = msgspec.json.encode(command)
        if len(text) > TURN_BYTES:
            raise TooLarge(f"A message with its images may have at most {TURN_BYTES >> 20} MB.")
        id = b"turn" + command.id.encode() if isinstance(command, Turn) else secrets.token_bytes(8)
        self._tell(b"command %s %s" % (id.hex().encode(), text))

    async def stop(self, *, at_once: bool = False) -> None:
        self.command(Stop())
        self._tell(b"kill -" if at_once else b"stop -")

    async def detach(self) -> None:
        self._detached = True
        if self._deadline:
            self._deadline.cancel()
        self._writer.close()
        with suppress(ConnectionError):
            await self._writer.wait_closed()


async def alive(folder: Path) -> bool:
    try:
        session = await Attached.connect(folder)
    except Unavailable:  # It runs, in a newer format.
        return True
    if session:
        await session.detach()
    return session is not None
