"""An MCP server as a command in the sandbox. It starts when needed, and stops when idle."""

import asyncio
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from vyre_adapters import sandbox
from vyre_adapters.children import Child
from vyre_adapters.http import REPLY_BYTES
from vyre_adapters.mcp_client import LIST_CHANGED, Failed
from vyre_adapters.mcp_tunnels import Dial, tunnels
from vyre_adapters.untrusted_json import object_in
from vyre_kernel.contract import (
    JsonObject,
    Permit,
    Refused,
    Scrubber,
    Upstream,
    VyreError,
    limits,
    to_json,
)

IDLE_SECONDS = 600
_LINE_COST = 512  # So that a flood of short lines reaches the limit as soon as a long one.
_COMPLAINT_BYTES = 64 * limits.KIB


class StdioWire:
    greets_first = True  # Some older servers exit on any other first message.

    def __init__(
        self,
        box: Callable[[], sandbox.Sandbox],
        argv: Sequence[str],
        place: tuple[str, int],
        dial: Dial,
    ) -> None:
        """`place` is what its permits name. Secrets are filled in the box's environment."""
        self._box, self._argv, self._place, self._dial = box, argv, place, dial
        self._template = dict[str, str]()
        self._run: _Run | None = None
        self.stale = False

    async def send(
        self, permit: Permit, message: JsonObject, headers: dict[str, str]
    ) -> JsonObject:
        run, opening = self._run, message["method"] == "initialize"
        if opening:
            await self.close()
            box = self._box()
            self._template = dict(box.env)
        env = {name: permit.fill(value) for name, value in self._template.items()}
        permit.use(*self._place)
        if opening:
            filled = replace(box, env=env)
            run = self._run = _Run(filled, self._argv, self._dial, permit.scrubber, self)
        if run is None or run.ended or run.env != env:
            raise Refused("The server has stopped, or its secret has changed.")
        return await run.exchange(message)

    async def close(self) -> None:
        if self._run:
            self._run.stop(Upstream("The server was stopped."))
            await asyncio.wait([self._run.task])


class _Run:
    """One life of the process."""

    def __init__(
        self,
        box: sandbox.Sandbox,
        argv: Sequence[str],
        dial: Dial,
        scrubber: Scrubber,
        wire: StdioWire,
    ) -> None:
        self.env, self._dial, self._scrubber, self._wire = box.env, dial, scrubber, wire
        self._waiting: dict[int, asyncio.Future[JsonObject | VyreError]] = {}
        self._outgoing = asyncio.Queue[bytes]()
        self._complaints = b""
        self._idle: asyncio.TimerHandle | None = None
        self._stopping = asyncio.Event()
        self.task = asyncio.create_task(self._live(box, argv))

    @property
    def ended(self) -> bool:
        return self._stopping.is_set()

    async def exchange(self, message: JsonObject) -> JsonObject:
        self._outgoing.put_nowait(to_json(message) + b"\n")
        if "id" not in message:
            return {}
        loop = asyncio.get_running_loop()
        answer: asyncio.Future[JsonObject | VyreError] = loop.create_future()
        self._waiting[message["id"]] = answer
        if self._idle:
            self._idle.cancel()
        try:
            reply = await answer
        finally:
            del self._waiting[message["id"]]
            if not self._waiting and not self.ended:
                # One that has let a call time out may be stuck, so it goes at once.
                wait = 0 if answer.cancelled() else IDLE_SECONDS
                self._idle = loop.call_later(wait, self.stop, Upstream("The server was stopped."))
        if isinstance(reply, VyreError):
            raise reply
        return reply

    def stop(self, why: VyreError) -> None:
        self._stopping.set()
        self._wire.stale = True
        if self._idle:
            self._idle.cancel()
        for answer in self._waiting.values():
            if not answer.done():
                answer.set_result(why)

    async def _live(self, box: sandbox.Sandbox, argv: Sequence[str]) -> None:
        try:
            async with tunnels(box.door, self._dial_for_a_call):
                await self._attend(await sandbox.spawn(box, argv))
        except VyreError as failure:
            self.stop(failure)
        finally:
            self.stop(Upstream("The server could not be run."))

    async def _attend(self, process: Child) -> None:
        assert process.stdin and process.stdout and process.stderr
        listening = asyncio.create_task(self._keep_complaints(process.stderr))
        tasks = [
            listening,
            asyncio.create_task(self._write(process.stdin)),
            asyncio.create_task(self._read(process.stdout, listening)),
        ]
        try:
            await self._stopping.wait()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await process.end()

    async def _dial_for_a_call(self, target: str) -> socket.socket:
        if not self._waiting:
            raise Refused("A server may connect only while it answers a call.")
        return await self._dial(target)

    async def _write(self, stdin: asyncio.StreamWriter) -> None:
        with suppress(ConnectionError, RuntimeError):  # It has ended, which the reader reports.
            while True:
                stdin.write(await self._outgoing.get())
                await stdin.drain()

    async def _keep_complaints(self, stderr: asyncio.StreamReader) -> None:
        while chunk := await stderr.read(_COMPLAINT_BYTES):
            self._complaints = (self._complaints + chunk)[-_COMPLAINT_BYTES:]
            await asyncio.sleep(0.01)  # A flood then slows the server, and not Vyre.

    async def _read(self, stdout: asyncio.StreamReader, listening: asyncio.Task[None]) -> None:
        pending, unanswered = bytearray(), 0
        while chunk := await stdout.read(64 * limits.KIB):
            *ends, rest = chunk.split(b"\n")
            unanswered += len(chunk) + _LINE_COST * len(ends)
            if unanswered > REPLY_BYTES:
                too_large = f"The reply is larger than the limit of {REPLY_BYTES:,} bytes."
                return self.stop(Failed(too_large))
            for end in ends:
                if self._take(bytes(pending + end)):
                    unanswered = len(rest)
                pending.clear()
            pending += rest
        await asyncio.wait([listening], timeout=1)
        said = self._scrubber.text(self._complaints.decode(errors="replace")).strip()[-500:]
        return self.stop(
            Upstream(f"The server ended. It said: {said}" if said else "The server ended.")
        )

    def _take(self, line: bytes) -> bool:
        """Whether the line answers a request. Servers also print lines that are not MCP."""
        message = object_in(line, REPLY_BYTES)
        method, number = message.get("method"), message.get("id")
        if method == LIST_CHANGED:
            self._wire.stale = True
        elif method and number is not None:
            refusal = {"error": {"code": -32601, "message": "Vyre offers a server nothing."}}
            body: JsonObject = {"result": {}} if method == "ping" else refusal
            self._outgoing.put_nowait(to_json({"jsonrpc": "2.0", "id": number, **body}) + b"\n")
        elif isinstance(number, int) and number in self._waiting:
            if not self._waiting[number].done():
                self._waiting[number].set_result(message)
            return True
        return False
