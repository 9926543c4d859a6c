"""The loop that gives queued jobs their places, and passed work its turn to be merged.

Each step is a call whose own commit records it, so a crash at any point repeats none of them.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

import structlog

from vyre_kernel.contract import Access, Gateway, ModuleWork, NotFound, Row, Unavailable, VyreError
from vyre_modules.tasks import bounds, merging
from vyre_modules.tasks.manifest import module
from vyre_modules.tasks.signals import Signals
from vyre_modules.tasks.starting import Starter

_RETRY_SECONDS = 5
_QUIET = "NOT EXISTS (SELECT 1 FROM task_runs AS old WHERE old.task = {} AND old.state = 'closing')"
# A job that is woken goes before those that have yet to begin, as it is older.
_QUEUED = f"""SELECT * FROM task_runs WHERE state = 'queued' AND {_QUIET.format("task_runs.task")}
              ORDER BY number LIMIT ?"""
_MERGING = f"SELECT * FROM tasks WHERE state = 'merging' AND {_QUIET.format('tasks.id')} LIMIT 1"
_WORKING = "SELECT id FROM task_runs WHERE state IN ('running', 'closing')"
_NOT_ALLOWED = (
    "A rule forbids it, or somebody whom it works for may not use its project or has left."
)


class Waker:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._starter = Starter(gateway)
        self._starting: set[str] = set()
        self._merging = False

    async def run(self) -> None:
        due = self._gateway.use(Signals).due
        while True:
            due.clear()
            if not self._gateway.use(Access).policy.paused:
                await self._look()
            await due.wait()

    async def _look(self) -> None:
        db = self._gateway.work(writable=False).db
        starting, one_merges = set(self._starting), self._merging
        working = starting | {run["id"] for run in await db.rows(_WORKING)}
        room = bounds.JOBS_AT_ONCE - len(working)
        queued = await db.rows(_QUEUED, bounds.JOBS_AT_ONCE + len(starting)) if room > 0 else []
        for run in [run for run in queued if run["id"] not in starting][:room]:
            self._starting.add(run["id"])
            release = partial(self._starting.discard, run["id"])
            self._gateway.start(self._try(self._starter.step, self._starter.give_up, run, release))
        if not one_merges and (task := await db.row(_MERGING)):
            self._merging = True
            release = partial(setattr, self, "_merging", False)
            steps = (partial(merging.merge, self._gateway), partial(merging.give_up, self._gateway))
            self._gateway.start(self._try(*steps, task, release))

    async def _try(
        self,
        step: Callable[[Row], Awaitable[None]],
        give_up: Callable[[Row, str], Awaitable[None]],
        row: Row,
        release: Callable[[], None],
    ) -> None:
        signals, policy = self._gateway.use(Signals), self._gateway.use(Access).policy
        try:
            try:
                await step(row)
            except VyreError as error:
                if not (isinstance(error, Unavailable) and policy.paused):
                    await give_up(row, _NOT_ALLOWED if isinstance(error, NotFound) else str(error))
        except Exception:
            structlog.get_logger().exception("a task cannot go on", id=row["id"])
            await asyncio.sleep(_RETRY_SECONDS)
        finally:
            release()
            signals.due.set()


@module.lifespan
async def waker(work: ModuleWork) -> AsyncIterator[Waker]:
    started = Waker(gateway := work.use(Gateway))
    gateway.start(started.run())
    yield started
