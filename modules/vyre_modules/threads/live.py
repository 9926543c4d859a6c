"""A seat whose provider is running: its socket, its session, and the task that reads it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import structlog

from vyre_adapters.session_socket import SessionSocket
from vyre_adapters.sessions import frames
from vyre_adapters.sessions.interface import Runner, Session, SessionSpec
from vyre_kernel.contract import Gateway, Row, Unavailable
from vyre_modules.threads.recorder import Recorder
from vyre_modules.threads.wire import Wire

_RETRY_SECONDS = 5
_GATHER_SECONDS = 0.06  # The next deltas share a frame and a commit. No reader sees the difference.


class Live:
    def __init__(self, spec: SessionSpec, wire: Wire, session: Session) -> None:
        self.spec, self.wire, self.session = spec, wire, session
        self.ended = asyncio.Event()  # The process is gone, and all that it said is stored.
        self.stopping = False
        self.used = asyncio.get_running_loop().time()

    @classmethod
    async def open(
        cls,
        runner: Runner,
        seat: Row,
        spec: SessionSpec,
        wire: Wire,
        wake: Callable[[], None],
    ) -> "Live":
        """Attaches to the seat's process, or starts one. `wake` is called as turns and it end."""
        socket = await SessionSocket(wire, wire.web_proxy().serve).open(runner.listen(spec.id))
        try:
            live = cls(spec, wire, await runner.open(spec, seat["cursor"]))
        except BaseException:
            await socket.close()
            raise
        wire.gateway.start(live._read(wire.gateway, Recorder(seat), socket, wake))
        return live

    async def stop(self, *, at_once: bool = False) -> None:
        self.stopping = True
        await self.session.stop(at_once=at_once)
        await self.ended.wait()

    async def _read(
        self, gateway: Gateway, recorder: Recorder, socket: SessionSocket, wake: Callable[[], None]
    ) -> None:
        try:
            async for batch in self.session.batches():
                async with gateway.work(self.wire.chain) as work:
                    recorder.record(work, batch)
                if any(isinstance(frame, frames.TurnEnd) for frame in batch.frames):
                    wake()
                elif batch.frames and isinstance(batch.frames[-1], frames.Text | frames.Thinking):
                    await asyncio.sleep(_GATHER_SECONDS)
        except Unavailable:
            # The keeper still has the batch, so the room attaches again from the stored cursor.
            structlog.get_logger().warning("cannot store a chat's frames", thread=self.wire.thread)
            await asyncio.sleep(_RETRY_SECONDS)
        finally:
            with suppress(OSError):
                await self.session.detach()
            self.wire.cut()
            await socket.close()
            self.ended.set()
            wake()
