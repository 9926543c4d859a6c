"""One chat while anything runs in it. It takes the chat's turns, one at a time.

A turn's row says how far it has come, so a new daemon goes on from wherever the last one stopped:

    queued -> begun (its message and `turn_start` are stored) -> started (the provider has it)
           -> ended (the provider is done) -> gone (its changes and `turn_end` are stored)
"""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec
import structlog

from vyre_adapters.sessions.interface import SessionSpec
from vyre_kernel.contract import (
    Chain,
    ModuleWork,
    NotFound,
    Row,
    Unavailable,
    VyreError,
    from_json,
    to_json,
)
from vyre_modules.threads import (
    access,
    briefing,
    journal,
    places,
    seats,
    sessions,
    snapshots,
    turns,
)
from vyre_modules.threads.live import Live
from vyre_modules.threads.wire import Wire

if TYPE_CHECKING:
    from vyre_modules.threads.rooms import Rooms

IDLE_SECONDS = 600  # A provider holds 130 to 500 MB, and resumes in a second or so.
_ATTEMPTS = 3
_HEAD_START_SECONDS = 0.002  # For a turn to pass the keeper, before other work takes the loop.
_NOT_ALLOWED = "This was stopped: whoever asked, or the agent, may no longer work in this chat."


class Room:
    def __init__(self, rooms: "Rooms", thread: str) -> None:
        self._rooms, self._gateway, self.thread = rooms, rooms.gateway, thread
        self.lives: dict[str, Live] = {}  # By seat.
        self.busy: str | None = None  # The seat whose turn it is.
        self.attached = asyncio.Event()  # The process that a restart left running has been found.
        self._woken = asyncio.Event()

    def wake(self) -> None:
        self._woken.set()

    async def run(self) -> None:
        """Returns once no turn waits and every provider sleeps."""
        await self._attach()
        self.attached.set()
        while True:
            self._woken.clear()
            if turn := await self._turn("thread = ? ORDER BY number LIMIT 1", self.thread):
                await self._take(turn)
            elif not self._woken.is_set() and not await self._rest():
                return

    def _reading(self) -> ModuleWork:
        return self._gateway.work(writable=False)

    async def _turn(self, where: str, value: str) -> Row | None:
        found = await self._reading().db.few(f"SELECT * FROM thread_turns WHERE {where}", value)
        return found[0] if found else None

    async def _seat(self, seat: str) -> Row:
        found = await self._reading().db.few("SELECT * FROM thread_seats WHERE id = ?", seat)
        if not found:
            raise NotFound("the agent has left the chat")
        return found[0]

    async def _attach(self) -> None:
        for seat in await seats.of(self._reading(), self.thread):
            if seat["session"] in self._rooms.survivors:
                self._rooms.survivors.remove(seat["session"])
                thread = await access.row_of(self._reading(), self.thread)
                kept = from_json(seat["spec"])
                wire = self._wire(thread, seat, Chain(tuple(from_json(seat["chain"]))), kept["api"])
                wire.cleared.clear()  # The last daemon may have died before it decided on a turn.
                with suppress(VyreError):
                    await self._open(seat, msgspec.convert(kept["spec"], SessionSpec), wire)
        await self.recheck()
        for live in self.lives.values():
            if not live.stopping:
                live.wire.cleared.set()

    async def _rest(self) -> bool:
        """Waits for something to do, and puts idle providers to sleep. Says whether to go on."""
        self.lives = {seat: live for seat, live in self.lives.items() if not live.ended.is_set()}
        if not self.lives:
            return False
        idlest = min(self.lives.values(), key=lambda live: live.used)
        try:
            async with asyncio.timeout_at(idlest.used + IDLE_SECONDS):
                await self._woken.wait()
        except TimeoutError:
            await idlest.stop()
        return True

    async def recheck(self) -> None:
        """Ends each session whose chain may no longer work here."""
        for seat, live in list(self.lives.items()):
            try:
                if not live.stopping and not live.ended.is_set():
                    await sessions.authorize(
                        self._gateway, live.wire.chain, self.thread, live.wire.workspace
                    )
            except VyreError as error:
                if seat == self.busy:
                    with suppress(Unavailable):  # It must end even if the disk is full.
                        async with self._gateway.work(live.wire.chain) as work:
                            journal.note(work, self.thread, "error", _why(error))
                await live.stop(at_once=True)

    async def _take(self, turn: Row) -> None:
        chain, failure = Chain(tuple(from_json(turn["asker"]))), None
        self.busy = turn["seat"]
        try:
            if turn["state"] == "queued":
                await turns.begin(self._gateway, turn, chain)
                return  # `run` finds it again, as it now is.
            try:
                thread = await access.row_of(self._reading(), self.thread)
                seat = await self._seat(turn["seat"])
                chain = seats.chain_for(self._reading(), thread, seat, list(chain.links))
                await self._see_through(turn, thread, seat, chain)
            except VyreError as error:
                failure = _why(error)
            except Exception:
                structlog.get_logger().exception("a turn failed", thread=self.thread)
                failure = "It failed inside Vyre. The daemon's log has the details."
            await self._finish(turn["id"], chain, failure)
        finally:
            self.busy = None

    async def _see_through(self, first: Row, thread: Row, seat: Row, chain: Chain) -> None:
        if first["state"] == "ended" or (first["stopped"] and first["state"] == "begun"):
            return
        live, attempts, interrupted = await self._hand_over(first, thread, seat, chain), 1, False
        while True:
            self._woken.clear()
            gone = live.ended.is_set()
            turn = await self._turn("id = ?", first["id"])
            if turn is None or turn["state"] == "ended":
                return
            if gone:
                if (attempts := attempts + 1) > _ATTEMPTS:
                    raise Unavailable("The provider keeps stopping. Send the message again.")
                seat = await self._seat(turn["seat"])
                live, interrupted = await self._hand_over(turn, thread, seat, chain), False
                continue
            if turn["stopped"] and not interrupted:
                await live.session.interrupt()
                interrupted = True
            await self._woken.wait()

    async def _hand_over(self, turn: Row, thread: Row, seat: Row, chain: Chain) -> Live:
        """Gives the turn to a running provider. One that has it already ignores it."""
        live, narrowings = self.lives.get(seat["id"]), self._rooms.narrowings
        if live and (live.stopping or live.ended.is_set()):
            await live.ended.wait()
            seat, live = await self._seat(turn["seat"]), None
        if live is None and turn["state"] == "started":
            await places.take_over(self._rooms, seat, chain)
        if live is None or live.spec.id != seat["session"] or thread["purpose"]:
            await sessions.open_workspace(self._gateway, thread)
        if live and turn["state"] == "begun" and sessions.carries_on(live, thread, seat, chain):
            await self._check_meanwhile(live, turn, thread, seat)
            return live
        if live is None or turn["state"] == "begun":
            awake, live = live, await self._prepare(thread, seat, turn, chain, live)
            if live is not awake:  # A move changes what it has seen.
                seat = await self._seat(seat["id"])
        if narrowings != self._rooms.narrowings:  # It came too early for `recheck` to see this.
            await sessions.authorize(self._gateway, chain, self.thread, thread["workspace"])
        await self._give(live, turn, thread, seat)
        return live

    async def _check_meanwhile(self, live: Live, turn: Row, thread: Row, seat: Row) -> None:
        """Authorizes a turn while its provider builds the prompt, which takes it far longer.

        The provider can do nothing without its socket, which is shut until the decisions commit.
        """
        wire = live.wire
        wire.account, wire.budget = seat["account"], thread["budget"]
        wire.cleared.clear()
        try:
            await self._give(live, turn, thread, seat)
            await asyncio.sleep(_HEAD_START_SECONDS)
            await sessions.spec_for(self._gateway, thread, seat, wire.chain)
        except Exception:
            told = live.stopping  # `recheck` came first, and has said why.
            await live.stop(at_once=True)
            if not told:
                raise
        else:
            wire.cleared.set()

    async def _give(self, live: Live, turn: Row, thread: Row, seat: Row) -> None:
        if not turn["used_tools"]:
            live.wire.before_tools = snapshots.Baseline(self._gateway, thread, turn["id"])
            if live.spec.agent:  # Nothing says that this one edits only through tools.
                await live.wire.before_tools()
        if turn["state"] == "begun":
            await live.session.send(await briefing.turn_for(self._reading(), thread, seat, turn))

    async def _prepare(
        self, thread: Row, seat: Row, turn: Row, chain: Chain, live: Live | None
    ) -> Live:
        """A process with the seat's present settings, whose calls come back as `chain`."""
        spec, api = await sessions.spec_for(self._gateway, thread, seat, chain)
        if turn["state"] == "started":  # Only the place that has the turn can end it.
            spec = msgspec.structs.replace(spec, device=places.last(seat))
        elif not spec.agent:  # A program that an admin added lies on the server.
            device = await places.choose(self._rooms, thread, seat, chain, live)
            spec = msgspec.structs.replace(spec, device=device)
        if live and live.spec != spec:
            await live.stop()
            seat, live = await self._seat(seat["id"]), None
        if live is None or live.wire.chain != chain:
            async with self._gateway.work(chain) as work:
                places.record_move(work, seat, spec.device)
                work.db.later(
                    "UPDATE thread_seats SET chain = ?, spec = ? WHERE id = ?",
                    *(to_json(chain.links), to_json({"spec": spec, "api": api}), seat["id"]),
                )
        if live is None:
            self._rooms.make_room()
            seat = await self._seat(seat["id"])
            return await self._open(seat, spec, self._wire(thread, seat, chain, api))
        wire = live.wire
        wire.chain, wire.account, wire.budget = chain, seat["account"], thread["budget"]
        return live

    def _wire(self, thread: Row, seat: Row, chain: Chain, api: str) -> Wire:
        place = (self.thread, thread["workspace"])
        return Wire(self._gateway, *place, chain, api, seat["account"], thread["budget"])

    async def _open(self, seat: Row, spec: SessionSpec, wire: Wire) -> Live:
        runner = self._rooms.fleet if spec.device else self._rooms.runner
        if not spec.device:
            await self._rooms.fleet.release(spec.id)
        self.lives[seat["id"]] = await Live.open(runner, seat, spec, wire, self.wake)
        self._rooms.load_libraries()
        return self.lives[seat["id"]]

    async def _finish(self, turn_id: str, chain: Chain, failure: str | None) -> None:
        if (turn := await self._turn("id = ?", turn_id)) is None:
            return
        thread = await access.row_of(self._reading(), self.thread)
        if live := self.lives.get(turn["seat"]):
            live.wire.before_tools = None
            live.used = asyncio.get_running_loop().time()
            if turn["state"] != "ended":
                await live.stop()
        await turns.finish(self._gateway, thread, turn, chain, failure)


def _why(error: VyreError) -> str:
    return _NOT_ALLOWED if isinstance(error, NotFound) else str(error)
