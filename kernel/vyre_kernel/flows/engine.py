"""Walks each run that is due. A run that waits is a row, and costs nothing else."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from functools import partial
from typing import TYPE_CHECKING

import structlog

from vyre_kernel import limits, roles
from vyre_kernel.authorize import Effect, authorize
from vyre_kernel.call import Call
from vyre_kernel.chain import Chain
from vyre_kernel.errors import Unavailable
from vyre_kernel.flows import journal, signatures, triggers
from vyre_kernel.flows.checking import Check, Known
from vyre_kernel.flows.definition import Plan
from vyre_kernel.flows.dry_run import DryRun
from vyre_kernel.flows.reading import Source
from vyre_kernel.flows.running import OverLimit, Running, Stopped
from vyre_kernel.flows.runs import HOPS, Runs, resource_of
from vyre_kernel.flows.versions import Version, Versions
from vyre_kernel.flows.vocabulary import HOLDS_DONE, HOLDS_FAILED, Errand
from vyre_kernel.flows.walking import Failed, Waiting, Walk
from vyre_kernel.grants import Need
from vyre_kernel.holds import chain_of
from vyre_kernel.kinds import Kind
from vyre_kernel.module import Announced
from vyre_kernel.notifier import Notifier
from vyre_kernel.store import Row
from vyre_kernel.subscriptions import Event, Subscription
from vyre_kernel.tools import After
from vyre_kernel.transaction import Work
from vyre_kernel.values import JsonObject, from_json, to_json

if TYPE_CHECKING:
    from vyre_kernel.space import Space

_AT_ONCE = 64
_LONGEST_SLEEP = limits.HOUR
_RETRY_SECONDS = 5
_DUE_AND_NEXT = """SELECT * FROM (
    SELECT id, due FROM flow_runs WHERE due <= ?2 ORDER BY due LIMIT ?1
) UNION ALL SELECT * FROM (SELECT id, due FROM flow_runs WHERE due > ?2 ORDER BY due LIMIT 1)"""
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
        # The id of a Flow that changed or whose run did, or of a person whose questions did.
        self.changes: Notifier[str] = Notifier()
        self.versions = Versions(space)
        self.runs = Runs(self)
        self._prune_at = 0

    async def start(self) -> None:
        space = self._space
        await self.versions.load()
        for hop in HOPS:
            space.policy.admit(hop, roles.SESSION)
        space.identity.on_revoke.append(self._end_with)
        space.background.start(self._events.run())
        space.background.start(self._keep_walking())

    def check(self, call: Call, text: str, flows: Mapping[str, Plan]) -> Check:
        """Checks a Flow against the tools that the call's person has, and these other Flows.

        Raises `Unsound` if it cannot be read as a Flow at all.
        """
        space, person = self._space, call.chain.person
        theirs = space.tools_for(Chain((person,)))
        tools = {tool.name: tool for tool in theirs if tool.all_json and not tool.for_people}
        has_secret = partial(self._has_secret, person)
        return Check(Source(text), Known(tools, space.events, self.errands, flows, has_secret))

    async def dry_run(
        self, call: Call, plan: Plan, given: JsonObject, results: JsonObject
    ) -> DryRun:
        """Its reads are the caller's own calls, so the caller's tool list applies to them."""
        space = self._space

        async def read(name: str, arguments: JsonObject) -> JsonObject | None:
            tool = space.tools.by_name.get(name)
            if tool and (tool.kind is not Kind.READ or tool.returns is After or tool is call.tool):
                return None
            return (await space.door.call(call.chain, name, arguments, parent=call)).result

        dry = DryRun(read, results, call.now)
        await dry.walk(plan, given)
        return dry

    def may(self, chain: Chain, *needs: Need) -> bool:
        """A pause is left out of it, so that it delays a run and loses none."""
        policy = copy(self._space.policy)
        policy.paused = False
        verdict = authorize(policy, chain, Kind.READ, needs, self._space.clock())
        return verdict.effect is Effect.ALLOW

    def can_call(self, version: Version, name: str) -> bool:
        space, chain = self._space, version.chain
        tool = space.tools.by_name.get(name)
        return bool(tool and space.shows(chain, tool)) and all(
            space.policy.reaches(link, need.action, need.resource)
            for need in ((tool.listing, *tool.fixed_needs) if tool else ())
            for link in chain.links
        )

    def lost(self, version: Version) -> list[str]:
        """What it was turned on with and no longer has, in words."""
        pins, hook, known = version.pins, version.trigger.webhook, self._space.identity.principals
        lost = [f"the tool {name}" for name in pins.tools if not self.can_call(version, name)]
        if hook and not self._has_secret(version.person, hook.secret):
            lost.append(f"the secret {hook.secret}")
        named = [ids for fields in pins.names.values() for ids in fields.values()]
        helpers = [known[link] for link in sorted({link for ids in named for link in ids.values()})]
        return lost + [f"the {one.kind} {one.name}" for one in helpers if one.revoked]

    def is_signed(self, version: Version, headers: Mapping[str, str], body: bytes) -> bool:
        """Whether a delivery comes from whoever holds the secret of the version's webhook."""
        space, hook = self._space, version.trigger.webhook
        if hook is None or not self._has_secret(version.person, hook.secret):
            return False
        signed = signatures.is_signed(space.vault, hook, headers, body, space.clock())
        version.refused += not signed
        return signed

    def events(self) -> dict[str, Announced]:
        return self._space.events

    def announce(self, work: Work, changed: str) -> None:
        work.db.on_commit(partial(self.changes.publish, changed))

    def _has_secret(self, person: str, name: str) -> bool:
        using = Need(Kind.SEND, f"vault/{name}")
        return name in self._space.vault.current and self.may(Chain((person,)), using)

    def follow(self, version: Version) -> None:
        """Events are noted for the engine only once some Flow could need them."""
        ends = [kind for errand in self.errands.values() for kind in errand.done + errand.failed]
        ends += [*HOLDS_DONE, *HOLDS_FAILED, "space.resumed"]
        self._events.follow([*version.pins.events, *ends])
        self.wake()

    async def _flows_event(self, work: Work, event: Event) -> None:
        await triggers.on_event(self._space, work, event)

    async def _end_with(self, work: Work, link: str) -> None:
        if (version := self.versions.by_link.get(link)) is None:
            return
        if self.versions.live.get(version.flow) is version:
            await self.versions.turn_off(work, version.flow)
        await self.runs.cancel_all(work, "flow = ? AND version = ?", version.flow, link)

    async def _keep_walking(self) -> None:
        while True:
            self._changed.clear()
            try:
                wait = await self._start_what_is_due() if self.versions.by_link else None
            except Unavailable:
                wait = _RETRY_SECONDS
            except Exception:
                structlog.get_logger().exception("cannot start the runs that are due")
                wait = _RETRY_SECONDS
            with suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await self._changed.wait()

    async def _start_what_is_due(self) -> float:
        """Gives the seconds until the next thing is due."""
        space, busy = self._space, set(self._walking)
        if self._prune_at <= space.clock():
            async with space.work() as work:
                more = await self.runs.prune(work)
            self._prune_at = 0 if more else space.clock() + _LONGEST_SLEEP
        paused, dues = space.policy.paused, [self._prune_at]
        for version in list(self.versions.live.values()) if not paused else ():
            if version.due is not None and version.due <= space.clock():
                await triggers.on_schedule(space, version, version.due)
            dues += [version.due] if version.due else []
        now, most = space.clock(), _AT_ONCE + 1
        asked = (_CANCELLING, [most]) if paused else (_DUE_AND_NEXT, [most, now])
        for run, due in await space.store.read(*asked):
            if due > now:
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
            plan = running.version.plan
            output = await Walk(plan, running, {"id": run["id"]}).whole(from_json(run["input"]))
        except Waiting as waiting:
            async with self._space.work() as work:
                rest = "UPDATE flow_runs SET state = 'waiting', due = ? WHERE id = ? AND wakes = ?"
                work.db.later(rest, waiting.due, run["id"], run["wakes"])
                self.announce(work, run["flow"])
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
            work.emit(
                f"run.{state}", resource_of(run), error=facts.get("error"), person=work.chain.person
            )
            self.announce(work, run["flow"])
