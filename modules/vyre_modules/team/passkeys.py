"""A person's passkeys. Nobody can add one to another, but an owner can take one away."""

from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from vyre_kernel.contract import (
    Args,
    Call,
    Conflict,
    Content,
    Entrance,
    Id,
    JsonObject,
    Kind,
    NotFound,
    Passkeys,
    Principal,
    iso_time,
    limits,
)
from vyre_modules.team.manifest import ME, Code, module
from vyre_modules.team.roster import Roster, role_of

MINUTES = 15
MINUTES_TO_MOVE = 7 * 24 * 60


class Whose(Args):
    person: Id | None = None
    """For an owner: someone else's id."""


async def _holder(call: Call, args: Whose) -> Principal:
    roster = await Roster.read(call)
    if args.person in (None, roster.caller.id):
        return roster.caller
    if role_of(roster.caller) != "owner":
        raise NotFound("another person's passkeys")
    return roster.find(args.person)


class Listing(TypedDict):
    host: str
    passkeys: list[JsonObject]


@module.tool(name="passkeys.list", kind=Kind.READ, resource=ME, person_only=True)
async def list_(call: Call, args: Whose) -> Listing:
    """List your passkeys. Only those for `host` work at the present address."""
    passkeys, holder = call.use(Passkeys), await _holder(call, args)
    return {"host": passkeys.host, "passkeys": await passkeys.of(call, holder.id)}


class NewPasskey(Code):
    moving: bool = False
    """Whether Vyre is about to move to another host name. The code then lasts seven days."""


class Addition(Content, Code):
    minutes: int


async def _prepare_add(call: Call, args: NewPasskey) -> Addition:
    minutes = MINUTES_TO_MOVE if args.moving else MINUTES
    return Addition(title="Add a passkey to your account", sha256=args.sha256, minutes=minutes)


@module.tool(name="passkeys.add", kind=Kind.ADMIN, resource=ME, prepare=_prepare_add, card="team")
async def add(call: Call, content: Addition) -> JsonObject:
    """Let a one-time code add a passkey to your account, at URL/join#CODE. It replaces the last."""
    entrance, person = call.use(Entrance), call.chain.person
    expires = call.now + content.minutes * limits.MINUTE
    await entrance.withdraw_codes(call, "passkey", person)
    await entrance.accept_code(call, content.sha256, "passkey", person, expires=expires)
    return {"expires": iso_time(expires)}


class OnePasskey(Whose):
    id: Annotated[str, Field(max_length=1400)]  # WebAuthn allows 1,023 bytes.


class Removal(Content, OnePasskey):
    host: str
    made_in: str
    created: str


async def _removable(call: Call, args: OnePasskey) -> tuple[Principal, JsonObject]:
    passkeys, holder = call.use(Passkeys), await _holder(call, args)
    theirs = {one["id"]: one for one in await passkeys.of(call, holder.id)}
    if (found := theirs.pop(args.id, None)) is None:
        raise NotFound("no such passkey")
    is_last = not any(one["host"] == passkeys.host for one in theirs.values())
    if is_last and holder.id == call.chain.person:
        raise Conflict(f"That is your last passkey for {passkeys.host}. Add another first.")
    return holder, found


async def _prepare_removal(call: Call, args: OnePasskey) -> Removal:
    holder, found = await _removable(call, args)
    whose = "your passkeys" if holder.id == call.chain.person else f"the passkeys of {holder.name}"
    facts = {name: found[name] for name in ("host", "made_in", "created")} | dict(args)
    return Removal(title=f"Remove one of {whose}", **facts)


@module.tool(
    name="passkeys.remove", kind=Kind.ADMIN, resource=ME, prepare=_prepare_removal, card="team"
)
async def remove(call: Call, content: Removal) -> JsonObject:
    """Remove a passkey, unless it is the last of yours that works here."""
    holder, _ = await _removable(call, content)
    await call.use(Passkeys).remove(call, holder.id, content.id)
    return {}


class Renewal(Content, Code):
    pass


async def _prepare_renewal(call: Call, args: Code) -> Renewal:
    return Renewal(title="Replace your recovery code", sha256=args.sha256)


@module.tool(
    name="passkeys.renew_code", kind=Kind.ADMIN, resource=ME, prepare=_prepare_renewal, card="team"
)
async def renew_code(call: Call, content: Renewal) -> JsonObject:
    """Replace your recovery code. The old one stops working."""
    entrance, person = call.use(Entrance), call.chain.person
    await entrance.withdraw_codes(call, "recovery", person)
    await entrance.accept_code(call, content.sha256, "recovery", person)
    return {}
