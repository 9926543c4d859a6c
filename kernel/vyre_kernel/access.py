"""Stores grants, and keeps the policy in memory in step with each commit."""

from collections.abc import Iterable
from functools import partial

import msgspec

from vyre_kernel import roles
from vyre_kernel.authorize import Verdict
from vyre_kernel.errors import Invalid, NotFound
from vyre_kernel.grants import Grant, Policy, fits
from vyre_kernel.notifier import Notifier
from vyre_kernel.store import Statement, Store
from vyre_kernel.transaction import Work
from vyre_kernel.values import from_json, new_id, to_json

_SPEND = "REPLACE INTO spending VALUES (?, ?, ?, ?)"


class Access:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.policy = Policy()
        self.recovered = False  # Whether the pause began with a recovery, so only an owner ends it.
        self.narrowed: Notifier[bool] = Notifier()  # Open streams check again when this fires.
        for grant in roles.BUILT_IN:
            self.policy.add(grant)

    async def load(self, store: Store) -> None:
        (pause,) = await store.read("SELECT paused, recovered FROM space")
        self._remember_pause(*pause)
        for (body,) in await store.read("SELECT body FROM grants"):
            self.policy.add(msgspec.json.decode(body, type=Grant))
        for grant, meter, window, amount in await store.read("SELECT * FROM spending"):
            self.policy.spent[grant, meter] = (window, amount)

    async def grant(self, work: Work, *grants: Grant) -> None:
        for grant in grants:
            if grant.parent:
                parent, holder = self.policy.grants.get(grant.parent), work.chain.asker
                # A role's grant would outlive the holder's place in that role.
                if parent is None or parent.subject != holder:
                    raise NotFound(f"{holder} does not hold grant {grant.parent}")
                if not fits(grant, parent, holder):
                    raise Invalid("A delegated grant must fit inside the grant that it comes from.")
        rows = [(one.id, one.subject, one.resource, one.parent, to_json(one)) for one in grants]
        await work.db.insert_all("INSERT INTO grants", rows)
        for grant in grants:
            work.emit("grant.added", f"grants/{grant.id}", grant=from_json(to_json(grant)))
            work.db.on_commit(partial(self.policy.add, grant))

    async def give(self, work: Work, subject: str, actions: Iterable[str], resource: str) -> None:
        """Stores a grant that has no terms. `Kind` itself stands for every action."""
        await self.grant(work, Grant(new_id("g_"), subject, frozenset(map(str, actions)), resource))

    async def revoke(self, work: Work, grants: Iterable[str]) -> None:
        """Removes these grants, and all that were delegated from them."""
        gone = await work.db.execute(
            """WITH RECURSIVE line(id) AS (
                   SELECT value FROM json_each(?)
                   UNION SELECT grants.id FROM grants JOIN line ON grants.parent = line.id)
               DELETE FROM grants WHERE id IN line RETURNING id""",
            to_json(list(grants)).decode(),
        )
        unmeter = "DELETE FROM spending WHERE grant_id IN (SELECT value FROM json_each(?))"
        await work.db.execute(unmeter, to_json([row[0] for row in gone]).decode())
        for (grant,) in gone:
            work.emit("grant.removed", f"grants/{grant}")
            work.db.on_commit(partial(self.policy.remove, grant))
        self.narrow(work)

    async def revoke_subject(self, work: Work, subject: str) -> None:
        rows = await work.db.rows("SELECT id FROM grants WHERE subject = ?", subject)
        await self.revoke(work, [row[0] for row in rows])

    async def revoke_under(self, work: Work, resource: str) -> None:
        under = """SELECT id FROM grants WHERE resource = ?1
                   OR (resource >= ?1 || '/' AND resource < ?1 || '0')"""  # "0" follows "/".
        await self.revoke(work, [row[0] for row in await work.db.rows(under, resource)])

    async def set_paused(self, work: Work, paused: bool, *, recovered: bool = False) -> None:
        (pause,) = await work.db.execute(
            """UPDATE space SET paused = ?1, recovered = ?1 AND (recovered OR ?2)
               RETURNING paused, recovered""",
            *(paused, recovered),
        )
        work.emit("space.paused" if paused else "space.resumed", "space")
        work.db.on_commit(partial(self._remember_pause, *pause))
        self.narrow(work)

    def _remember_pause(self, paused: int, recovered: int) -> None:
        self.policy.paused, self.recovered = bool(paused), bool(recovered)

    def narrow(self, work: Work) -> None:
        """Marks `work` as taking power away: a rollback must not undo it unnoticed."""
        work.db.anchored = True
        work.db.on_commit(partial(self.narrowed.publish, True))

    def charge(self, verdict: Verdict, now: int) -> None:
        """Counts a call at once, whatever becomes of it, so that parallel calls cannot overspend.

        The count joins the next commit, which is no later than that of the call's decision.
        """
        rows: list[Statement] = []
        for grant, cost in verdict.metered:
            for meter, allowance, total in self.policy.after_spending(grant, cost, now):
                window = max(
                    allowance.window(now), self.policy.spent.get((grant.id, meter), (0,))[0]
                )
                self.policy.spent[grant.id, meter] = (window, total)
                rows.append((_SPEND, (grant.id, meter, window, total)))
        if rows:
            self._store.append([], [], rows)
