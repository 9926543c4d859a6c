"""An agent's attempts at a task. Each holds a lease, whose number fences off the earlier ones.

queued -> running <-> waiting (for a hold, a question or a sub-task)
             `-> closing (it gave up the task, and may only talk) -> ended
"""

from vyre_kernel.contract import (
    Access,
    Chain,
    Identity,
    Jobs,
    Limit,
    ModuleWork,
    Row,
    from_json,
    new_id,
    to_json,
)
from vyre_modules.tasks import access, bounds, signals

LOST = "lost"  # The outcome of a run whose lease was taken. Nobody builds on its work.
EARLIER_WORK = f"""SELECT * FROM task_runs WHERE task = ? AND NOT checks AND thread NOT NULL
                   AND outcome != '{LOST}' ORDER BY lease DESC"""
_TAKES_TURNS = "role:takes-turns"


async def change(work: ModuleWork, run: Row, **columns: object) -> Row:
    changed = await access.update(work, "task_runs", run, columns)
    await signals.changed(work, run["task"])
    return changed


async def holding(work: ModuleWork, task: str) -> Row | None:
    """The run that has the task's lease."""
    return await work.db.row(
        """SELECT task_runs.* FROM task_runs JOIN tasks ON task = tasks.id
           WHERE task = ? AND task_runs.lease = tasks.lease AND task_runs.outcome IS NULL""",
        task,
    )


async def queue(work: ModuleWork, task: Row) -> None:
    """A checker works for whoever named it, so nothing that the doer did narrows or widens it."""
    checks, agent = task["state"] == "checking", work.use(Identity).principals[task["holder"]]
    chain = access.joined(from_json(task["asked" if checks else "chain"]), agent.chain.links)
    await work.db.execute("UPDATE tasks SET lease = lease + 1 WHERE id = ?", task["id"])
    await work.db.execute(
        """INSERT INTO task_runs (id, task, lease, agent, checks, chain, person, created)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?)""",
        *(new_id("run_"), task["id"], task["lease"] + 1, agent.id, checks),
        *(to_json(chain).decode(), chain[0], work.now),
    )


async def check_room(work: ModuleWork) -> None:
    waiting = "SELECT count(*) FROM task_runs WHERE state = 'queued' AND person = ?"
    if (await work.db.rows(waiting, work.chain.person))[0][0] >= bounds.QUEUED:
        raise Limit(f"{bounds.QUEUED:,} of your tasks wait for agents, which is the limit.")


async def lease_for(work: ModuleWork, run: Row, span: int, **columns: object) -> None:
    due, person = work.now + span, Chain((run["person"],))
    await change(work, run, expires=due, waits_for=None, **columns)
    await work.use(Jobs).schedule(
        work, person, "tasks.expire", {"id": run["task"], "run": run["id"]}, due=due, key=run["id"]
    )


async def rest(work: ModuleWork, run: Row, state: str, waits_for: str | None = None) -> None:
    """No lease runs out while its job waits."""
    await change(work, run, state=state, waits_for=waits_for, expires=None)
    await work.use(Jobs).cancel(work, run["id"])


async def close(work: ModuleWork, run: Row, outcome: str) -> None:
    """From this commit on, the door refuses the session every tool. It may end its turn."""
    identity = work.use(Identity)
    session = identity.principals[run["session"]]
    await identity.save(work, session._replace(roles=(_TAKES_TURNS,)))
    await work.use(Access).revoke_subject(work, session.id)
    await lease_for(work, run, bounds.CLOSING, state="closing", outcome=outcome)


async def end(work: ModuleWork, run: Row, outcome: str) -> None:
    """Revoking the session stops its provider, and withdraws its open requests."""
    await rest(work, await change(work, run, outcome=run["outcome"] or outcome), "ended")
    await work.db.execute("DELETE FROM task_holds WHERE run = ?", run["id"])
    if run["session"]:
        await work.use(Identity).revoke(work, run["session"])


async def tell(work: ModuleWork, task: str, news: str) -> None:
    """The task's job hears it in its next turn, and wakes for that if it waits between turns."""
    run = await holding(work, task)
    if run is None or run["thread"] is None or news in run["news"]:
        return
    run = await change(work, run, news=f"{run['news']}{news}\n")
    if run["state"] == "waiting" and not run["owed"]:
        await rest(work, run, "queued")


async def open_sub_task(work: ModuleWork, task: str) -> str | None:
    """One that can still end by itself."""
    row = await work.db.row(
        "SELECT id FROM tasks WHERE parent = ? AND state NOT IN ('done', 'stuck', 'cancelled')",
        task,
    )
    return row[0] if row else None


async def plan_clearing(work: ModuleWork, task: Row) -> None:
    """A task's clones are cleared away some time after its end, unless it is reopened first."""
    jobs, due = work.use(Jobs), work.now + bounds.CLONES_STAY
    clones = "SELECT person, workspace FROM task_runs WHERE task = ? AND workspace NOT NULL"
    for person, workspace in await work.db.rows(clones, task["id"]):
        if task["state"] == "open":
            await jobs.cancel(work, workspace)
        else:
            clearing = (Chain((person,)), "workspaces.clear_away", {"workspace": workspace})
            await jobs.schedule(work, *clearing, due=due, key=workspace)
