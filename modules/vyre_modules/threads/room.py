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

from vyre_adapters.sessions.interface import AcpAgent, SessionSpec
from vyre_adapters.sessions.providers import PROVIDERS
from vyre_kernel.contract import (
    Chain,
    JsonObject,
    ModuleWork,
    NotFound,
    Row,
    Unavailable,
    VyreError,
    from_json,
    to_json,
)
from vyre_modules.threads import access, briefing, journal, places, seats, snapshots
from vyre_modules.threads.live import Live
from vyre_modules.threads.wire import Wire

if TYPE_CHECKING:
    from vyre_modules.threads.rooms import Rooms

IDLE_SECONDS = 600  # A provider holds 130 to 500 MB, and resumes in a second or so.
_ATTEMPTS = 3
_HEAD_START_SECONDS = 0.002  # For a turn to pass the keeper, before other work takes the loop.
_NOT_ALLOWED = "This was stopped: whoever asked, or the agent, may no longer work in this chat."
_ANSWER_CHARACTERS = 2000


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
                with suppress(VyreError):
                    await self._open(seat, msgspec.convert(kept["spec"], SessionSpec), wire)
        if self.lives:
            await self.recheck()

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
                    await self._authorize(live.wire.chain, live.wire.workspace)
            except VyreError as error:
                if seat == self.busy:
                    with suppress(Unavailable):  # It must end even if the disk is full.
                        async with self._gateway.work(live.wire.chain) as work:
                            journal.note(work, self.thread, "error", _why(error))
                await live.stop(at_once=True)

    async def _authorize(self, chain: Chain, workspace: str) -> JsonObject:
        """Where the work happens. A shell there reads the project, so each person needs a seat."""
        people = Chain(tuple(link for link in chain.links if link.startswith("person:")))
        _, located = await asyncio.gather(
            self._gateway.call(chain, "threads.may_work", {"id": self.thread}),
            self._gateway.call(people, "workspaces.locate", {"workspace": workspace}),
        )
        return located.result or {}

    async def _take(self, turn: Row) -> None:
        chain, failure = Chain(tuple(from_json(turn["asker"]))), None
        self.busy = turn["seat"]
        try:
            if turn["state"] == "queued":
                await self._begin(turn, chain)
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

    async def _begin(self, turn: Row, asker: Chain) -> None:
        async with self._gateway.work(asker) as work:
            begun = await work.db.execute(
                """UPDATE thread_turns SET state = 'begun' WHERE id = ? AND state = 'queued'
                   RETURNING shown""",
                turn["id"],
            )
            for (shown,) in begun:
                if not shown:
                    journal.show_message(work, self.thread, from_json(turn["message"]))
                seat = await work.db.row("SELECT * FROM thread_seats WHERE id = ?", turn["seat"])
                await journal.start_turn(work, self.thread, turn["id"], seat)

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
            await self._open_workspace(thread)
        if live and turn["state"] == "begun" and _carries_on(live, thread, seat, chain):
            await self._check_meanwhile(live, turn, thread, seat)
            return live
        if live is None or turn["state"] == "begun":
            awake, live = live, await self._prepare(thread, seat, turn, chain, live)
            if live is not awake:  # A move changes what it has seen.
                seat = await self._seat(seat["id"])
        if narrowings != self._rooms.narrowings:  # It came too early for `recheck` to see this.
            await self._authorize(chain, thread["workspace"])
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
            await self._spec(thread, seat, wire.chain)
        except Exception:
            await live.stop(at_once=True)
            raise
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
        spec, api = await self._spec(thread, seat, chain)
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

    async def _open_workspace(self, thread: Row) -> None:
        """To the chat's sessions, and in a job to each person in its chain."""
        reading = self._reading()
        sharing = await seats.people_of_workspace(reading, thread) if thread["purpose"] else {}
        sharing["workspace"] = thread["workspace"]
        sharing["sessions"] = seats.sessions_in(reading, "thread", self.thread)
        await self._gateway.call(Chain((thread["owner"],)), "workspaces.share", sharing)

    async def _engine(self, seat: Row, chain: Chain) -> JsonObject | None:
        wish = {name: seat[name] for name in ("provider", "account", "model")}
        with suppress(VyreError):
            return (await self._gateway.call(chain, "providers.choose", wish)).result
        return None

    async def _spec(self, thread: Row, seat: Row, chain: Chain) -> tuple[SessionSpec, str]:
        place, engine = await asyncio.gather(  # Together, their decisions share one commit.
            self._authorize(chain, thread["workspace"]), self._engine(seat, chain)
        )
        if engine is None:
            raise Unavailable(
                f"@{seat['name']} uses a model account or a program that is gone, or that is"
                " somebody's own. Choose another in the chat's settings."
            )
        spec = SessionSpec(
            **_settings(thread, seat),
            workspace=place["folder"],
            authority=place["authority"],
            agent=msgspec.convert(engine["agent"], AcpAgent) if engine["agent"] else None,
            api=engine["api"],
            fallback_model=engine["fallback_model"],
        )
        return spec, engine["api"]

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
        reading = self._reading()
        if (turn := await self._turn("id = ?", turn_id)) is None:
            return
        thread = await access.row_of(reading, self.thread)
        outcome = "failed" if failure else turn["outcome"] or "interrupted"
        if live := self.lives.get(turn["seat"]):
            live.wire.before_tools = None
            live.used = asyncio.get_running_loop().time()
            if turn["state"] != "ended":
                await live.stop()
        told = [{"type": "error", "message": failure}] if failure else []
        if turn["used_tools"]:
            told += await snapshots.take(self._gateway, thread, "A turn in the chat")
        whole, closing = await briefing.answer_of(reading, self.thread, turn["first_frame"])
        seat = await reading.db.row("SELECT name FROM thread_seats WHERE id = ?", turn["seat"])
        async with self._gateway.work(chain) as work:
            end = {"type": "turn_end", "turn": turn_id, "outcome": outcome}
            journal.append(work, self.thread, [*told, end])
            if whole and seat:
                speaker, n = f"@{seat['name']}", turn["first_frame"] + 1
                journal.add_passage(work, self.thread, turn_id, speaker, whole, n)
            work.db.later(
                _SEEN, self.thread, turn["seat"], bool(turn["outcome"]) and outcome != "failed"
            )
            work.db.later("DELETE FROM thread_turns WHERE id = ?", turn_id)
            work.db.later("DELETE FROM thread_questions WHERE thread = ?", self.thread)
            journal.changed(work, self.thread)
            facts = {"turn": turn_id, "outcome": outcome, "purpose": thread["purpose"]}
            if thread["purpose"]:  # Whoever started a job follows it by this event.
                ((more, said),) = await work.db.rows(
                    _JOB, self.thread, turn_id, turn["first_frame"]
                )
                error = failure or (said and from_json(said)["message"])
                facts |= {"answer": closing[:_ANSWER_CHARACTERS], "error": error, "more": more}
            work.emit("turn.ended", f"threads/{self.thread}", thread=self.thread, **facts)


