"""Inviting. The inviter's client makes the code, so Vyre stores and logs only its hash."""

from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from vyre_kernel.contract import (
    Access,
    Args,
    Call,
    Content,
    Entrance,
    Id,
    Identity,
    JsonObject,
    Kind,
    NotFound,
    Row,
    Secret,
    iso_time,
    limits,
    new_id,
)
from vyre_modules.team import existence
from vyre_modules.team.guests import days_of_stay, set_stay
from vyre_modules.team.manifest import ME, Code, Days, Name, Role, module
from vyre_modules.team.roster import Roster
from vyre_modules.team.shares import Portion, check_recipient, give

INVITATIONS = "team/invitations"
LINK_DAYS = 7

_UNUSED = """SELECT * FROM team_invitations
             WHERE person IN (SELECT person FROM codes WHERE purpose = 'invite')"""


class Invitee(Code):
    name: Name
    """Whom the link is for. They type their own name when they join."""
    role: Role = "member"
    days: Days | None = None
    """How long a guest stays, from now. The default is 30."""
    shares: Annotated[list[Portion], Field(max_length=100)] = []
    """What they are given beyond their role. A guest has nothing else."""


class Invitation(Content, Invitee):
    pass


class InvitationView(TypedDict):
    id: str
    name: str
    role: str
    inviter: str
    expires: str


def _view(call: Call, row: Row) -> InvitationView:
    return {
        "id": row["person"],
        "name": row["name"],
        "role": row["role"],
        "inviter": call.use(Identity).principals[row["inviter"]].name,
        "expires": iso_time(row["expires"]),
    }


async def _prepare(call: Call, args: Invitee) -> Invitation:
    (await Roster.read(call)).guard(args.role, "invite")
    for place, portion in enumerate(args.shares):
        check_recipient(args.role, portion)
        await existence.check(call, portion.resource, f"shares.{place}.resource")
    terms: JsonObject = dict(args) | {"days": days_of_stay(args.role, args.days)}
    return Invitation(title=f"Invite {args.name} as {args.role}", **terms)


@module.tool(kind=Kind.ADMIN, resource=INVITATIONS, prepare=_prepare, card="team")
async def invite(call: Call, content: Invitation) -> InvitationView:
    """Let one person join with a one-time code, within seven days. Its link is URL/join#CODE."""
    (await Roster.read(call)).guard(content.role, "invite")
    person, role = new_id("person:"), f"role:{content.role}"
    expires = call.now + min(LINK_DAYS, content.days or LINK_DAYS) * limits.DAY
    await call.use(Entrance).accept_code(call, content.sha256, "invite", person, role, expires)
    await set_stay(call, person, content.days)
    for portion in content.shares:
        await give(call, person, portion)
    (row,) = await call.db.execute(
        "INSERT INTO team_invitations VALUES (?, ?, ?, ?, ?) RETURNING *",
        *(person, content.name, content.role, call.chain.person, expires),
    )
    return _view(call, row)


class Link(Args):
    link: Annotated[Secret, Field(max_length=500)]


@module.tool(kind=Kind.READ, resource=ME, person_only=True)
async def qr(call: Call, args: Link) -> JsonObject:
    """Draw a link as a QR code: `rows` of 0 and 1. The link is neither stored nor logged."""
    import segno

    rows = segno.make_qr(args.link).matrix_iter()
    return {"rows": ["".join(map(str, row)) for row in rows]}


class Invitations(TypedDict):
    invitations: list[InvitationView]


@module.tool(name="team.invitations", kind=Kind.READ, resource=INVITATIONS, person_only=True)
async def list_(call: Call, args: Args) -> Invitations:
    """List the invitations that can still be used."""
    rows = await call.db.rows(f"{_UNUSED} AND expires > ? ORDER BY expires", call.now)
    return {"invitations": [_view(call, row) for row in rows]}


class OneInvitation(Args):
    id: Id


@module.tool(kind=Kind.WRITE, resource=INVITATIONS, person_only=True)
async def uninvite(call: Call, args: OneInvitation) -> JsonObject:
    """Make an invitation's link stop working."""
    if (row := await call.db.row(f"{_UNUSED} AND person = ?", args.id)) is None:
        raise NotFound("no such invitation")
    (await Roster.read(call)).guard(row["role"], "cancel the invitation of")
    await _cancel(call, args.id)
    return {}


async def cancel_invitations_by(call: Call, inviter: str) -> None:
    for row in await call.db.rows(f"{_UNUSED} AND inviter = ?", inviter):
        await _cancel(call, row["person"])


async def _cancel(call: Call, person: str) -> None:
    await call.db.execute("DELETE FROM team_invitations WHERE person = ?", person)
    await call.use(Entrance).withdraw_codes(call, "invite", person)
    await call.use(Access).revoke_subject(call, person)
    await set_stay(call, person, None)
