"""Tells a person, in fixed words that they signed once, that something needs them."""

from collections.abc import AsyncIterator, Iterable

from vyre_adapters.http import lasting_client
from vyre_adapters.web_push import Sender
from vyre_kernel.contract import (
    About,
    Args,
    Call,
    Chain,
    Content,
    Egress,
    Event,
    Gateway,
    Holds,
    Id,
    Jobs,
    JsonObject,
    Kind,
    Limit,
    Module,
    ModuleWork,
    NotFound,
    Row,
    Seal,
    Upstream,
    Vault,
    VyreError,
    from_json,
    iso_time,
    limits,
    new_id,
    roles,
    to_json,
)
from vyre_modules.notices.kinds import KINDS, SECRET, NewNotice

module = Module(
    "notices",
    services={About, Egress, Gateway, Holds, Jobs, Seal, Vault},
    calls={"connections.outbox", "gate.count"},
    migrations=[
        """
        -- `pending` is 0, FOR_A_HOLD or FOR_MORE. Times are in milliseconds.
        CREATE TABLE notices (
            id TEXT PRIMARY KEY, person TEXT NOT NULL, kind TEXT NOT NULL, target TEXT NOT NULL,
            words TEXT NOT NULL, settings BLOB NOT NULL, wait INTEGER NOT NULL,
            quiet INTEGER NOT NULL, pending INTEGER NOT NULL DEFAULT 0, sent INTEGER, error TEXT
        );
        CREATE INDEX notices_by_person ON notices (person);
        """
    ],
    wording={
        "notice.added": "{who} asked to be told by {kind}.",
        "notice.removed": "{who} stopped a notice.",
    },
)
# Every tool here touches only the caller's own.
module.allow(
    [roles.MEMBER, roles.GUEST], [Kind.READ, Kind.DRAFT, Kind.WRITE, Kind.ADMIN], "notices/own"
)

EACH = 5
FOR_A_HOLD, FOR_MORE = 1, 2


module.lifespan(lasting_client)


@module.lifespan
async def pace_tests(work: ModuleWork) -> AsyncIterator[limits.RateLimit]:
    yield limits.RateLimit(5, "test notices")


class Notice(Content):
    id: str
    kind: str
    to: str
    words: str
    wait_seconds: int
    quiet_minutes: int
    settings: JsonObject
    sealed_value: str | None = None


async def _prepare(call: Call, args: NewNotice) -> Notice:
    way, notice = await KINDS[args.kind].prepare(call, args), new_id("n_")
    if way.secret:
        call.use(Vault).check(f"{notice}/{SECRET}", way.secret, "url")
    own = {f"{notice}/{SECRET}": None} if way.secret else {}
    route = way.route.model_copy(update={"secrets": {**way.route.secrets, **own}})
    return Notice(
        title=f"Tell me at {way.to} when something needs me",
        channels={f"notices/{notice}": route},
        id=notice,
        kind=args.kind,
        to=way.to,
        words=f"Something needs you in Vyre: {call.use(About).url}/",
        wait_seconds=args.wait_seconds,
        quiet_minutes=args.quiet_minutes,
        settings=way.settings,
        sealed_value=(await call.attach(way.secret.encode())).id if way.secret else None,
    )


@module.tool(kind=Kind.ADMIN, resource="notices/own", prepare=_prepare, card="notice")
async def add(call: Call, content: Notice) -> JsonObject:
    """Be told by push, mail, Slack or webhook that something needs you. It never says what."""
    if len(await _of(call, call.chain.person)) >= EACH:
        raise Limit(f"A person may have {EACH} notices. Remove one first.")
    if content.sealed_value and content.channels:
        value = (await call.attachment(content.sealed_value)).decode()
        hosts = [route.host for route in content.channels.values()]
        await call.use(Vault).put(call, f"{content.id}/{SECRET}", value, hosts, None)
    await call.db.execute(
        "INSERT INTO notices VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0, NULL, NULL)",
        *(content.id, call.chain.person, content.kind, content.to, content.words),
        to_json(content.settings),
        *(content.wait_seconds * limits.SECOND, content.quiet_minutes * limits.MINUTE),
    )
    call.emit("notice.added", f"notices/{content.id}", kind=content.kind)
    return {"id": content.id}


async def _of(work: ModuleWork, person: str) -> list[Row]:
    return await work.db.rows("SELECT * FROM notices WHERE person = ? ORDER BY rowid", person)


@module.tool(kind=Kind.READ, resource="notices/own", person_only=True)
async def list_(call: Call, args: Args) -> JsonObject:
    """List your notices, each with its last try, and give the key to subscribe to Web Push with."""
    return {
        "push_key": Sender(call.use(Seal), call.use(About).url).public_key,
        "notices": [
            {
                "id": row["id"],
                "kind": row["kind"],
                "to": row["target"],
                "wait_seconds": row["wait"] // limits.SECOND,
                "quiet_minutes": row["quiet"] // limits.MINUTE,
                "last_tried": iso_time(row["sent"]),
                "error": row["error"],
            }
            for row in await _of(call, call.chain.person)
        ],
    }


class OneNotice(Args):
    id: Id


async def _mine(work: ModuleWork, notice: str) -> Row:
    for row in await _of(work, work.chain.person):
        if row["id"] == notice:
            return row
    raise NotFound("no such notice of the caller's")


@module.tool(kind=Kind.WRITE, resource="notices/own", person_only=True)
async def remove(call: Call, args: OneNotice) -> JsonObject:
    """Stop one of your notices."""
    await _erase(call, (await _mine(call, args.id))["id"])
    return {}


async def _erase(work: ModuleWork, notice: str) -> None:
    await work.db.execute("DELETE FROM notices WHERE id = ?", notice)
    await work.use(Jobs).cancel(work, notice)
    await work.use(Egress).close_channel(work, f"notices/{notice}")
    await work.use(Vault).remove_own(work, notice)
    work.emit("notice.removed", f"notices/{notice}")


@module.on("person.revoked")
async def forget_whoever_left(work: ModuleWork, event: Event) -> None:
    for row in await _of(work, event.resource.removeprefix("principals/")):
        await _erase(work, row["id"])


async def _send(call: Call, notice: Row) -> None:
    permit = await call.use(Egress).for_channel(call, f"notices/{notice['id']}")
    await KINDS[notice["kind"]].send(call, permit, from_json(notice["settings"]), notice["words"])


@module.tool(kind=Kind.DRAFT, resource="notices/own", person_only=True)
async def test(call: Call, args: OneNotice) -> JsonObject:
    """Send one of your notices now."""
    notice = await _mine(call, args.id)
    call.use(limits.RateLimit).take(call.chain.person, call.now)
    await _send(call, notice)
    return {}


@module.tool(kind=Kind.DRAFT, resource="notices/own", internal=True)
async def deliver(call: Call, args: OneNotice) -> JsonObject:
    """Send a notice that is due, unless all that it was for has been dealt with."""
    gateway = call.use(Gateway)
    async with gateway.work(call.chain) as work:
        notice = await _mine(work, args.id)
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
        for notice in await _of(work, person):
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
