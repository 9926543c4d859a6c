"""Runs each approved module in a task of its own, so that its failure is only its own."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable
from dataclasses import dataclass, field
from typing import TypeVar

import structlog

from vyre_adapters.packages import installed, soundness
from vyre_adapters.packages.declaration import declare, differences
from vyre_kernel.contract import (
    Chain,
    Conflict,
    Gateway,
    Loader,
    Module,
    ModuleWork,
    Unavailable,
    VyreError,
)
from vyre_modules.packages.approval import Approval, approvals, the_offer
from vyre_modules.packages.manifest import MODULES, module
from vyre_modules.packages.patience import Overdue, in_own_thread, interrupting

T = TypeVar("T")

START_SECONDS = 15  # To import, and as long again to start.
MIGRATE_SECONDS = 300  # The database is copied first.
STOP_SECONDS = 5
_REASON_LENGTH = 500
_CRASHED = "Vyre stopped while this module was starting, so it was not started again."


async def _within(seconds: float, what: str, step: Awaitable[T]) -> T:
    try:
        async with asyncio.timeout(seconds) as limit:
            return await step
    except TimeoutError:
        if not limit.expired():
            raise
        raise Unavailable(f"Its {what} did not end within {seconds} s.") from None


def _require_as_signed(approval: Approval, loaded: Module) -> None:
    if parts := differences(approval.declaration, declare(loaded)):
        raise Conflict(f"Its code differs from what was approved in {', '.join(parts)}.")


@dataclass
class Guest:
    task: asyncio.Task[None] = field(init=False)
    started: asyncio.Event = field(default_factory=asyncio.Event)  # Or it failed to.
    leave: asyncio.Event = field(default_factory=asyncio.Event)
    running: bool = False
    failure: BaseException | None = None


class Host:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._loader = gateway, gateway.use(Loader)
        self._guests: dict[str, Guest] = {}
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._alarm = asyncio.Lock()  # A process has one, so modules start one at a time.
        self.reasons: dict[str, str] = {}  # Why each module that should run does not.

    def runs(self, name: str) -> bool:
        return name in self._guests and self._guests[name].running

    def require_free(self, name: str) -> None:
        if name not in self._guests and name in self._loader.names():
            raise Conflict(f"The name {name} is taken by Vyre itself or by a connection.")

    async def follow(self, name: str, chain: Chain) -> None:
        """Stops the module, and starts it again if the store says that it is on."""
        async with self._turns[name]:
            await self._stop(name)
            self.reasons.pop(name, None)
            approval = (await approvals(self._gateway.work(writable=False)))[name]
            if approval.enabled:
                await self._attempt(approval, chain)

    async def close(self) -> None:
        async def stop_in_turn(name: str) -> None:
            async with self._turns[name]:
                await self._stop(name)

        await asyncio.gather(*map(stop_in_turn, list(self._turns)))

    async def _attempt(self, approval: Approval, chain: Chain) -> None:
        name, mark = approval.name, "UPDATE approved_modules SET starting = ? WHERE name = ?"
        async with self._gateway.work(chain) as work:
            await work.db.execute(mark, True, name)
        failure = None
        try:
            loaded = await self._import(approval)
            await _within(MIGRATE_SECONDS, "migration", self._loader.migrate(loaded))
            async with self._alarm:
                await self._start(approval, loaded)
        except asyncio.CancelledError:
            raise
        except BaseException as raised:  # Such as that of `sys.exit`.
            failure = raised
            await self._stop(name)
        async with self._gateway.work(chain) as work:
            await work.db.execute(mark, False, name)
            if failure is None:
                work.emit("module.started", f"{MODULES}/{name}", name=name)
            else:
                self.record(work, name, failure)

    def record(self, work: ModuleWork, name: str, failure: BaseException) -> None:
        reason = str(failure)
        if not isinstance(failure, VyreError):
            reason = f"{type(failure).__name__}: {reason}"
        self.reasons[name] = reason = work.scrubber.text(reason)[:_REASON_LENGTH]
        structlog.get_logger().error("a module failed", name=name, why=reason, exc_info=failure)
        work.emit("module.failed", f"{MODULES}/{name}", name=name, reason=reason)

    async def _import(self, approval: Approval) -> Module:
        def load() -> Module:
            offer = the_offer(installed.offers(), approval.name)
            declared, pins = offer.declaration(), offer.pins()
            if change := approval.change(offer, declared, pins.digest):
                raise Conflict(change)
            pins.enforce()
            loaded = installed.load(offer.entry)
            _require_as_signed(approval, loaded)
            if fault := next(soundness.faults(loaded), None):
                raise Conflict(fault)
            return loaded

        self.require_free(approval.name)
        return await _within(START_SECONDS, "import", in_own_thread(load))

    async def _start(self, approval: Approval, loaded: Module) -> None:
        self._guests[loaded.name] = guest = Guest()
        guest.task = asyncio.create_task(self._keep(approval, loaded, guest))
        try:
            with interrupting(guest.task, START_SECONDS):
                await asyncio.wait_for(guest.started.wait(), START_SECONDS)
        except TimeoutError:
            guest.failure = guest.failure or Overdue()
        if isinstance(guest.failure, Overdue):
            raise Unavailable(f"It did not start within {START_SECONDS} s.")
        if guest.failure:
            raise guest.failure

    async def _keep(self, approval: Approval, loaded: Module, guest: Guest) -> None:
        try:
            async with self._loader.running(loaded):
                _require_as_signed(approval, loaded)  # A lifespan may have added to it.
                guest.running = True
                guest.started.set()
                await guest.leave.wait()
        except asyncio.CancelledError:
            guest.failure = guest.failure or Unavailable("It was cancelled as it started.")
        except BaseException as failure:
            guest.failure = failure
            if guest.running:
                guest.running = False
                async with self._gateway.work() as work:
                    self.record(work, loaded.name, failure)
        finally:
            guest.running = False
            guest.started.set()

    async def _stop(self, name: str) -> None:
        if (guest := self._guests.pop(name, None)) is None:
            return
        guest.leave.set()
        if guest.running:
            await asyncio.wait([guest.task], timeout=STOP_SECONDS)
        guest.task.cancel()
        await asyncio.wait([guest.task], timeout=STOP_SECONDS)


@module.lifespan
async def host_approved(work: ModuleWork) -> AsyncIterator[Host]:
    """They start before any call, so that approved acts, jobs and Flows find their tools."""
    gateway = work.use(Gateway)
    host = Host(gateway)
    try:
        for name, approval in (await approvals(work)).items():
            if approval.enabled and approval.starting:
                async with gateway.work() as noting:
                    host.record(noting, name, Unavailable(_CRASHED))
            elif approval.enabled:
                await host.follow(name, work.chain)
        yield host
    finally:
        await host.close()
