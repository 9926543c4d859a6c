"""Erases events' data. A job does it in batches, then rewrites the files."""

from dataclasses import replace
from itertools import groupby

import msgspec
from typing_extensions import TypedDict

from vyre_kernel.contract import (
    Args,
    Call,
    Content,
    Event,
    Gateway,
    Holds,
    Identity,
    Invalid,
    Jobs,
    JsonObject,
    Kind,
    Log,
    Row,
    iso_time,
    limits,
    new_id,
    roles,
    to_json,
)
from vyre_modules.audit.filters import Filter
from vyre_modules.audit.index import Index, Query
from vyre_modules.audit.manifest import LOG, module
from vyre_modules.audit.terms import ERASABLE, OF_A_HOLD

# A batch ends at whichever of these it reaches first.
_BATCH_EVENTS, _BATCH_HOLDS, _BATCH_BYTES = 1000, 50, 16 * limits.MIB
_CLOSED = ("done", "rejected", "expired", "withdrawn")
_WITH_ARGUMENTS = ("hold.prepared", "hold.rejected", "call.repeated")  # In their call's event.
_FIRST_OF_A_DECISION = 3
_REWRITE = "rewrite"
REWRITE_DAYS = 30  # A rewrite makes all calls wait, so a rule's daily erasures share one.


class Erasure(Content):
    matching: dict[str, str]
    events: int
    through_event: int
    effect: str = (
        "Their data is destroyed for good. Each finished request among them loses its words, its"
        " files and its receipt. Who acted, when and on what stays in the log. At the end the"
        " database is rewritten, and all calls wait for that."
    )


async def _choose(call: Call, args: Filter) -> Erasure:
    if not (matching := args.model_dump(exclude_none=True)):
        raise Invalid("Name what to erase: a person, agent, tool, resource, decision or time.")
    size = call.use(Log).size
    if not (count := await call.use(Index).count(await _query(call, args, size))):
        raise Invalid("No event that can be erased matches. See `vyre log list --all`.")
    title = f"Erase the data of {count:,} event{'s' * (count > 1)}"
    return Erasure(title=title, matching=matching, events=count, through_event=size)


async def _query(call: Call, chosen: Filter, last: int) -> Query:
    query = await chosen.query(call, ERASABLE)
    return replace(query, before=min(query.before, last + 1))


@module.tool(
    name="log.erase", kind=Kind.DELETE, resource=LOG, prepare=_choose, local=True, person_only=True
)
async def erase(call: Call, content: Erasure) -> JsonObject:
    """Erase the data of the events that match, and of their requests. The chain stays intact."""
    query = await _query(call, Filter.model_validate(content.matching), content.through_event)
    says = ", ".join(f"{name} {value}" for name, value in content.matching.items())
    return {"id": await begin(call, says, query, by_rule=False)}


async def begin(call: Call, says: str, query: Query, *, by_rule: bool) -> str:
    erasure = new_id("e_")
    await call.db.execute(
        """INSERT INTO audit_erasures (id, says, query, author, created, by_rule)
           VALUES (?, ?, ?, ?, ?, ?)""",
        *(erasure, says, to_json(query), call.chain.person, call.now, by_rule),
    )
    await _go_on(call, erasure)
    return erasure


async def _go_on(call: Call, erasure: str) -> None:
    await call.use(Jobs).schedule(call, call.chain.lasting, "log.erase_batch", {"id": erasure})


class Named(Args):
    id: str


@module.tool(name="log.erase_batch", kind=Kind.WRITE, resource=LOG, internal=True)
async def erase_batch(call: Call, args: Named) -> JsonObject:
    """Take the next step of an erasure that was approved."""
    log, before_writing = call.use(Log), call.use(Gateway).work(writable=False).db
    (erasure,) = await before_writing.rows("SELECT * FROM audit_erasures WHERE id = ?", args.id)
    query = msgspec.json.decode(erasure["query"], type=Query)
    if not (seqs := await call.use(Index).find(query, _BATCH_EVENTS)):
        await _finish(call, erasure)
        return {}
    batch = _Batch(call)
    for row in await log.pick(seqs, 0):
        query = replace(query, after=await batch.add(row))
        if len(batch.holds) >= _BATCH_HOLDS or batch.size >= _BATCH_BYTES:
            break
    for hold in batch.holds:
        await call.use(Holds).erase(call, hold)
    for _, pairs in groupby(enumerate(sorted(batch.seqs)), lambda pair: pair[1] - pair[0]):
        run = [seq for _, seq in pairs]
        await log.erase(call, run[0], run[-1])
    await call.db.execute(
        """UPDATE audit_erasures SET query = ?, erased = erased + ?, left_open = left_open + ?
           WHERE id = ?""",
        *(to_json(query), len(batch.seqs), batch.left_open, args.id),
    )
    await _go_on(call, args.id)
    return {}


