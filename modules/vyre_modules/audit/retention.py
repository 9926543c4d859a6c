"""The rule for how long events' data is kept. Each day it begins an erasure of what is older."""

from typing import Annotated

from pydantic import Field

from vyre_kernel.contract import (
    Args,
    Call,
    Content,
    Jobs,
    JsonObject,
    Kind,
    Log,
    limits,
)
from vyre_modules.audit.erasing import REWRITE_DAYS, begin
from vyre_modules.audit.index import Query
from vyre_modules.audit.manifest import LOG, module
from vyre_modules.audit.terms import ERASABLE

_RETENTION = "retention"


class Age(Args):
    days: Annotated[int, Field(ge=1, le=36_600)] | None = None
    """How long the data of events is kept. Leave it out to keep it for good."""


class Retention(Content):
    days: int | None = None
    effect: str


async def _describe_retention(call: Call, args: Age) -> Retention:
    if args.days is None:
        return Retention(title="Keep the log's data for good", effect="Nothing is erased by age.")
    return Retention(
        title=f"Erase the log's data after {args.days:,} day{'s' * (args.days > 1)}",
        days=args.days,
        effect="At once, and then every day, the data of older events is destroyed for good, with"
        " the words, files and receipts of their finished requests. A stray copy may lie in the"
        f" database's file for {REWRITE_DAYS} days more, until that is rewritten.",
    )


@module.tool(name="log.retain", kind=Kind.ADMIN, resource=LOG, prepare=_describe_retention)
async def retain(call: Call, content: Retention) -> JsonObject:
    """Set how long the data of events, and of finished requests, is kept."""
    jobs = call.use(Jobs)
    await call.db.execute("DELETE FROM audit_retention")
    if content.days is None:
        await jobs.cancel(call, _RETENTION)
        call.emit("retention.removed", LOG)
    else:
        rule = (content.days, call.chain.person, call.now)
        await call.db.execute("INSERT INTO audit_retention VALUES (?, ?, 0, ?)", *rule)
        await jobs.schedule(call, call.chain.lasting, "log.expire", {}, key=_RETENTION)
        call.emit("retention.changed", LOG, days=content.days)
    return {"days": content.days}


@module.tool(name="log.expire", kind=Kind.WRITE, resource=LOG, internal=True)
async def expire(call: Call, args: Args) -> JsonObject:
    """Begin to erase what the retention rule no longer keeps."""
    rule = await call.db.row("SELECT * FROM audit_retention WHERE author = ?", call.chain.person)
    if rule is None:
        return {}
    cut, due = call.now - rule["days"] * limits.DAY, call.now + limits.DAY
    query = Query([[ERASABLE]], rule["reached"], cut, before=call.use(Log).size + 1)
    await begin(call, f"older than {rule['days']:,} days", query, by_rule=True)
    await call.db.execute("UPDATE audit_retention SET reached = ?, due = ?", cut, due)
    chain = call.chain.lasting
    await call.use(Jobs).schedule(call, chain, "log.expire", {}, due=due, key=_RETENTION)
    return {}
