"""Runs approved acts, at most once, and expires the holds that nobody decided."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import structlog

from vyre_kernel import limits
from vyre_kernel.approvals import is_signed
from vyre_kernel.asking import needs_of
from vyre_kernel.call import Call
from vyre_kernel.errors import (
    Conflict,
    Invalid,
    Limit,
    NotFound,
    Refused,
    Unavailable,
    Upstream,
    VyreError,
)
from vyre_kernel.faults import StoreFault
from vyre_kernel.holds import approval_columns, chain_of
from vyre_kernel.kinds import Kind
from vyre_kernel.store import Row
from vyre_kernel.tools import After, second_parameter
from vyre_kernel.transaction import Work
from vyre_kernel.values import from_json, to_json

if TYPE_CHECKING:
    from vyre_kernel.space import Space

T = TypeVar("T")

_RETRY_SECONDS = 1
_INTERRUPTED = Unavailable("Vyre stopped while this was running.").describe()


class Worker:
    def __init__(self, space: "Space") -> None:
        self._space = space
        self._running: set[asyncio.Task[None]] = set()
        self._expiry: asyncio.Task[None] | None = None
        self.stopping = False  # Acts that have not begun then wait, approved, for the next start.

    async def start(self) -> None:
        holds = self._space.holds
        async with self._space.work() as work:
            for hold in await holds.in_states(work, "running"):
                # An atomic act commits together with `done`, so this one did not happen.
                move = "returned" if hold["atomic"] else "doubted"
                await holds.move(work, hold, move, error=_INTERRUPTED)
            approved = await holds.in_states(work, "approved")
        self.run([hold["id"] for hold in approved], asyncio.Event())
        self._expiry = asyncio.create_task(self._expire_in_time())

    async def stop(self) -> None:
        self.stopping = True
        if self._expiry:
            self._expiry.cancel()
        await asyncio.gather(*self._running, *filter(None, [self._expiry]), return_exceptions=True)

    def run(self, holds: Sequence[str], finished: asyncio.Event) -> None:
        """Runs the acts in order, apart from the request that approved them."""
        task = asyncio.create_task(self._run_all(holds, finished))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        task.add_done_callback(lambda _: finished.set())

    async def expire(self) -> int | None:
        """Expires what is overdue, and says when the next hold will be."""
        async with self._space.work() as work:
            overdue = "SELECT * FROM holds WHERE state = 'held' AND expires <= ?"
            for hold in await work.db.rows(overdue, work.now):
                await self._space.holds.move(work, hold, "expired")
            soonest = await work.db.rows("SELECT min(expires) FROM holds WHERE state = 'held'")
        return soonest[0][0] and int(soonest[0][0])

    async def _expire_in_time(self) -> None:
        while True:
            # No hold enters `held` with less than RETRY_LIFE to live, so none is missed.
            wait = limits.RETRY_LIFE
            try:
                if soonest := await self.expire():
                    wait = min(wait, soonest - self._space.clock())
            except StoreFault:
                wait = limits.MINUTE
            except Exception:
                structlog.get_logger().exception("cannot expire holds")
                wait = limits.MINUTE
            await asyncio.sleep(wait / limits.SECOND)

    async def _run_all(self, holds: Sequence[str], finished: asyncio.Event) -> None:
        for hold in holds:
            # If it cannot be recorded, the next start finds the hold, and takes it from its state.
            try:
                if started := await self._insist(partial(self._begin, hold), finished):
                    await self._insist(await self._act(*started), finished)
                    if started[0].tool.kind is Kind.ADMIN:
                        await self._space.log.anchor()
            except StoreFault as fault:
                structlog.get_logger().error("cannot record an act", hold=hold, why=str(fault))
            except Exception:
                structlog.get_logger().exception("cannot record an act", hold=hold)

    async def _insist(self, record: Callable[[], Awaitable[T]], finished: asyncio.Event) -> T:
        """Repeats a record, never an act, until the disk takes it. The approver does not wait."""
        while True:
            try:
                return await record()
            except StoreFault:
                if self.stopping:
                    raise
                finished.set()
                await asyncio.sleep(_RETRY_SECONDS)

    async def _begin(self, hold_id: str) -> tuple[Call, Row] | None:
        """Authorizes the original chain again, and commits `running`."""
        space, holds = self._space, self._space.holds
        if self.stopping:
            return None
        async with space.work() as work:
            hold = await holds.get(work, hold_id)
            if hold["state"] != "approved":
                return None
            if hold["expires"] + limits.RETRY_LIFE <= work.now:
                await holds.move(work, hold, "expired")
                return None
            work.chain, work.decision = chain_of(hold), hold["decision"]
            try:
                call = await self._authorize(work, hold)
            except NotFound as denial:
                work.emit("call.denied", f"holds/{hold_id}", tool=hold["tool"], why=denial.reason)
                await holds.move(work, hold, "withdrawn", note="Whoever asked may no longer do it.")
                return None
            except (Conflict, Invalid, Limit) as obstacle:
                await holds.move(work, hold, "returned", error=obstacle.describe())
                return None
            return call, await holds.move(work, hold, "started")

    async def _authorize(self, work: Work, hold: Row) -> Call:
        space = self._space
        if space.policy.paused and work.chain.delegated:
            raise Conflict("Agents are paused. Approve it again after `vyre resume`.")
        tool = space.tools.by_name.get(hold["tool"])
        if tool is None or (tool.kind, tool.atomic) != (hold["kind"], hold["atomic"]):
            raise NotFound("the tool is gone")
        call = Call(space, tool, space.transaction(tool.writes), work.chain, work.decision)
        parsed = tool.input.parse(await space.asking.arguments(work, hold["id"]))
        verdict = call.judge(*needs_of(hold), arguments=tool.input.record(parsed))
        (hold,) = await work.db.execute(  # The rules may name other approvers by now.
            "UPDATE holds SET quorums = ?, approvers = ? WHERE id = ? RETURNING *",
            *(*approval_columns(work.chain, verdict), hold["id"]),
        )
        if not await is_signed(work, hold):
            raise Conflict("It lacks the signatures that it now needs. Approve it again.")
        space.access.charge(verdict, work.now)
        return call

    async def _act(self, call: Call, hold: Row) -> Callable[[], Awaitable[None]]:
        """Gives what records its outcome."""
        space = self._space
        try:
            await space.log.anchor()
            async with call:
                result = await self._perform(call, hold)
                if hold["atomic"]:
                    await space.holds.move(call, hold, "done", result=result)
            if isinstance(result, After):
                result = await result.finish()
        except Exception as failure:
            if not isinstance(failure, VyreError):
                structlog.get_logger().exception("an act failed", hold=hold["id"])
            return partial(self._record_failure, call, hold, failure)
        finally:
            call.ended = True
        return partial(self._record_success, call, hold, result)

    async def _record_success(self, call: Call, hold: Row, result: object) -> None:
        if not hold["atomic"]:
            async with self._space.work(call.chain, call.decision) as work:
                await self._space.holds.move(work, hold, "done", result=result)

    async def _perform(self, call: Call, hold: Row) -> object:
        tool, content = call.tool, from_json(hold["content"])
        del content["salt"], content["tool"]
        call.refuse_secrets(to_json(content), "The request")
        call.hold = hold["id"]
        if tool.prepare is None:
            return await tool.handler(call, tool.input.parse(content["arguments"]))
        prepared = second_parameter(tool.handler).model_validate_json(to_json(content))
        call.route = prepared.route
        await self._space.egress.open_channels(call, prepared.channels or {})
        return await tool.handler(call, prepared)

    async def _record_failure(self, call: Call, hold: Row, failure: Exception) -> None:
        # An atomic act was rolled back. Any other is safe to try again only if it was refused, or
        # gave up in an orderly way before it reached out.
        orderly = isinstance(failure, VyreError) and not call.reached_out
        certain = hold["atomic"] or isinstance(failure, Refused) or orderly
        if not isinstance(failure, VyreError):
            failure = Unavailable("It failed inside Vyre. The daemon's log has the details.")
        result = failure.result if isinstance(failure, Upstream) else None
        async with self._space.work(call.chain, call.decision) as work:
            hold = await self._space.holds.get(work, hold["id"])
            move = "returned" if certain else "doubted"
            with suppress(Conflict):  # It is done, and only what followed its commit failed.
                await self._space.holds.move(
                    work, hold, move, result=result, error=failure.describe()
                )
