"""Takes the steps of one run, each once, until the run ends or has to wait."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from typing import TYPE_CHECKING

from vyre_kernel import limits
from vyre_kernel.call import Reply
from vyre_kernel.chain import Chain
from vyre_kernel.errors import Conflict, Limit, NotFound, Unavailable, Upstream, VyreError
from vyre_kernel.flows import definition as d
from vyre_kernel.flows import journal
from vyre_kernel.flows.journal import Entry, Journal
from vyre_kernel.flows.templates import Scope
from vyre_kernel.flows.vocabulary import Errand
from vyre_kernel.flows.walking import Failed, Leaf, Waiting
from vyre_kernel.holds import chain_of
from vyre_kernel.kinds import Kind
from vyre_kernel.store import Row
from vyre_kernel.tools import After
from vyre_kernel.transaction import Work
from vyre_kernel.values import JsonObject, from_json, to_json

if TYPE_CHECKING:
    from vyre_kernel.space import Space

_FIRST_RETRY = 5 * limits.SECOND
_LONGEST_RETRY = limits.HOUR
_TIMED_OUT = {"code": "timeout", "message": "It did not end within its timeout."}
_IN_DOUBT = {"code": "unknown", "message": "It was cut off, and may have happened."}


class Stopped(Exception):
    """The run was cancelled or paused, and takes no further step for now."""


class OverLimit(Exception):
    """No failure branch can help, as it would take further steps."""


class Running:
    def __init__(self, space: "Space", run: Row, steps: list[Row]) -> None:
        self._space, self._run = space, run
        self.chain = chain_of(run)
        self.journal = Journal(run["id"], steps)
        self.version = space.flows.versions.by_link[run["version"]]

    def has_begun(self, path: str) -> bool:
        return path in self.journal.begun

    async def work_out(self, step: d.BaseStep, path: str, value: Callable[[int], object]) -> object:
        if path not in self.journal.entries:
            self._may_go_on()
            try:
                entry = Entry("done", value(self._space.clock()))
            except VyreError as error:
                entry = Entry("failed", error.describe())
            await self._save(step, path, entry)
        return self._outcome(step, path)

    async def take(self, step: Leaf, path: str, scope: Scope) -> object:
        entry, now = self.journal.entries.get(path), self._space.clock()
        overdue = entry is not None and entry.due is not None and entry.due <= now
        if entry is None or (entry.state == "retrying" and overdue):
            self._may_go_on()
            await self._begin(step, path, scope, entry.tries if entry else 0)
        elif entry.state == "calling":
            await self._save(step, path, Entry("failed", _IN_DOUBT))
        elif entry.state == "waiting" and overdue:
            await self._time_up(step, path, entry)
        return self._outcome(step, path)

    async def call_off(self) -> None:
        """Takes back what the run still waits for."""
        for path, entry in self.journal.entries.items():
            if entry.state == "waiting":
                await self._take_back(path, entry, "cancelled", None)

    def _outcome(self, step: d.BaseStep, path: str) -> object:
        entry = self.journal.entries[path]
        if entry.state == "done":
            return entry.value
        if entry.state == "failed" and isinstance(entry.value, dict):
            raise Failed({**entry.value, "step": step.id or step.name or path}, [path])
        raise Waiting(entry.due)

    def _may_go_on(self) -> None:
        space = self._space
        space.flows.changes.publish(self.version.flow)
        if space.policy.paused or space.worker.stopping or self._run["id"] in space.flows.cancelled:
            raise Stopped
        if len(self.journal.entries) >= journal.MOST_STEPS:
            raise OverLimit(f"A run takes at most {journal.MOST_STEPS:,} steps.")
        if self.journal.size > journal.MOST_BYTES:
            raise OverLimit(f"A run's results are at most {journal.MOST_BYTES:,} bytes in all.")

    async def _begin(self, step: Leaf, path: str, scope: Scope, tries: int) -> None:
        now, errands = self._space.clock(), self._space.flows.errands
        try:
            if isinstance(step, d.Call):
                await self._call(step, path, step.call, scope.fill(step.arguments, now), tries)
                return
            if isinstance(step, d.Ask | d.Task):
                kind, fields = ("ask", step.ask) if isinstance(step, d.Ask) else ("task", step.task)
                errand, filled = errands[kind], scope.fill(fields, now)
                for field, ids in self.version.pins.names.get(kind, {}).items():
                    if isinstance(name := fields.get(field), str) and name in ids:
                        filled[field] = ids[name]
                await self._call(step, path, errand.tool, filled, tries, errand)
                return
            entry = self._wait(step, scope, now)
        except VyreError as error:
            entry = Entry("failed", error.describe(), tries=tries)
        await self._save(step, path, entry)

    def _wait(self, step: d.Wait | d.WaitUntil | d.WaitFor, scope: Scope, now: int) -> Entry:
        if isinstance(step, d.Wait):
            return Entry("waiting", due=now + d.milliseconds(scope.fill(step.wait, now)))
        if isinstance(step, d.WaitUntil):
            return Entry("waiting", due=d.moment(scope.fill(step.wait_until, now)))
        where, resource = scope.fill(step.where, now), scope.fill(step.resource or "", now)
        terms = {"resource": resource, "where": where, "after": self._space.store.size}
        awaits = journal.event_key(step.wait_for, resource, where)
        return Entry("waiting", terms, awaits, _deadline(step.timeout, now))

    async def _call(
        self,
        step: d.Call | d.Ask | d.Task,
        path: str,
        name: str,
        arguments: JsonObject,
        tries: int,
        errand: Errand | None = None,
    ) -> None:
        space, tool = self._space, self._space.tools.by_name.get(name)
        kind, due = tool and tool.kind, _deadline(step.timeout, space.clock())

        async def record(work: Work, reply: Reply) -> None:
            entry = Entry("done", reply.result, tries=tries, decision=reply.decision)
            if reply.held and errand:
                raise Conflict(
                    f"A rule holds {name} for approval, which an `ask` or `task` cannot wait for."
                )
            if reply.held or errand:
                resource = f"{errand.under if errand else 'holds'}/{from_json(reply.json)['id']}"
                entry = entry._replace(state="waiting", value=None, awaits=resource, due=due)
            self.journal.write(work, step, path, entry)

        # These act before the commit that records them, so a crash must leave a trace.
        early = kind is Kind.DRAFT or bool(tool and kind is Kind.WRITE and tool.returns is After)
        if early:
            await self._save(step, path, Entry("calling", tries=tries))
        # The key keeps two steps that ask the same thing from sharing one hold.
        key = f"{self._run['id']} {self._run['attempt']} {sha256(path.encode()).hexdigest()}"
        outside = kind in (Kind.READ, Kind.DRAFT) and step.timeout
        try:
            async with asyncio.timeout(d.milliseconds(step.timeout) / 1000 if outside else None):
                await space.door.call(self.chain, name, arguments, key=key, along=record)
        except TimeoutError:
            await space.store.append([], [])  # Its commit may have been under way.
            if not self._is_recorded(path):
                error = _TIMED_OUT if kind is Kind.READ else _IN_DOUBT
                await self._fail_or_retry(step, path, error, tries, kind is Kind.READ)
        except VyreError as error:
            if self._is_recorded(path):
                return
            if space.policy.paused and not early:
                raise Stopped from None
            undone = isinstance(error, Unavailable) and not early
            passing = (
                undone
                or isinstance(error, Limit)
                or (isinstance(error, Upstream) and kind is Kind.READ)
            )
            told = error.describe()
            if isinstance(error, NotFound) and not space.flows.can_call(self.version, name):
                told["message"] = (
                    f"This Flow has lost the tool {name}. Edit it, or turn it on again."
                )
            await self._fail_or_retry(step, path, told, tries, passing)

    def _is_recorded(self, path: str) -> bool:
        entry = self.journal.entries.get(path)
        return entry is not None and entry.state in ("done", "waiting")

    async def _fail_or_retry(
        self, step: d.BaseStep, path: str, error: dict[str, str], tries: int, passing: bool
    ) -> None:
        entry = Entry("failed", error, tries=tries)
        if passing and tries < (step.retries if isinstance(step, d.Call) else d.RETRIES):
            due = self._space.clock() + min(_FIRST_RETRY * 3**tries, _LONGEST_RETRY)
            entry = Entry("retrying", error, due=due, tries=tries + 1)
        await self._save(step, path, entry)

    async def _time_up(self, step: Leaf, path: str, entry: Entry) -> None:
        if entry.awaits is None:
            await self._save(step, path, Entry("done"))
            return
        await self._take_back(path, entry, "failed", _TIMED_OUT)
        raise Waiting(None)  # Whatever ends the step also wakes the run.

    async def _take_back(
        self, path: str, entry: Entry, state: journal.StepState, error: object
    ) -> None:
        """A hold that has begun to run, or may have, is not taken back: its outcome is awaited."""
        space, (under, _, name) = self._space, (entry.awaits or "").rpartition("/")

        async def end(work: Work, reply: Reply | None = None) -> None:
            await journal.end_wait(work, self._run["id"], path, state, error)

        for errand in space.flows.errands.values():
            if errand.under == under:
                person = Chain((self.chain.person,))  # The Flow itself may have been revoked.
                with suppress(VyreError):  # It may have ended meanwhile.
                    await space.door.call(person, errand.cancel, {"id": name}, along=end)
        async with space.work(self.chain) as work:
            if under == "holds":
                hold = await space.holds.get(work, name)
                if hold["state"] in ("held", "approved"):
                    await space.holds.move(work, hold, "withdrawn", note="Its Flow took it back.")
                elif state != "cancelled":
                    return
            await end(work)

    async def _save(self, step: d.BaseStep, path: str, entry: Entry) -> None:
        async with self._space.work(self.chain) as work:
            self.journal.write(work, step, path, entry)
            if isinstance(step, d.WaitFor):
                known = "INSERT OR IGNORE INTO flow_filters VALUES (?, ?)"
                work.db.later(known, step.wait_for, to_json(sorted(step.where)))


def _deadline(timeout: str | None, now: int) -> int | None:
    return now + d.milliseconds(timeout) if timeout else None
