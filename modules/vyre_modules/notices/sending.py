"""When a notice is due, and sending it."""

from collections.abc import AsyncIterator, Iterable

from vyre_kernel.contract import (
    Call,
    Chain,
    Egress,
    Event,
    Gateway,
    Holds,
    Jobs,
    JsonObject,
    Kind,
    ModuleWork,
    Row,
    Upstream,
    VyreError,
    from_json,
    limits,
)
from vyre_modules.notices.kinds import KINDS
from vyre_modules.notices.manifest import OWN, OneNotice, module, notices_of, own_notice

# Why one is pending. A hold may be dealt with before it is due, and then nothing is sent.
FOR_A_HOLD, FOR_MORE = 1, 2


@module.lifespan
async def pace_tests(work: ModuleWork) -> AsyncIterator[limits.RateLimit]:
    yield limits.RateLimit(5, "test notices")


async def _send(call: Call, notice: Row) -> None:
    permit = await call.use(Egress).for_channel(call, f"notices/{notice['id']}")
    await KINDS[notice["kind"]].send(call, permit, from_json(notice["settings"]), notice["words"])


@module.tool(kind=Kind.DRAFT, resource=OWN, person_only=True)
async def test(call: Call, args: OneNotice) -> JsonObject:
    """Send one of your notices now."""
    notice = await own_notice(call, args.id)
    call.use(limits.RateLimit).take(call.chain.person, call.now)
    await _send(call, notice)
    return {}


@module.tool(kind=Kind.DRAFT, resource=OWN, internal=True)
async def deliver(call: Call, args: OneNotice) -> JsonObject:
    """Send a notice that is due, unless all that it was for has been dealt with."""
    gateway = call.use(Gateway)
    async with gateway.work(call.chain) as work:
        notice = await own_notice(work, args.id)
        # Counted with the writer held, so that a hold is either counted or schedules anew.
        holds = await call.call("gate.count", {"mine": True})
        waiting = holds["held"] + holds["unknown"]
        due = notice["pending"] == FOR_MORE or (notice["pending"] == FOR_A_HOLD and waiting)
        settled = "UPDATE notices SET pending = 0, sent = iif(?, ?, sent) WHERE id = ?"
        await work.db.execute(settled, bool(due), work.now, args.id)
    if not due:
        return {}
    error = None
    try:
        await _send(call, notice)
    except VyreError as failure:
        error = call.scrubber.text(str(failure))
    async with gateway.work(call.chain) as work:
        await work.db.execute("UPDATE notices SET error = ? WHERE id = ?", error, args.id)
    if error:
        raise Upstream(error)
    return {}


@module.on("hold.prepared", "hold.doubted", "attention.needed")
async def something_needs_someone(work: ModuleWork, event: Event) -> None:
    # Most have no notices, and need not wait for the writer to learn that.
    if not any(name.startswith("notices/") for name in work.use(Egress).channels):
        return
    if event.type == "attention.needed":
        await _schedule(work, (event.data or {}).get("people", ()), FOR_MORE)
        return
    hold = await work.use(Holds).get(work, event.resource.removeprefix("holds/"))
    if hold["state"] in ("held", "unknown"):
        await _schedule(work, from_json(hold["approvers"]), FOR_A_HOLD)


async def _schedule(work: ModuleWork, people: Iterable[str], why: int) -> None:
    for person in people:
        for notice in await notices_of(work, person):
            if notice["pending"] < why:
                await work.db.execute(
                    "UPDATE notices SET pending = ? WHERE id = ?", why, notice["id"]
                )
            due = max(work.now + notice["wait"], (notice["sent"] or 0) + notice["quiet"])
            if not notice["pending"]:
                arguments = {"id": notice["id"]}
                await work.use(Jobs).schedule(
                    work, Chain((person,)), "notices.deliver", arguments, due=due, key=notice["id"]
                )
