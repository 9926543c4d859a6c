"""Calls that wait for a time. Each keeps its chain, and is authorized when it wakes."""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING

from vyre_kernel import limits
from vyre_kernel.call import ModuleWork, Reply
from vyre_kernel.chain import Chain
from vyre_kernel.errors import Broken, Limit, Unavailable, VyreError
from vyre_kernel.store import Row
from vyre_kernel.transaction import Work
from vyre_kernel.values import JsonObject, from_json, new_id, to_json

if TYPE_CHECKING:
    from vyre_kernel.space import Space

_AT_ONCE = 32
_TRIES_WHEN_BROKEN = 10
_LONGEST_RETRY = 5 * limits.MINUTE
_LONGEST_SLEEP = limits.HOUR  # Timers stand still while a machine sleeps; due times do not.
_SOONEST = """SELECT * FROM jobs WHERE +module IN (SELECT value FROM json_each(?))
              ORDER BY due, rowid LIMIT ?"""
_DONE = "DELETE FROM jobs WHERE id = ?"


class Jobs:
    def __init__(self, space: "Space") -> None:
        self._space = space
        self._changed = asyncio.Event()
        self.wake = self._changed.set
        self._running: set[str] = set()

    async def schedule(
        self,
        work: ModuleWork,
        chain: Chain,
        tool: str,
        arguments: JsonObject,
        *,
        due: int | None = None,
        key: str | None = None,
    ) -> None:
        """A job with the same `key` is replaced. One that has begun runs on regardless."""
        self._space.through(work.module, chain, tool)
        await work.db.execute(
            "REPLACE INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, 0)",
            *(new_id("j_"), work.module, key, to_json(chain.links), tool),
            *(work.scrubber.encode(arguments)[1], work.now if due is None else due),
        )
        work.db.on_commit(self.wake)

    async def cancel(self, work: ModuleWork, key: str) -> None:
        await work.db.execute("DELETE FROM jobs WHERE module = ? AND key = ?", work.module, key)

    async def run(self) -> None:
        space = self._space
        while True:
            self._changed.clear()
            wait, busy = _LONGEST_SLEEP, set(self._running)
            loaded = to_json(list(space.modules)).decode()  # The others' jobs wait for them.
            for job in await space.store.read(_SOONEST, (loaded, _AT_ONCE + 1)):
                if job["due"] > space.clock():
                    wait = min(wait, job["due"] - space.clock())
                elif job["id"] not in busy and len(self._running) < _AT_ONCE:
                    self._running.add(job["id"])
                    space.background.start(self._wake(job))
            with suppress(TimeoutError):
                async with asyncio.timeout(wait / limits.SECOND):
                    await self._changed.wait()

    async def _wake(self, job: Row) -> None:
        space = self._space

        async def finish(work: Work, reply: Reply) -> None:
            work.db.later(_DONE, job["id"])

        try:
            chain, arguments = Chain(tuple(from_json(job["chain"]))), from_json(job["arguments"])
            chain = space.through(job["module"], chain, job["tool"])
            await space.door.call(chain, job["tool"], arguments, along=finish)
        except VyreError as error:
            await self._give_up_or_retry(job, error)
        finally:
            self._running.discard(job["id"])
            self._changed.set()

    async def _give_up_or_retry(self, job: Row, error: VyreError) -> None:
        """Only what never ran is tried again. The log has the refusal."""
        wait = min(limits.SECOND << min(job["tries"], 20), _LONGEST_RETRY)
        try:
            async with self._space.work() as work:
                hopeless = isinstance(error, Broken) and job["tries"] + 1 >= _TRIES_WHEN_BROKEN
                if isinstance(error, Unavailable | Limit) and not hopeless:
                    again = "UPDATE jobs SET due = ?, tries = tries + 1 WHERE id = ?"
                    work.db.later(again, work.now + wait, job["id"])
                else:
                    work.db.later(_DONE, job["id"])
        except Unavailable:
            await asyncio.sleep(limits.MINUTE / limits.SECOND)
