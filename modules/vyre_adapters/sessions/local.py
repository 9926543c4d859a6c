"""Runs sessions on this machine.

A session's folder has `home` (its HOME), `door` (the socket that the sandbox reaches), `keeper`
(the keeper's socket) and `config`. The sandbox can write only to the first.
"""

import asyncio
import re
import secrets
import shutil
import socket
import sys
from asyncio.subprocess import DEVNULL, PIPE
from dataclasses import replace
from pathlib import Path
from weakref import WeakValueDictionary

import msgspec

from vyre_adapters.sandbox import Sandbox, check, erase_folder, listen, processes
from vyre_adapters.sessions import engine, install, launches
from vyre_adapters.sessions.attached import Attached, Cursor, Start, alive
from vyre_adapters.sessions.drivers.base import State
from vyre_adapters.sessions.interface import Session, SessionSpec
from vyre_adapters.sessions.providers import PROVIDERS, driver_for, provider
from vyre_kernel.contract import Invalid, Unavailable

LONELY_SECONDS = 12 * 3600  # A keeper that no daemon follows for this long ends itself.
_KEEPER = Path(__file__).with_name("keeper.py")


class LocalRunner:
    def __init__(
        self, folder: Path, *, vyre_home: Path, installs: Path, lonely_seconds: int = LONELY_SECONDS
    ) -> None:
        self._folder = folder.resolve()
        self._vyre_home = vyre_home
        self._installs = installs
        self._lonely_seconds = lonely_seconds
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def listen(self, session: str) -> socket.socket:
        """The socket on which to serve the session its model, its tools and the web."""
        return listen(self._place(session) / "door")

    def sandbox(self, spec: SessionSpec) -> Sandbox:
        """The session's workspace, HOME and web proxy, for a terminal or a single command."""
        place = self._place(spec.id)
        for part in ("home", "door"):
            (place / part).mkdir(mode=0o700, parents=True, exist_ok=True)
        if spec.authority:
            (place / "authority.pem").write_text(spec.authority)
        return Sandbox(
            vyre_home=self._vyre_home,
            workspace=Path(spec.workspace),
            home=place / "home",
            door=place / "door",
            authority=place / "authority.pem" if spec.authority else None,
        )

    async def open(self, spec: SessionSpec, cursor: str | None) -> Session:
        stored = msgspec.json.decode(cursor, type=Cursor) if cursor else None
        keeper = self._place(spec.id) / "keeper"
        async with self._locks.setdefault(spec.id, asyncio.Lock()):
            session = await Attached.connect(keeper)
            if session and session.finished_at(stored):
                await session.detach()
                session = None
            if session is None:
                await self._start(spec, _successor(spec, stored))
                session = await Attached.connect(keeper)
            if session is None:
                raise Unavailable("The session's keeper did not start.")
            session.follow(stored)
            return session

    async def running(self) -> list[str]:
        keepers = sorted(self._folder.glob("*/keeper"))
        return [keeper.parent.name for keeper in keepers if await alive(keeper)]

    async def erase(self, session: str) -> None:
        place = self._place(session)
        async with self._locks.setdefault(session, asyncio.Lock()):
            if attached := await Attached.connect(place / "keeper"):
                attached.follow(None)
                await attached.stop()
                async for _ in attached.batches():
                    pass
            await erase_folder(place / "home", self._vyre_home)
            if place.exists():
                await asyncio.to_thread(shutil.rmtree, place)

    def _place(self, session: str) -> Path:
        if not re.fullmatch(r"[\w-]{1,200}", session, re.ASCII):
            raise Invalid("A session's id has only letters, digits, - and _.")
        return self._folder / session

    async def _start(self, spec: SessionSpec, start: Start) -> None:
        await check(self._vyre_home)
        box, command = await asyncio.to_thread(self._prepare, spec, start.state.conversation)
        folder = self._place(spec.id) / "keeper"
        with listen(folder) as listener:
            settings = str(listener.fileno()), str(folder), str(self._lonely_seconds)
            process = await processes.start(
                box,
                ["sh", "-c", launches.PRELUDE, "sh", *command],
                (PIPE, DEVNULL, DEVNULL),
                through=[sys.executable, "-I", "-S", str(_KEEPER), *settings],
                pass_fds=[listener.fileno()],
            )
        await process.communicate(msgspec.json.encode(start) + b"\n")

    def _prepare(self, spec: SessionSpec, resume: str) -> tuple[Sandbox, list[str]]:
        if spec.provider == engine.NAME:
            shown, command = engine.launch(spec)
            launch = launches.Launch(command, {})
        elif spec.agent and spec.provider not in PROVIDERS:
            launch = launches.configured(spec, spec.agent)
            shown = {inside: Path(path) for inside, path in spec.agent.read_only.items()}
            command = launch.arguments
        else:
            launch = provider(spec.provider).launch(spec, resume)
            folder, program = install.located(spec.provider, self._installs)
            shown, command = {launches.INSTALL: folder}, [program, *launch.arguments]
        box = self.sandbox(spec)
        config = self._place(spec.id) / "config"
        shutil.rmtree(config, ignore_errors=True)
        (config / "home").mkdir(parents=True)
        (config / "AGENTS.md").write_text(spec.instructions, encoding="utf-8")
        for name, text in launch.home.items():
            (config / "home" / name).parent.mkdir(parents=True, exist_ok=True)
            (config / "home" / name).write_text(text, encoding="utf-8")
        shown[launches.CONFIG] = config
        return replace(box, read_only=shown, env=launch.env, masked=launch.masked), command


def _successor(spec: SessionSpec, stored: Cursor | None) -> Start:
    state = State(secrets.token_hex(6), spec.provider, spec.model, spec.ask_first, spec.unattended)
    if stored is None:
        return Start(state, [])
    last = driver_for(stored.state)
    if last.state.turn is not None:
        last.exited("The machine restarted, or Vyre was away for too long.")
    state.block = last.state.block
    if last.state.provider == spec.provider and last.state.resumable:
        state.conversation, state.resumable = last.state.conversation, True
    return Start(state, last.frames)