async def _finish(call: Call, erasure: Row) -> None:
    if erasure["erased"]:
        await call.use(Log).purge(rewrite=not erasure["by_rule"])
        call.emit("erasure.finished", LOG, id=erasure["id"], events=erasure["erased"])
        call.db.anchored = True
    finished = "UPDATE audit_erasures SET finished = ? WHERE id = ?"
    await call.db.execute(finished, call.now, erasure["id"])
    await _plan_rewrite(call, just_done=bool(erasure["erased"] and not erasure["by_rule"]))


async def _plan_rewrite(call: Call, *, just_done: bool) -> None:
    if just_done:
        covered = "UPDATE audit_erasures SET rewritten = 1 WHERE finished <= ? AND NOT rewritten"
        await call.db.execute(covered, call.now)
    ((oldest,),) = await call.db.rows(
        "SELECT min(finished) FROM audit_erasures WHERE erased AND NOT rewritten"
    )
    jobs = call.use(Jobs)
    if oldest is None:
        await jobs.cancel(call, _REWRITE)
    else:
        due = oldest + REWRITE_DAYS * limits.DAY
        await jobs.schedule(call, call.chain.lasting, "log.rewrite", {}, due=due, key=_REWRITE)


@module.tool(name="log.rewrite", kind=Kind.WRITE, resource=LOG, internal=True)
async def rewrite(call: Call, args: Args) -> JsonObject:
    """Rewrite the database, to remove any stray copy of what a retention rule has erased."""
    await call.use(Log).purge(rewrite=True)
    await _plan_rewrite(call, just_done=True)
    return {}


class _Batch:
    """What to erase next. A request goes whole, with every copy of its words, or not at all."""

    def __init__(self, call: Call) -> None:
        self._call, self._log = call, call.use(Log)
        self.seqs: set[int] = set()
        self.holds: set[str] = set()
        self.size = self.left_open = 0

    async def add(self, row: Row) -> int:
        event = Event.read(row["body"], None)
        if row["size"] is None or event.seq in self.seqs:
            return event.seq
        if (hold := await self._hold_of(event)) is None:
            self._take(event.seq, row["size"])
        elif await self._is_closed(hold):
            await self._add_hold(hold)
        else:
            self.left_open += 1
        return event.seq

    def _take(self, seq: int, size: int | None) -> None:
        if size is not None:
            self.seqs.add(seq)
            self.size += size

    async def _hold_of(self, event: Event) -> str | None:
        if event.type == "call.asked":
            event = (await self._of_decision(event))[1][0]
        belongs = event.type.startswith("hold.") or event.type == "call.repeated"
        root, _, hold = event.resource.partition("/")
        return hold if belongs and root == "holds" else None

    async def _is_closed(self, hold: str) -> bool:
        reading = self._call.use(Gateway).work(writable=False)
        return (await self._call.use(Holds).get(reading, hold))["state"] in _CLOSED

    async def _add_hold(self, hold: str) -> None:
        self.holds.add(hold)
        seqs = await self._call.use(Index).find(Query([[f"under holds/{hold}"], [OF_A_HOLD]]))
        for row in await self._log.pick(seqs, 0):
            event = Event.read(row["body"], None)
            self._take(event.seq, row["size"])
            if event.type in _WITH_ARGUMENTS:
                cause, size = (await self._of_decision(event))[0]
                self._take(cause.seq, size)

    async def _of_decision(self, event: Event) -> list[tuple[Event, int | None]]:
        """The call's own event and those right after it, each with the size of its data."""
        rows = await self._log.of_decision(event.decision, _FIRST_OF_A_DECISION)
        return [(Event.read(body, None), data and len(data)) for body, data in rows]


class ErasureView(TypedDict):
    id: str
    says: str
    by: str
    created: str
    state: str
    erased: int
    left_open: int


class Erasures(TypedDict):
    retention: JsonObject | None
    erasures: list[ErasureView]


@module.tool(name="log.erasures", kind=Kind.READ, resource=LOG, person_only=True)
async def erasures(call: Call, args: Args) -> Erasures:
    """Read the retention rule and the latest erasures. `stopped` ones must be asked for again."""
    people = call.use(Identity).principals

    def in_office(person: str) -> bool:
        return not people[person].revoked and people[person].roles[0] in (roles.OWNER, roles.ADMIN)

    def state(row: Row) -> str:
        return "done" if row["finished"] else "running" if in_office(row["author"]) else "stopped"

    retention = None
    if rule := await call.db.row("SELECT * FROM audit_retention"):
        retention = {
            "days": rule["days"],
            "by": people[rule["author"]].name,
            "stopped": not in_office(rule["author"]) or rule["due"] + limits.DAY < call.now,
        }
    rows = await call.db.rows("SELECT * FROM audit_erasures ORDER BY rowid DESC LIMIT 50")
    return {
        "retention": retention,
        "erasures": [
            {
                "id": row["id"],
                "says": row["says"],
                "by": people[row["author"]].name,
                "created": iso_time(row["created"]),
                "state": state(row),
                "erased": row["erased"],
                "left_open": row["left_open"],
            }
            for row in rows
        ],
    }
