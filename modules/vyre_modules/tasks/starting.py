"""Takes a queued job one step on: a clone, the earlier work, and then its turn."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from vyre_kernel.contract import (
    Chain,
    Conflict,
    Gateway,
    Invalid,
    JsonObject,
    ModuleWork,
    NotFound,
    Reply,
    Row,
    Work,
    from_json,
    limits,
)
from vyre_modules.tasks import access, briefing, moves, runs
from vyre_modules.tasks.calling import at_once

Note = Callable[[ModuleWork, Row, JsonObject], Awaitable[object]]


class Starter:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    def _reading(self) -> ModuleWork:
        return self._gateway.work(writable=False)

    async def _call(self, run: Row, tool: str, arguments: JsonObject, note: Note) -> None:
        """Calls as the run's person. It commits with `note`, and only if the run still waits."""

        async def along(theirs: Work, reply: Reply) -> None:
            work = self._gateway.within(theirs, Chain(tuple(from_json(run["chain"]))))
            if (now := await _still_queued(work, run)) is None:
                raise Conflict("The task has moved on.")
            await note(work, now, reply.result or {})

        await at_once(self._gateway, Chain((run["person"],)), tool, arguments, along)

    async def step(self, run: Row) -> None:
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
            earlier = await work.db.row(runs.EARLIER_WORK, task["id"])
            await runs.change(work, run, workspace=made["id"], conflicts=None if earlier else "[]")

        wanted = {"project": task["project"], "name": task["title"][:100]}
        await self._call(run, "workspaces.add", wanted, note)

    async def _carry_over(self, task: Row, run: Row) -> None:
        """Merges in the newest earlier work that can be committed, marking any conflicts."""

        async def note(work: ModuleWork, run: Row, updated: JsonObject) -> None:
            await runs.change(work, run, conflicts=moves.stored(updated["conflicts"]))

        for earlier in await self._reading().db.rows(runs.EARLIER_WORK, task["id"]):
            if earlier["workspace"] is None:  # It was cleared away, as the project has all of it.
                break
            # It may be empty, erased, or left with conflict marks.
            with suppress(Conflict, NotFound):
                source = {"workspace": earlier["workspace"]}
                await at_once(self._gateway, Chain((run["person"],)), "workspaces.commit", source)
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

    async def give_up(self, run: Row, why: str) -> None:
        async with self._gateway.work() as work:
            if await _still_queued(work, run):
                await moves.stick(work, run["task"], f"The job could not start. {why}")


async def _still_queued(work: ModuleWork, run: Row) -> Row | None:
    return await work.db.row("SELECT * FROM task_runs WHERE id = ? AND state = 'queued'", run["id"])
