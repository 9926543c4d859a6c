"""A person signs for a one-time code, and the computer that shows it becomes their device."""

import unicodedata
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from vyre_kernel.contract import (
    About,
    Args,
    Call,
    Conflict,
    Content,
    Fingerprint,
    Front,
    Identity,
    JsonObject,
    Kind,
    Limit,
    Line,
    Log,
    Principal,
    iso_time,
    limits,
    new_id,
    roles,
    to_json,
)
from vyre_modules.devices.lobby import Lobby
from vyre_modules.devices.manifest import MINE, SERVICE, TYPE, computers_of, module

CODE_MINUTES = 15
COMPUTERS = 20  # For each person.
_REMEMBERED = 7 * limits.DAY  # For this long, an old code is told from a wrong one.


class NewCode(Args):
    sha256: Fingerprint
    """The hex SHA-256 of a secret that the client makes and keeps: 32 letters of base32."""


class Invitation(Content, NewCode):
    minutes: int


@module.tool(kind=Kind.READ, resource=MINE, person_only=True)
async def address(call: Call, args: Args) -> JsonObject:
    """Get the start of a join code: where this server is, and its key. The secret follows it."""
    from vyre_adapters.devices.uplink import Server, Way

    if not (ways := call.use(Front).ways(SERVICE)):
        raise Conflict(
            "No computer can reach this server yet. An admin runs `vyre expose add NAME` or,"
            " for your own network, `vyre expose add ADDRESS --port 7443 --no-certificate`."
        )
    server = Server([Way(*way) for way in ways], call.use(Lobby).key.pin)
    return {"start": server.start_of_code()}


async def _prepare(call: Call, args: NewCode) -> Invitation:
    title = "Let a computer join as you"
    return Invitation(title=title, sha256=args.sha256, minutes=CODE_MINUTES)


@module.tool(kind=Kind.ADMIN, resource=MINE, prepare=_prepare, card="computer", local=True)
async def invite(call: Call, content: Invitation) -> JsonObject:
    """Make a code with which one computer joins as you. It still needs your passkey to approve."""
    expires = call.now + content.minutes * limits.MINUTE
    await call.db.execute("DELETE FROM device_codes WHERE expires < ?", call.now - _REMEMBERED)
    # The code ends with the sign-in that made it.
    chain = to_json([link for link in call.chain.links if not link.startswith("module:")])
    add = "INSERT OR IGNORE INTO device_codes VALUES (?, ?, ?, NULL, NULL) RETURNING 1"
    if not await call.db.execute(add, content.sha256, chain.decode(), expires):
        raise Conflict("sha256: that secret has been used before. Make a new one.")
    call.emit("computer.invited", f"principals/{call.chain.person}")
    return {"expires": iso_time(expires)}


def _printable(name: str) -> str:
    if any(unicodedata.category(letter).startswith("C") for letter in name):
        raise ValueError("leave out invisible characters")
    return name.strip()


class Applicant(Args):
    code: Fingerprint
    name: Annotated[
        Line, StringConstraints(max_length=64, pattern=r"\S"), AfterValidator(_printable)
    ]
    public_key: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]  # Its 32 bytes.
    token: Fingerprint


@module.tool(kind=Kind.WRITE, resource=MINE, internal=True)
async def admit(call: Call, args: Applicant) -> JsonObject:
    """Spend a code, as the person who signed for it."""
    identity, person = call.use(Identity), call.chain.person
    (code,) = await call.db.rows("SELECT * FROM device_codes WHERE sha256 = ?", args.code)
    device = code["device"] or new_id("device:")
    if code["device"] and (
        code["public_key"] != args.public_key or device not in await identity.stored(call, "device")
    ):
        raise Conflict("That code has been used. Make a new one with `vyre devices add`.")
    if code["expires"] <= call.now:
        raise Conflict("That code has expired. Make a new one with `vyre devices add`.")
    if not code["device"] and len(computers_of(call, person)) >= COMPUTERS:
        raise Limit(f"You have {COMPUTERS} computers, which is the limit. Revoke one.")
    certificate, pin = call.use(Lobby).key.certify(device, bytes.fromhex(args.public_key))
    details = {"type": TYPE, "pin": pin, "token": args.token, "chats": False}
    await identity.save(
        call, Principal(device, args.name, person, (roles.DEVICE,), details, call.now)
    )
    spend = "UPDATE device_codes SET device = ?, public_key = ? WHERE sha256 = ?"
    await call.db.execute(spend, device, args.public_key, args.code)
    call.db.anchored = True
    return {
        "device": device,
        "name": args.name,
        "person": identity.principals[person].name,
        "url": call.use(About).url,
        "certificate": certificate,
        "log_key": str(call.use(Log).key),
    }
