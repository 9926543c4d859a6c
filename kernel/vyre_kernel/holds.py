"""Stored holds: reading them, and moving them between states."""

import asyncio
from collections.abc import AsyncGenerator, Collection
from contextlib import suppress
from functools import partial
from typing import NamedTuple, NotRequired

from typing_extensions import TypedDict

from vyre_kernel import limits
from vyre_kernel.authorize import Quorum, Verdict
from vyre_kernel.blobs import Blobs
from vyre_kernel.chain import Chain
from vyre_kernel.errors import Conflict, NotFound
from vyre_kernel.front import Front
from vyre_kernel.grants import Need
from vyre_kernel.identity import Identity
from vyre_kernel.notifier import Notifier
from vyre_kernel.states import MOVES, OPEN, UNDER_WAY, State
from vyre_kernel.store import Row
from vyre_kernel.transaction import Work
from vyre_kernel.values import JsonObject, from_json, iso_time, to_json
from vyre_kernel.visibility import Rows, Where

_PARTY = (
    "? IN (SELECT value FROM json_each(chain) UNION ALL SELECT value FROM json_each(approvers))"
)
ROWS = Rows("holds", "'holds/' || id", {"party": _PARTY, "asker": "asker"})


class Approval(TypedDict):
    people: list[dict[str, str]]
    count: int
    signed: list[str]


class HoldView(TypedDict):
    id: str
    state: State
    digest: str
    tool: str
    kind: str
    card: str
    content: JsonObject
    url: str
    chain: list[dict[str, str]]
    approvals: list[Approval]
    yours: bool  # Whether the reader is among the approvers, and has not signed in this round.
    decision: str
    created: str
    updated: str
    expires: str
    revised_by: NotRequired[str]
    note: NotRequired[str]
    result: NotRequired[JsonObject]
    error: NotRequired[dict[str, str]]


class Change(NamedTuple):
    id: str
    state: State
    parties: tuple[str, ...]  # The chain that asked, and those who may approve.
    asker: str
    move: str = ""

    @classmethod
    def of(cls, hold: Row, move: str = "") -> "Change":
        parties = (*from_json(hold["chain"]), *from_json(hold["approvers"]))
        return cls(hold["id"], hold["state"], parties, hold["asker"], move)

    @property
    def is_outcome(self) -> bool:
        return self.move == "returned" or self.state not in {"held", *UNDER_WAY}

    def need(self, action: str) -> Need:
        return Need(action, f"holds/{self.id}", {"party": self.parties, "asker": self.asker})


def chain_of(hold: Row) -> Chain:
    return Chain(tuple(from_json(hold["chain"])))


def quorums_of(hold: Row) -> list[Quorum]:
    return [Quorum(*quorum) for quorum in from_json(hold["quorums"])]


def approval_columns(chain: Chain, verdict: Verdict) -> tuple[str, str]:
    """A hold's `quorums` and `approvers`."""
    quorums = verdict.quorums or [Quorum([chain.person])]
    everyone = sorted({person for quorum in quorums for person in quorum.people})
    return to_json(quorums).decode(), to_json(everyone).decode()