# How many other turns wait, and this one's last error.
_JOB = """SELECT (SELECT count(*) FROM thread_turns WHERE thread = ?1 AND id != ?2),
          (SELECT body FROM thread_frames WHERE thread = ?1 AND n > ?3 AND type = 'error'
           ORDER BY n DESC LIMIT 1)"""

# -1 marks a provider that lost its conversation. Its next turn brings all of it.
_SEEN = """UPDATE thread_seats SET seen = CASE WHEN seen = -1 THEN 0 WHEN NOT ?3 THEN seen ELSE
           coalesce((SELECT max(id) FROM thread_passages WHERE thread = ?1), 0) END WHERE id = ?2"""


def _settings(thread: Row, seat: Row) -> JsonObject:
    """The part of a session's spec that the chat itself holds."""
    return {
        "id": seat["session"],
        "provider": seat["provider"],
        "model": seat["model"],
        "instructions": briefing.instructions(seat),
        "ask_first": bool(thread["ask_first"]),
    }


def _carries_on(live: Live, thread: Row, seat: Row, chain: Chain) -> bool:
    """Whether a pinned CLI on this server takes the turn for the same chain as its last one."""
    spec = live.spec
    if spec.device or spec.provider not in PROVIDERS or live.wire.chain != chain:
        return False
    return msgspec.structs.replace(spec, **_settings(thread, seat)) == spec


def _why(error: VyreError) -> str:
    return _NOT_ALLOWED if isinstance(error, NotFound) else str(error)
