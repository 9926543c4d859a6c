"""Starting, cancelling and resuming runs."""

from collections.abc import Callable
from functools import partial

from vyre_kernel.errors import Conflict, NotFound, VyreError
from vyre_kernel.flows.templates import Scope, bare
from vyre_kernel.flows.versions import Version
from vyre_kernel.store import Row
from vyre_kernel.transaction import Work
from vyre_kernel.values import JsonObject, from_json, new_id, to_json

# A run that another Flow caused has one of these in its chain, so all that it causes has it too.
HOPS = [f"hop:{number}" for number in range(1, 6)]


def resource_of(run: Row) -> str:
    return f"flows/{run['flow']}/runs/{run['id']}"


class Runs:
    def __init__(self, wake: Callable[[], None], cancelled: set[str]) -> None:
        self._wake, self._cancelled = wake, cancelled

    async def get(self, work: Work, run: str) -> Row:
        if (row := await work.db.row("SELECT * FROM flow_runs WHERE id = ?", run)) is None:
            raise NotFound("no such run")
        return row

    async def start(
        self,
        work: Work,
        version: Version,
        trigger: str,
        given: JsonObject,
        key: str | None = None,
        error: dict[str, str] | None = None,
    ) -> Row | None:
        """A new run, or the one that `key` started before, or None if `when` says no.

        `work.chain` is the cause. A run that may not be is recorded as failed, with `error`.
        """
        if (when := version.trigger.when) and trigger in ("event", "webhook"):
            try:
                if not bare(when).holds(Scope({"input": given}, {}).seen_by(bare(when), work.now)):
                    return None
            except VyreError as fault:
                error = {"code": fault.code, "message": f"when: {fault}"}
        chain = version.chain
        if work.chain.last("flow"):
            depth = max((HOPS.index(hop) + 1 for hop in work.chain.links if hop in HOPS), default=0)
            if depth == len(HOPS):
                why = f"Flows start each other at most {len(HOPS)} deep. This looks like a loop."
                error = {"code": "limit", "message": why}
            chain = chain.then(HOPS[min(depth, len(HOPS) - 1)])
        started = await work.db.execute(
            """INSERT OR IGNORE INTO flow_runs (id, flow, version, key, trigger, chain, state, due,
                   created, ended, error, input) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
               RETURNING *""",
            *(new_id("run_"), version.flow, version.link, key, trigger, to_json(chain.links)),
            *(
                ("failed", None, work.now, work.now)
                if error
                else ("running", work.now, work.now, None)
            ),
            *(error and work.scrubber.encode(error)[1], work.scrubber.encode(given)[1]),
        )
        if not started:
            earlier = "SELECT * FROM flow_runs WHERE flow = ? AND key = ?"
            return await work.db.row(earlier, version.flow, key)
        work.emit("run.started", resource_of(started[0]), trigger=trigger, hash=version.hash)
        if error:
            work.emit("run.failed", resource_of(started[0]), error=error)
        work.db.on_commit(self._wake)
        return started[0]

    async def cancel(self, work: Work, run: Row) -> None:
        """It takes no further step. The engine then takes back what it waits for."""
        if not await work.db.execute(
            """UPDATE flow_runs SET state = 'cancelling', due = 0, wakes = wakes + 1
               WHERE id = ? AND ended IS NULL RETURNING 1""",
            run["id"],
        ):
            raise Conflict("This run has ended.")
        work.db.on_commit(partial(self._cancelled.add, run["id"]))
        work.db.on_commit(self._wake)
        work.db.anchored = True

    async def resume(self, work: Work, run: Row) -> None:
        """Takes the steps that failed again, and goes on. What was done stays done."""
        if not await work.db.execute(
            """UPDATE flow_runs SET state = 'running', due = ?, attempt = attempt + 1, ended = NULL,
               error = NULL WHERE id = ? AND state = 'failed' AND attempt = ? RETURNING 1""",
            *(work.now, run["id"], run["attempt"]),
        ):
            raise Conflict("Only a run that has failed can be resumed.")
        for path in from_json(run["failed_at"] or b"[]"):
            await work.db.execute(
                "DELETE FROM flow_steps WHERE run = ? AND path = ?", run["id"], path
            )
        await work.db.execute(
            "DELETE FROM flow_steps WHERE run = ? AND state = 'cancelled'", run["id"]
        )
        work.db.on_commit(partial(self._cancelled.discard, run["id"]))
        work.emit("run.resumed", resource_of(run))
        work.db.on_commit(self._wake)
