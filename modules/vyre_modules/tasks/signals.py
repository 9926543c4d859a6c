"""Tells open pages, and the loop that starts jobs, that something has changed."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial

from vyre_kernel.contract import Kind, ModuleWork, Need, Notifier
from vyre_modules.tasks import access
from vyre_modules.tasks.manifest import module


class Signals:
    def __init__(self, now: int) -> None:
        self.changes: Notifier[Need] = Notifier()
        self.due = asyncio.Event()
        self.up_since = now  # Time in which the daemon was down is not held against a job.


@module.lifespan
async def signals(work: ModuleWork) -> AsyncIterator[Signals]:
    yield Signals(work.now)


async def changed(work: ModuleWork, task: str) -> Need:
    need, listeners = await access.need_of(work, Kind.READ, task), work.use(Signals)
    work.db.on_commit(partial(listeners.changes.publish, need))
    work.db.on_commit(listeners.due.set)
    return need
