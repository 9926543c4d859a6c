"""Walks each run that is due. A run that waits is a row, and costs nothing else."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

import structlog

from vyre_kernel import limits, roles
from vyre_kernel.call import Call
from vyre_kernel.chain import Chain
from vyre_kernel.errors import Unavailable
from vyre_kernel.flows import journal, triggers
from vyre_kernel.flows.checking import Check, Known
from vyre_kernel.flows.definition import Plan
from vyre_kernel.flows.reading import Source
from vyre_kernel.flows.running import OverLimit, Running, Stopped
from vyre_kernel.flows.runs import HOPS, Runs, resource_of
from vyre_kernel.flows.versions import Version, Versions
from vyre_kernel.flows.vocabulary import HOLDS_DONE, HOLDS_FAILED, Errand
from vyre_kernel.flows.walking import Failed, Waiting, Walk
from vyre_kernel.holds import chain_of
from vyre_kernel.store import Row
from vyre_kernel.subscriptions import Event, Subscription
from vyre_kernel.transaction import Work
from vyre_kernel.values import from_json, to_json

if TYPE_CHECKING:
    from vyre_kernel.space import Space

_AT_ONCE = 64
_LONGEST_SLEEP = limits.HOUR
_RETRY_SECONDS = 5
_DUE = "SELECT id, due FROM flow_runs WHERE due IS NOT NULL ORDER BY due LIMIT ?"
_CANCELLING = "SELECT id, due FROM flow_runs WHERE state = 'cancelling' LIMIT ?"
_BROKE = {"code": "unavailable", "message": "It failed inside Vyre. The daemon's log says how."}


class Flows:
    def __init__(self, space: "Space") -> None:
        self._space = space
        self._changed = asyncio.Event()
        self._walking: set[str] = set()
        self._events = Subscription(space, "kernel", self._flows_event, ())
        self.wake = self._changed.set
        self.cancelled: set[str] = set()
        self.errands: dict[str, Errand] = {}  # Modules fill it, under "ask" and "task".
        self.versions = Versions(space)
        self.runs = Runs(self.wake, self.cancelled)

    async def start(self) -> None:
        space = self._space
        await space.store.migrate("kernel.flows", journal.MIGRATIONS)
        await self.versions.load()
        for hop in HOPS:
            space.policy.admit(hop, roles.SESSION)
        space.identity.on_revoke.append(self._end_with)
        space.background.start(self._events.run())
        space.background.start(self._keep_walking())

    def check(self, call: Call, text: str, flows: Mapping[str, Plan]) -> Check:
        """Checks a Flow against the tools that the call's person has, and these other Flows."""
        space = self._space
        theirs = space.tools_for(Chain((call.chain.person,)))
        tools = {tool.name: tool for tool in theirs if tool.all_json and not tool.for_people}
        return Check(Source(text), Known(tools, space.events, self.errands, flows))

    def follow(self, version: Version) -> None:
        """Events are noted for the engine only once some Flow could need them."""
        ends = [kind for errand in self.errands.values() for kind in errand.done + errand.failed]
        self._events.follow([*version.events, *HOLDS_DONE, *HOLDS_FAILED, *ends, "space.resumed"])
        self.wake()

    async def _flows_event(self, work: Work, event: Event) -> None:
        await triggers.on_event(self._space, work, event)

    async def _end_with(self, work: Work, link: str) -> None:
        if (version := self.versions.by_link.get(link)) is None:
            return
        if self.versions.live.get(version.flow) is version:
            await self.versions.turn_off(work, version.flow)
        unfinished = "SELECT * FROM flow_runs WHERE flow = ? AND version = ? AND ended IS NULL"
        for run in await work.db.rows(unfinished, version.flow, link):
            await self.runs.cancel(work, run)

    async def _keep_walking(self) -> None:
        while True:
            self._changed.clear()
            try:
                wait = await self._start_what_is_due() if self.versions.by_link else None
            except Unavailable:
                wait = _RETRY_SECONDS
            with suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await self._changed.wait()

    async def _start_what_is_due(self) -> float:
        """Gives the seconds until the next thing is due."""
        space, busy = self._space, set(self._walking)
        paused, dues = space.policy.paused, [space.clock() + _LONGEST_SLEEP]
        for version in list(self.versions.live.values()) if not paused else ():
            if version.due is not None and version.due <= space.clock():
                await triggers.on_schedule(space, version)
            dues += [version.due] if version.due else []
        for run, due in await space.store.read(_CANCELLING if paused else _DUE, (_AT_ONCE + 1,)):
            if due > space.clock():
                dues.append(due)
            elif run not in busy and len(self._walking) < _AT_ONCE and not space.worker.stopping:
                self._walking.add(run)
                space.background.start(self._visit(run))
        return (min(dues) - space.clock()) / limits.SECOND

    async def _visit(self, run_id: str) -> None:
        space = self._space
        try:
            # In this order: a step that ends after the run was read leaves `wakes` out of date.
            (run,) = await space.store.read("SELECT * FROM flow_runs WHERE id = ?", (run_id,))
            steps = await space.store.read("SELECT * FROM flow_steps WHERE run = ?", (run_id,))
            with suppress(Stopped):
                await self._walk(run, Running(space, run, steps))
        except Unavailable:
            await asyncio.sleep(_RETRY_SECONDS)
        finally:
            self._walking.discard(run_id)
            self.wake()

    async def _walk(self, run: Row, running: Running) -> None:
        if run["state"] == "cancelling":
            await running.call_off()
            await self._end(run, "cancelled")
            return
        try:
            plan = self.versions.by_link[run["version"]].plan
            output = await Walk(plan, running, {"id": run["id"]}).whole(from_json(run["input"]))
        except Waiting as waiting:
            async with self._space.work() as work:
                rest = "UPDATE flow_runs SET state = 'waiting', due = ? WHERE id = ? AND wakes = ?"
                work.db.later(rest, waiting.due, run["id"], run["wakes"])
        except Failed as failure:
            await self._end(run, "failed", error=failure.error, failed_at=failure.paths)
        except (Stopped, Unavailable):
            raise
        except OverLimit as limit:
            await running.call_off()
            await self._end(run, "failed", error={"code": "limit", "message": str(limit)})
        except Exception:
            structlog.get_logger().exception("a run failed", run=run["id"])
            await self._end(run, "failed", error=_BROKE)
        else:
            await self._end(run, "done", output=output)

    async def _end(self, run: Row, state: journal.RunState, **facts: object) -> None:
        stored = [facts.get(name) for name in ("failed_at", "error", "output")]
        async with self._space.work(chain_of(run)) as work:
            work.db.later(
                """UPDATE flow_runs SET state = ?, due = NULL, ended = ?, failed_at = ?, error = ?,
                   output = ? WHERE id = ?""",
                *(state, work.now, *(None if v is None else to_json(v) for v in stored), run["id"]),
            )
            work.db.on_commit(lambda: self.cancelled.discard(run["id"]))
            work.emit(f"run.{state}", resource_of(run), error=facts.get("error"))
