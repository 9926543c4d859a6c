"""Starting, cancelling, resuming and pruning runs."""

from functools import partial
from typing import TYPE_CHECKING

from vyre_kernel import limits
from vyre_kernel.errors import Conflict, Limit, NotFound, VyreError
from vyre_kernel.flows.templates import Scope, bare
from vyre_kernel.flows.versions import Version
from vyre_kernel.store import Row
from vyre_kernel.transaction import Work
from vyre_kernel.values import JsonObject, from_json, new_id, to_json

if TYPE_CHECKING:
    from vyre_kernel.flows.engine import Flows

KEPT = 30 * limits.DAY  # How long a run is kept after it has ended.
_PRUNED_AT_ONCE = 200
_KNOCK_ONS_PER_MINUTE = 1000

# A run that another Flow caused has one of these in its chain, so all that it causes has it too.
HOPS = [f"hop:{number}" for number in range(1, 6)]

_EARLIER = """SELECT id, input FROM flow_runs WHERE flow = ?1 AND key = ?2
              UNION ALL SELECT run, NULL FROM flow_keys WHERE flow = ?1 AND key = ?2"""
_REMOVED = "SELECT flow FROM flow_versions WHERE removed"
_OLD = f"""SELECT id FROM flow_runs WHERE ended < ?1 UNION ALL
           SELECT id FROM flow_runs WHERE flow IN ({_REMOVED}) AND +ended >= ?1 LIMIT ?2"""
_THESE = "(SELECT value FROM json_each(?))"


def resource_of(run: Row) -> str:
    return f"flows/{run['flow']}/runs/{run['id']}"


class Runs:
    def __init__(self, flows: "Flows") -> None:
        self._flows, self._wake, self._cancelled = flows, flows.wake, flows.cancelled
        # Depth alone would let a loop that fans out start millions of runs.
        self._knock_ons = limits.RateLimit(_KNOCK_ONS_PER_MINUTE, "runs caused by caused runs")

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

        `work.chain` is the cause. A run that may not be is recorded as failed, with `error`. Of an
        earlier run it gives only `id` and `input`, which is None once the run has been pruned.
        """
        if key and (earlier := await work.db.row(_EARLIER, version.flow, key)):
            return earlier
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
            elif depth:
                try:
                    self._knock_ons.take(version.flow, work.now)
                except Limit as limit:
                    error = limit.describe()
            chain = chain.then(HOPS[min(depth, len(HOPS) - 1)])
        (run,) = await work.db.execute(
            """INSERT INTO flow_runs (id, flow, version, key, trigger, chain, state, due,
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
        work.emit("run.started", resource_of(run), trigger=trigger, hash=version.hash)
        if error:
            work.emit("run.failed", resource_of(run), error=error, person=version.person)
        work.db.on_commit(self._wake)
        self._flows.announce(work, version.flow)
        return run

    async def cancel(self, work: Work, run: Row) -> None:
        """It takes no further step. The engine then takes back what it waits for."""
        if not await self.cancel_all(work, "id = ?", run["id"]):
            raise Conflict("This run has ended.")
        work.emit("run.cancelling", resource_of(run))
        self._flows.announce(work, run["flow"])

    async def cancel_all(self, work: Work, which: str, *parameters: str) -> int:
        cancelled = await work.db.execute(
            f"""UPDATE flow_runs SET state = 'cancelling', due = 0, wakes = wakes + 1
                WHERE {which} AND ended IS NULL RETURNING id""",
            *parameters,
        )
        work.db.on_commit(partial(self._cancelled.update, [run for (run,) in cancelled]))
        work.db.on_commit(self._wake)
        work.db.anchored = True
        return len(cancelled)

    async def dismiss(self, work: Work, flow: str) -> None:
        """Its runs that have failed so far no longer ask for attention."""
        await work.db.execute(
            """UPDATE flow_runs SET dismissed = 1
               WHERE flow = ? AND state = 'failed' AND NOT dismissed""",
            flow,
        )
        self._flows.announce(work, flow)

    async def prune(self, work: Work) -> bool:
        """Erases some old runs, and says whether more are left. Keys that could come again stay."""
        old = [run for (run,) in await work.db.rows(_OLD, work.now - KEPT, _PRUNED_AT_ONCE)]
        for statement in (
            f"""INSERT INTO flow_keys SELECT flow, key, id FROM flow_runs WHERE id IN {_THESE}
                AND key NOT NULL AND trigger IN ('manual', 'webhook')""",
            f"DELETE FROM flow_steps WHERE run IN {_THESE}",
            f"DELETE FROM flow_runs WHERE id IN {_THESE}",
        ):
            await work.db.execute(statement, to_json(old).decode())
        if len(old) == _PRUNED_AT_ONCE:
            return True
        await work.db.execute(f"DELETE FROM flow_keys WHERE flow IN ({_REMOVED})")
        for (link,) in await work.db.execute(
            """DELETE FROM flow_versions WHERE removed AND NOT EXISTS
               (SELECT 1 FROM flow_runs WHERE flow = flow_versions.flow) RETURNING link"""
        ):
            work.db.on_commit(partial(self._flows.versions.by_link.pop, link))
        return False

    async def resume(self, work: Work, run: Row) -> None:
        """Takes the steps that failed again, and goes on. What was done stays done."""
        if not await work.db.execute(
            """UPDATE flow_runs SET state = 'running', due = ?, attempt = attempt + 1, ended = NULL,
               error = NULL, dismissed = 0
               WHERE id = ? AND state = 'failed' AND attempt = ? RETURNING 1""",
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
        self._flows.announce(work, run["flow"])
        work.db.on_commit(self._wake)
