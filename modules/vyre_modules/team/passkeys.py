"""A person's own passkeys. No tool here takes a person, so nobody can add one to another."""

from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from vyre_kernel.contract import (
    Args,
    Call,
    Conflict,
    Content,
    Entrance,
    JsonObject,
    Kind,
    NotFound,
    Passkeys,
    iso_time,
    limits,
)
from vyre_modules.team.manifest import ME, Code, module

MINUTES = 15
MINUTES_TO_MOVE = 7 * 24 * 60


class Mine(TypedDict):
    host: str
    passkeys: list[JsonObject]


@module.tool(name="passkeys.list", kind=Kind.READ, resource=ME, person_only=True)
async def list_(call: Call, args: Args) -> Mine:
    """List your passkeys. Only those for `host` work at the present address."""
    passkeys = call.use(Passkeys)
    return {"host": passkeys.host, "passkeys": await passkeys.of(call, call.chain.person)}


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


class OnePasskey(Args):
    id: Annotated[str, Field(max_length=1400)]  # WebAuthn allows 1,023 bytes.


class Removal(Content, OnePasskey):
    host: str
    created: str


async def _removable(call: Call, passkey: str) -> JsonObject:
    passkeys = call.use(Passkeys)
    mine = {one["id"]: one for one in await passkeys.of(call, call.chain.person)}
    if (found := mine.pop(passkey, None)) is None:
        raise NotFound("no such passkey")
    if not any(one["host"] == passkeys.host for one in mine.values()):
        raise Conflict(f"That is your last passkey for {passkeys.host}. Add another first.")
    return found


async def _prepare_removal(call: Call, args: OnePasskey) -> Removal:
    found = await _removable(call, args.id)
    title = "Remove one of your passkeys"
    return Removal(title=title, id=args.id, host=found["host"], created=found["created"])


@module.tool(
    name="passkeys.remove", kind=Kind.ADMIN, resource=ME, prepare=_prepare_removal, card="team"
)
async def remove(call: Call, content: Removal) -> JsonObject:
    """Remove one of your passkeys, unless it is the last that works here."""
    await _removable(call, content.id)
    await call.use(Passkeys).remove(call, call.chain.person, content.id)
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
