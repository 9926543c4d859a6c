"""Starts the jobs that are queued, and merges the work that has passed.

Each step is a call whose own commit records it, so a crash at any point repeats none of them.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import partial

import structlog

from vyre_kernel.contract import (
    Access,
    Chain,
    Conflict,
    Gateway,
    Invalid,
    JsonObject,
    ModuleWork,
    NotFound,
    Reply,
    Row,
    Unavailable,
    VyreError,
    Work,
    from_json,
    limits,
)
from vyre_modules.tasks import access, bounds, briefing, moves, runs
from vyre_modules.tasks.manifest import module
from vyre_modules.tasks.signals import Signals

_RETRY_SECONDS = 5
_QUIET = "NOT EXISTS (SELECT 1 FROM task_runs AS old WHERE old.task = {} AND old.state = 'closing')"
# A job that is woken goes before those that have yet to begin, as it is older.
_QUEUED = f"""SELECT * FROM task_runs WHERE state = 'queued' AND {_QUIET.format("task_runs.task")}
              ORDER BY number LIMIT ?"""
_MERGING = f"SELECT * FROM tasks WHERE state = 'merging' AND {_QUIET.format('tasks.id')} LIMIT 1"
_WORKING = "SELECT id FROM task_runs WHERE state IN ('running', 'closing')"
_EARLIER_WORK = f"""SELECT * FROM task_runs WHERE task = ? AND NOT checks AND thread NOT NULL
                    AND outcome != '{runs.LOST}' ORDER BY lease DESC"""
_NOT_ALLOWED = (
    "A rule forbids it, or somebody whom it works for may not use its project or has left."
)

Note = Callable[[ModuleWork, Row, JsonObject], Awaitable[object]]
Along = Callable[[Work, Reply], Awaitable[None]]


class Waker:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._starting: set[str] = set()
        self._merging = False

    def _reading(self) -> ModuleWork:
        return self._gateway.work(writable=False)

    async def run(self) -> None:
        due = self._gateway.use(Signals).due
        while True:
            due.clear()
            if not self._gateway.use(Access).policy.paused:
                await self._look()
            await due.wait()

    async def _look(self) -> None:
        db, starting, merging = self._reading().db, set(self._starting), self._merging
        working = starting | {run["id"] for run in await db.rows(_WORKING)}
        room = bounds.JOBS_AT_ONCE - len(working)
        queued = await db.rows(_QUEUED, bounds.JOBS_AT_ONCE + len(starting)) if room > 0 else []
        for run in [run for run in queued if run["id"] not in starting][:room]:
            self._starting.add(run["id"])
            release = partial(self._starting.discard, run["id"])
            self._gateway.start(self._try(self._wake, self._cannot_start, run, release))
        if not merging and (task := await db.row(_MERGING)):
            self._merging = True
            release = partial(setattr, self, "_merging", False)
            self._gateway.start(self._try(self._merge, self._cannot_merge, task, release))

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

    async def _call(self, run: Row, tool: str, arguments: JsonObject, note: Note) -> None:
        """Calls as the run's person. It commits with `note`, and only if the run still waits."""

        async def along(theirs: Work, reply: Reply) -> None:
            work = self._gateway.within(theirs, Chain(tuple(from_json(run["chain"]))))
            if (now := await _still_queued(work, run)) is None:
                raise Conflict("The task has moved on.")
            await note(work, now, reply.result or {})

        await self._at_once(Chain((run["person"],)), tool, arguments, along)

    async def _at_once(
        self, chain: Chain, tool: str, arguments: JsonObject, then: Along | None = None
    ) -> None:
        """A call that a rule would hold is not made, and leaves no request behind."""

        async def along(theirs: Work, reply: Reply) -> None:
            if reply.held:
                raise Invalid(f"A rule holds {tool} for approval, which a task cannot wait for.")
            if then:
                await then(theirs, reply)

        await self._gateway.call(chain, tool, arguments, along=along)

    async def _wake(self, run: Row) -> None:
        if run["thread"]:
            await self._continue(run)
            return
        task, person = await access.row_of(self._reading(), run["task"]), Chain((run["person"],))
        wanted = {"agent": run["agent"], "asker": from_json(run["chain"])}
        briefed = await self._gateway.call(person, "agents.brief", wanted)
        if (agent := (briefed.result or {})["agent"]) is None:
            raise Invalid("The agent was removed, or is no longer shared.")
        if task["project"] and task["project"] not in agent["projects"]:
            raise Invalid(f"@{agent['name']} no longer works in this project.")
        if run["workspace"] is None:
            await self._clone(task, run)
        elif run["conflicts"] is None:
            await self._carry_over(task, run)
        else:
            await self._start(task, run, agent)

    async def _clone(self, task: Row, run: Row) -> None:
        async def note(work: ModuleWork, run: Row, made: JsonObject) -> None:
            earlier = await work.db.row(_EARLIER_WORK, task["id"])
            await runs.change(work, run, workspace=made["id"], conflicts=None if earlier else "[]")

        wanted = {"project": task["project"], "name": task["title"][:100]}
        await self._call(run, "workspaces.add", wanted, note)

    async def _carry_over(self, task: Row, run: Row) -> None:
        """Merges in the newest earlier work that can be committed, marking any conflicts."""

        async def note(work: ModuleWork, run: Row, updated: JsonObject) -> None:
            await runs.change(work, run, conflicts=moves.stored(updated["conflicts"]))

        for earlier in await self._reading().db.rows(_EARLIER_WORK, task["id"]):
            if earlier["workspace"] is None:  # It was cleared away, as the project has all of it.
                break
            # It may be empty, erased, or left with conflict marks.
            with suppress(Conflict, NotFound):
                source = {"workspace": earlier["workspace"]}
                await self._at_once(Chain((run["person"],)), "workspaces.commit", source)
                both = {"workspace": run["workspace"], "source": earlier["workspace"]}
                await self._call(run, "workspaces.update", both, note)
                return
        async with self._gateway.work() as work:
            await note(work, run, {"conflicts": []})

    async def _record(self, task: Row, run: Row) -> JsonObject | None:
        """As much of it as every link of the job's chain may read."""
        if task["record"]:
            with suppress(NotFound):
                chain = Chain(tuple(from_json(run["chain"])))
                return (
                    await self._gateway.call(chain, "records.get", {"id": task["record"]})
                ).result
        return None

    async def _start(self, task: Row, run: Row, agent: JsonObject) -> None:
        async def note(work: ModuleWork, run: Row, job: JsonObject) -> None:
            stretch = agent["minutes"] * limits.MINUTE
            facts = {"thread": job["id"], "session": job["session"], "stretch": stretch}
            await runs.lease_for(work, run, stretch, state="running", owed=1, **facts)
            if not run["checks"]:
                await moves.move(work, await access.row_of(work, task["id"]), "started")

        job = {name: agent[name] for name in ("name", "provider", "account", "model", "budget")}
        job |= {"agent": agent["id"], "purpose": run["id"], "asker": from_json(run["chain"])}
        job |= {"title": task["title"], "project": task["project"], "workspace": run["workspace"]}
        job["instructions"] = briefing.instructions(agent, run)
        record = await self._record(task, run)
        job["text"] = await briefing.message(self._reading(), task, run, record)
        if task["tools"] or agent["pinned"]:
            job["tools"] = agent["tools"]
        if task["tools"]:
            ending = (*access.CHECKING, "tasks.stuck") if run["checks"] else access.DOING
            job["tools"] = sorted({*from_json(task["tools"]), *ending} & {*agent["tools"]})
        await self._call(run, "threads.start_job", job, note)

    async def _continue(self, run: Row) -> None:
        async def note(work: ModuleWork, now: Row, queued: JsonObject) -> None:
            facts = {"owed": now["owed"] + 1, "news": now["news"].removeprefix(run["news"])}
            await runs.lease_for(work, now, now["stretch"], state="running", paused=0, **facts)

        more = {"id": run["thread"], "text": run["news"], "asker": from_json(run["chain"])}
        await self._call(run, "threads.continue_job", more, note)

    async def _cannot_start(self, run: Row, why: str) -> None:
        async with self._gateway.work() as work:
            if await _still_queued(work, run):
                await moves.stick(work, run["task"], f"The job could not start. {why}")

    async def _merge(self, task: Row) -> None:
        async def finish(theirs: Work, reply: Reply | None = None) -> None:
            work, merged = self._gateway.within(theirs, Chain(())), reply and reply.result
            now = await access.row_of(work, task["id"])
            await moves.move(work, now, "done", {"commit": merged["commit"]} if merged else {})

        run = await self._reading().db.row(_EARLIER_WORK, task["id"])
        # What an agent left unfinished, or had taken from it, is not the work that has passed.
        passed = run and (access.is_agent(task["assignee"]) or run["outcome"] == "handed_on")
        if run is None or not passed or run["workspace"] is None:
            async with self._gateway.work() as work:
                await finish(work)
            return
        # Whoever asked for the merge is in its chain, so the rules for them apply.
        people = access.people_in(from_json(run["chain"]))
        chain = Chain(tuple(access.joined(from_json(task["asked"]), people.links)))
        wanted = {"workspace": run["workspace"], "message": task["title"]}
        try:
            await self._at_once(chain, "workspaces.merge", wanted, finish)
        except Conflict as conflict:
            async with self._gateway.work() as work:
                if "no commit yet" in str(conflict):  # The project is empty, and so is the work.
                    await finish(work)
                elif access.is_agent(task["assignee"]):
                    why = f"The work could not be merged. {conflict}"
                    await moves.send_back(work, task, why, counted=True)
                else:
                    raise

    async def _cannot_merge(self, task: Row, why: str) -> None:
        async with self._gateway.work() as work:
            await moves.stick(work, task["id"], f"The work could not be merged. {why}")


async def _still_queued(work: ModuleWork, run: Row) -> Row | None:
    return await work.db.row("SELECT * FROM task_runs WHERE id = ? AND state = 'queued'", run["id"])


@module.lifespan
async def waker(work: ModuleWork) -> AsyncIterator[Waker]:
    started = Waker(gateway := work.use(Gateway))
    gateway.start(started.run())
    yield started