class Holds:
    def __init__(self, front: Front, identity: Identity, blobs: Blobs) -> None:
        self._front, self._identity, self._blobs = front, identity, blobs
        self.changes: Notifier[Change] = Notifier()
        identity.on_revoke.append(self._withdraw_all)

    def url(self, hold: str) -> str:
        return f"{self._front.url}/holds/{hold}"

    async def get(self, work: Work, hold: str) -> Row:
        if (row := await work.db.row("SELECT * FROM holds WHERE id = ?", hold)) is None:
            raise NotFound("no such hold")
        return row

    async def current(self, work: Work, hold: str, digest: str) -> Row:
        """The hold, if it still waits for a decision on just this content."""
        row = await self.get(work, hold)
        state = "expired" if row["state"] == "held" and row["expires"] <= work.now else row["state"]
        if state != "held":
            raise Conflict(f"This request is {state}, so it no longer waits for a decision.")
        if row["digest"] != digest:
            raise Conflict("This request has changed since you read it. Read it again.")
        return row

    async def need(self, work: Work, action: str, hold: str) -> Need:
        parties = "SELECT id, state, chain, approvers, asker FROM holds WHERE id = ?"
        if (row := await work.db.row(parties, hold)) is None:
            raise NotFound("no such hold")
        return Change.of(row).need(action)

    async def page(
        self, work: Work, visible: Where, states: Collection[State], before: int | None, most: int
    ) -> list[Row]:
        """Newest first."""
        among = f"state IN ({','.join('?' * len(states))})" if states else "1"
        return await work.db.rows(
            f"""SELECT * FROM holds WHERE {among} AND number < ? AND {visible.sql}
                ORDER BY number DESC LIMIT ?""",
            *(*states, before or 2**63 - 1, *visible.parameters, most),
        )

    async def count(self, work: Work, visible: Where) -> dict[str, int]:
        """How many holds are in each open state."""
        rows = await work.db.rows(
            f"""SELECT state, count(*) FROM holds WHERE state IN ({",".join("?" * len(OPEN))})
                AND {visible.sql} GROUP BY state""",
            *(*OPEN, *visible.parameters),
        )
        return {**dict.fromkeys(sorted(OPEN), 0), **{row[0]: row[1] for row in rows}}

    def view(self, hold: Row, reader: Chain) -> HoldView:
        content = from_json(hold["content"])
        if reader.delegated:
            del content["salt"]
        describe, signers = self._identity.describe, from_json(hold["signers"])
        approvals = [
            Approval(
                people=describe(people),
                count=needed,
                signed=[one["name"] for one in describe(signers) if one["id"] in people],
            )
            for people, needed in quorums_of(hold)
        ]
        waited_for = set(from_json(hold["approvers"])) - set(signers)
        view = HoldView(
            id=hold["id"],
            state=hold["state"],
            digest=hold["digest"],
            tool=hold["tool"],
            kind=hold["kind"],
            card=hold["card"],
            content=content,
            url=self.url(hold["id"]),
            chain=describe(chain_of(hold).links),
            approvals=approvals,
            yours=not reader.delegated and reader.person in waited_for,
            decision=hold["decision"],
            created=iso_time(hold["created"]),
            updated=iso_time(hold["updated"]),
            expires=iso_time(hold["expires"]),
        )
        if hold["revised_by"]:
            view["revised_by"] = self._identity.principals[hold["revised_by"]].name
        if hold["note"]:
            view["note"] = hold["note"]
        if hold["result"]:
            view["result"] = from_json(hold["result"])
        if hold["error"]:
            view["error"] = from_json(hold["error"])
        return view

    async def move(
        self,
        work: Work,
        hold: Row,
        move: str,
        *,
        result: object = None,
        error: dict[str, str] | None = None,
        note: str | None = None,
    ) -> Row:
        """The only way that a hold's state changes. `hold` was read in this transaction."""
        state = MOVES.get((hold["state"], move))
        if state is None:
            raise Conflict(f"This request is {hold['state']}, so that cannot be done to it.")
        # Each return to `held` starts a new round, in which no earlier signature counts.
        again = state == "held"
        expires = max(hold["expires"], work.now + limits.RETRY_LIFE) if again else hold["expires"]
        outcome = work.scrubber.value({"note": note, "result": result, "error": error})
        (moved,) = await work.db.execute(
            """UPDATE holds SET state = ?, round = round + ?, signers = iif(?, '[]', signers),
               updated = ?, expires = ?, note = ?, result = ?, error = ?
               WHERE id = ? AND state = ? RETURNING *""",
            *(state, again, again, work.now, expires, outcome["note"]),
            *(None if result is None else to_json(outcome["result"]),),
            *(error and to_json(outcome["error"]), hold["id"], hold["state"]),
        )
        resource = f"holds/{hold['id']}"
        told = {name: value for name, value in outcome.items() if value is not None}
        if signers := from_json(moved["signers"]):
            told |= {"signers": signers, "round": moved["round"]}
        work.emit(f"hold.{move}", resource, state=state, digest=hold["digest"], **told)
        if state not in OPEN:
            await work.db.execute("DELETE FROM hold_arguments WHERE hold = ?", hold["id"])
            if state != "done" or hold["atomic"]:  # Only what was sent keeps its attachments.
                await self._blobs.erase(work, resource)
        self.announce(work, moved, move)
        return moved

    async def erase(self, work: Work, hold: str) -> bool:
        """Erases the words and files of a hold, unless it is still open."""
        erased = await work.db.execute(
            f"""UPDATE holds SET card = 'fields', needs = CAST('[]' AS BLOB), fingerprint = x'',
                note = NULL, error = NULL, result = NULL, content = CAST(json_object(
                    'title', 'Erased request', 'erased', json('true'), 'tool', tool, 'salt', ''
                ) AS BLOB)
                WHERE id = ? AND state NOT IN ({",".join("?" * len(OPEN))}) RETURNING 1""",
            *(hold, *OPEN),
        )
        if erased:
            await self._blobs.erase(work, f"holds/{hold}")
        return bool(erased)

    def announce(self, work: Work, hold: Row, move: str) -> None:
        work.db.on_commit(partial(self.changes.publish, Change.of(hold, move)))

    async def wait(self, work: Work, hold: str, seconds: float) -> Row:
        """The hold, once it has been decided and has run, or after `seconds`."""
        with self.changes.listen() as changes:
            row = await self.get(work, hold)
            if row["state"] != "held" and row["state"] not in UNDER_WAY:
                return row
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    while change := await changes.get():
                        if change.id == hold and change.is_outcome:
                            break
        return await self.get(work, hold)

    async def watch(self) -> AsyncGenerator[Change | None, None]:
        """None once it is listening, then each change."""
        with self.changes.listen() as changes:
            yield None
            while change := await changes.get():
                yield change

    async def in_states(self, work: Work, *states: State) -> list[Row]:
        among = ",".join("?" * len(states))
        return await work.db.rows(
            f"SELECT * FROM holds WHERE state IN ({among}) ORDER BY number", *states
        )

    async def _withdraw_all(self, work: Work, link: str) -> None:
        theirs = """SELECT * FROM holds WHERE state IN ('held', 'approved')
                    AND ? IN (SELECT value FROM json_each(chain))"""
        for hold in await work.db.rows(theirs, link):
            await self.move(
                work, hold, "withdrawn", note="Whoever asked was signed out or revoked."
            )
