"""Recovery by an owner. It is announced, and its code works only after a delay."""

from collections.abc import AsyncIterator

from typing_extensions import TypedDict

from vyre_kernel.contract import (
    Access,
    Args,
    Call,
    Conflict,
    Content,
    Entrance,
    Event,
    Gateway,
    Identity,
    Jobs,
    JsonObject,
    Kind,
    ModuleWork,
    Need,
    NotFound,
    Principal,
    Row,
    iso_time,
    limits,
)
from vyre_modules.team.manifest import ME, PEOPLE, Code, OnePerson, module
from vyre_modules.team.roster import Roster

DELAY_HOURS = 72  # Longer than a weekend, so that the person has a working day to object.
CODE_LIFE = 7 * limits.DAY


class Rescue(OnePerson, Code):
    pass


class Announcement(Content, Rescue):
    name: str
    delay_hours: int


class RecoveryView(TypedDict):
    person: str
    name: str
    owner: str
    opens: str


def _view(call: Call, row: Row) -> RecoveryView:
    known = call.use(Identity).principals
    return {
        "person": row["person"],
        "name": known[row["person"]].name,
        "owner": known[row["owner"]].name,
        "opens": iso_time(row["opens"]),
    }


async def _recoverable(call: Call, args: OnePerson) -> Principal:
    roster = await Roster.read(call)
    roster.require_owner("recover an account")
    if (person := roster.find(args.person)) is roster.caller:
        raise Conflict("You can still sign, so add a passkey instead: `vyre passkeys add`.")
    return person


async def _prepare(call: Call, args: Rescue) -> Announcement:
    name = (await _recoverable(call, args)).name
    title = f"Recover the account of {name}"
    return Announcement(title=title, name=name, delay_hours=DELAY_HOURS, **dict(args))


@module.tool(kind=Kind.ADMIN, resource=PEOPLE, prepare=_prepare, card="team")
async def recover(call: Call, content: Announcement) -> RecoveryView:
    """As an owner, give a code to someone who lost every passkey. It works after 72 hours."""
    person = (await _recoverable(call, content)).id
    opens = call.now + content.delay_hours * limits.HOUR
    await _end(call, person)
    (row,) = await call.db.execute(
        "INSERT INTO team_recoveries VALUES (?, ?, ?, ?) RETURNING *",
        *(person, call.chain.person, content.sha256, opens),
    )
    await call.use(Jobs).schedule(
        call, call.chain.lasting, "team.open_recovery", {"person": person}, due=opens, key=person
    )
    call.emit("recovery.announced", f"principals/{person}", opens=iso_time(opens))
    call.emit("attention.needed", f"principals/{person}", people=[person])
    return _view(call, row)


@module.tool(kind=Kind.WRITE, resource=PEOPLE, internal=True)
async def open_recovery(call: Call, args: OnePerson) -> JsonObject:
    """Make the code of an announced recovery work, once its delay has passed."""
    due = "SELECT * FROM team_recoveries WHERE person = ? AND opens <= ?"
    if row := await call.db.row(due, args.person, call.now):
        await _recoverable(call, args)
        await call.use(Entrance).accept_code(
            call, row["sha256"], "rescue", args.person, expires=row["opens"] + CODE_LIFE
        )
    return {}


@module.on("code.used")
async def _finish(work: ModuleWork, event: Event) -> None:
    if event.data and event.data["purpose"] == "rescue":
        done = "DELETE FROM team_recoveries WHERE person = ? AND opens <= ?"
        await work.db.execute(done, event.resource.removeprefix("principals/"), event.time)


async def _concerning(call: Call) -> list[Row]:
    """The recoveries under way that the caller is told of: their own, or all."""
    everyone = call.may(Need(Kind.READ, "team"))
    return await call.db.rows(
        "SELECT * FROM team_recoveries WHERE opens > ? AND (? OR person = ?) ORDER BY opens",
        *(call.now - CODE_LIFE, everyone, call.chain.person),
    )


class Recoveries(TypedDict):
    recoveries: list[RecoveryView]


@module.tool(kind=Kind.READ, resource=ME, person_only=True)
async def recoveries(call: Call, args: Args) -> Recoveries:
    """List recoveries under way: of your account or, for admins and auditors, of any."""
    return {"recoveries": [_view(call, row) for row in await _concerning(call)]}


@module.tool(kind=Kind.WRITE, resource=ME, person_only=True)
async def cancel_recovery(call: Call, args: OnePerson) -> JsonObject:
    """Stop the recovery of your account or, as an owner, of anybody's."""
    if not any(row["person"] == args.person for row in await _concerning(call)):
        raise NotFound("no such recovery")
    if args.person != call.chain.person:
        (await Roster.read(call)).require_owner("stop the recovery of someone else")
    await _end(call, args.person)
    return {}


async def cancel_recoveries_with(call: Call, person: str) -> None:
    theirs = "SELECT person FROM team_recoveries WHERE ? IN (person, owner)"
    for row in await call.db.rows(theirs, person):
        await _end(call, row["person"])


@module.lifespan
async def _end_after_lost_history(starting: ModuleWork) -> AsyncIterator[None]:
    """It may have stopped a recovery, whose code would now work at once."""
    if starting.use(Access).recovered:
        async with starting.use(Gateway).work() as work:
            for (person,) in await work.db.rows("SELECT person FROM team_recoveries"):
                await _end(work, person)
    yield


async def _end(work: ModuleWork, person: str) -> None:
    if await work.db.execute("DELETE FROM team_recoveries WHERE person = ? RETURNING 1", person):
        await work.use(Jobs).cancel(work, person)
        await work.use(Entrance).withdraw_codes(work, "rescue", person)
        work.emit("recovery.cancelled", f"principals/{person}")
        work.db.anchored = True
