"""Follows each job through the log. One subscription sees its turns and holds in their order."""

from vyre_kernel.contract import (
    Access,
    Call,
    Chain,
    Event,
    Gateway,
    Id,
    JsonObject,
    Kind,
    ModuleWork,
    Row,
    limits,
)
from vyre_modules.tasks import moves, runs
from vyre_modules.tasks.access import OneTask, the_task
from vyre_modules.tasks.manifest import module
from vyre_modules.tasks.signals import Signals

_RESUMED = "Work was paused, and may now go on. gate_get tells what became of any request of yours."


async def _run_of(work: ModuleWork, event: Event) -> Row | None:
    under, _, name = event.resource.partition("/")
    where, value = "thread = ?", name
    if event.type == "hold.prepared":
        where, value = "session = ?", event.chain.last("session") or ""
    elif under == "holds":
        where = "id = (SELECT run FROM task_holds WHERE hold = ?)"
    return await work.db.row(f"SELECT * FROM task_runs WHERE {where} AND state != 'ended'", value)


@module.on(
    *("job.turn_started", "turn.ended", "question.asked", "question.ended", "thread.erased"),
    *("hold.prepared", "hold.withdrawn", "job.decided", "space.paused", "space.resumed"),
)
async def follow(work: ModuleWork, event: Event) -> None:
    work.chain = Chain(())  # What follows is Vyre's doing, whoever caused the event.
    if event.type == "space.paused":
        await work.db.execute(
            "UPDATE task_runs SET paused = 1 WHERE state IN ('running', 'waiting')"
        )
    elif event.type == "space.resumed":
        work.db.on_commit(work.use(Signals).due.set)
    elif (run := await _run_of(work, event)) is None:
        return
    elif event.resource.startswith("holds/"):
        await _on_hold(work, run, event)
    elif event.type == "turn.ended":
        await _on_turn_end(work, run, event.data or {})
    elif event.type == "thread.erased":
        await _fail(work, run, runs.LOST, "The job's chat was erased.")
    elif run["state"] == "closing":
        return
    elif (event.data or {}).get("deferred"):
        if event.type == "question.ended":
            await runs.tell(work, run["task"], "A person has replied to your question.")
    elif event.type == "question.asked":  # A permission, for which its turn waits.
        await runs.rest(work, run, "waiting", "question")
    elif run["state"] != "queued":
        await runs.lease_for(work, run, run["stretch"], state="running")


async def _on_hold(work: ModuleWork, run: Row, event: Event) -> None:
    """A job that has news queues again, so no number of decisions passes the cap on jobs."""
    hold, facts = event.resource.removeprefix("holds/"), event.data or {}
    if event.type == "hold.prepared":
        await work.db.execute("INSERT OR IGNORE INTO task_holds VALUES (?, ?)", hold, run["id"])
        return
    if facts.get("settled", True):
        await work.db.execute("DELETE FROM task_holds WHERE hold = ?", hold)
    if event.type == "job.decided":
        await runs.tell(work, run["task"], facts.get("text", f"Your request {hold} was decided."))
    elif run["state"] == "waiting":
        await runs.tell(work, run["task"], f"Your request {hold} was withdrawn.")


async def _on_turn_end(work: ModuleWork, run: Row, turn: JsonObject) -> None:
    if run["state"] == "closing":
        await runs.end(work, run, run["outcome"])
        return
    run = await runs.change(work, run, owed=max(run["owed"] - 1, 0))
    paused, well = run["paused"] or work.use(Access).policy.paused, turn.get("outcome") == "done"
    holds = await work.db.row("SELECT 1 FROM task_holds WHERE run = ?", run["id"])
    awaited = "hold" if holds else "question" if turn.get("questions") else None
    if run["state"] == "queued" or run["owed"] or turn.get("more"):
        return
    if paused and not (well and awaited):
        await runs.rest(work, await runs.change(work, run, news=run["news"] + _RESUMED), "queued")
    elif run["news"] and (well or awaited):
        await runs.rest(work, run, "queued")
    elif awaited:
        await runs.rest(work, run, "waiting", awaited)
    elif well and await runs.open_sub_task(work, run["task"]):
        await runs.rest(work, run, "waiting", "sub_task")
    elif well:
        said = f" Its last words: {turn['answer']}" if turn.get("answer") else ""
        await _fail(work, run, "silent", f"The job ended without finishing the task.{said}")
    else:
        how = "failed" if turn.get("outcome") == "failed" else "was stopped"
        await _fail(work, run, "failed", f"The job {how}. {turn.get('error') or ''}".strip())


async def _fail(work: ModuleWork, run: Row, outcome: str, reason: str) -> None:
    await runs.end(work, run, outcome)
    if run["outcome"] is None:
        await moves.stick(work, run["task"], reason)


@module.on("workspace.cleared")
async def forget_clone(work: ModuleWork, event: Event) -> None:
    workspace = event.resource.removeprefix("workspaces/")
    await work.db.execute("UPDATE task_runs SET workspace = NULL WHERE workspace = ?", workspace)


class OneRun(OneTask):
    run: Id


@module.tool(kind=Kind.WRITE, resource="tasks", needs=the_task, internal=True)
async def expire(call: Call, args: OneRun) -> JsonObject:
    """End a run whose lease is over. A pause, or the daemon being down, gives it more time."""
    work = call.use(Gateway).within(call, Chain(()))
    over = "SELECT * FROM task_runs WHERE id = ? AND expires <= ?"
    if (run := await work.db.row(over, args.run, work.now)) is None:
        return {}
    was_down = run["expires"] < work.use(Signals).up_since
    if run["state"] == "running" and (was_down or work.use(Access).policy.paused):
        await runs.lease_for(work, run, run["stretch"])
    else:
        minutes = run["stretch"] // limits.MINUTE
        why = f"The job lost its lease: it reached its limit of {minutes} minutes at a stretch."
        await _fail(work, run, runs.LOST, why)
    return {}
