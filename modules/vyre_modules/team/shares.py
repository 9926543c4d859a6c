"""Giving a person or a group one resource, of any module, and seeing who has what."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import AfterValidator, Field
from typing_extensions import TypedDict

from vyre_kernel.contract import (
    SHARE,
    Access,
    Args,
    Call,
    Content,
    Grant,
    Id,
    Identity,
    Invalid,
    JsonObject,
    Kind,
    Line,
    Need,
    NotFound,
    Principal,
    iso_time,
    limits,
    new_id,
)
from vyre_modules.team import existence
from vyre_modules.team.manifest import SHARES, Days, module
from vyre_modules.team.roster import role_of

Level = Literal["view", "edit", "use", "manage"]
LEVELS: dict[str, frozenset[str]] = {
    "view": frozenset({Kind.READ.value}),
    "edit": frozenset({Kind.READ.value, Kind.DRAFT.value, Kind.WRITE.value}),
    "use": frozenset(kind.value for kind in Kind if kind is not Kind.ADMIN),
    "manage": frozenset(kind.value for kind in Kind),
}

# These decide who may do what. They come with a role, and in no other way.
_BY_ROLE_ONLY = {
    *("accounts", "holds", "keys", "log", "notices", "rules", "space", "system", "team", "tools"),
    "metrics",
}


def _shareable(resource: str) -> str:
    if (top := resource.partition("/")[0]) in _BY_ROLE_ONLY:
        raise ValueError(f"{top} comes with a role, and cannot be shared")
    return resource


Resource = Annotated[str, Field(max_length=300, pattern=r"^[!-.0-~]+(/[!-.0-~]+)*$")]


class Portion(Args):
    resource: Annotated[Resource, AfterValidator(_shareable)]
    """A path of ids, such as `projects/p_1`. It covers all that lies beneath it."""
    access: Level = "view"
    """`view` reads, `edit` also writes, `use` also asks to send, `manage` also shares."""
    label: Annotated[Line, Field(max_length=200)] | None = None
    """What to call the resource on the request."""


def check_recipient(role: str, portion: Portion) -> None:
    if role == "auditor" and portion.access != "view":
        raise Invalid("access: an auditor only views")
    if role == "guest" and portion.access == "manage":
        raise Invalid("access: a guest cannot manage")


async def give(call: Call, subject: str, portion: Portion, days: int | None = None) -> str:
    """Replaces what was shared with `subject` of this very resource."""
    access = call.use(Access)
    same = f"SELECT id FROM grants WHERE subject = ? AND resource = ? AND id GLOB '{SHARE}*'"
    earlier = [row[0] for row in await call.db.rows(same, subject, portion.resource)]
    await access.revoke(call, earlier)
    expires = call.now + days * limits.DAY if days else None
    actions = LEVELS[portion.access]
    grant = Grant(new_id(SHARE), subject, actions, portion.resource, expires=expires)
    await access.grant(call, grant)
    return grant.id


class NewShare(Portion):
    to: Id
    """The id of a person or group, from `team.directory`."""
    days: Days | None = None
    """How long it lasts. Leave it out for no end."""


class Sharing(Content, NewShare):
    name: str


async def _what_is_given(call: Call, args: NewShare) -> Sequence[Need]:
    """Nobody gives what they do not have."""
    actions = sorted({Kind.ADMIN.value, *LEVELS[args.access]})
    return [Need(action, args.resource) for action in actions]


async def _recipient(call: Call, args: NewShare) -> Principal:
    kind = "group" if args.to.startswith("group:") else "person"
    if (found := (await call.use(Identity).stored(call, kind)).get(args.to)) is None:
        raise NotFound("no such person or group")
    if kind == "person":
        check_recipient(role_of(found), args)
    return found


async def _prepare(call: Call, args: NewShare) -> Sharing:
    name = (await _recipient(call, args)).name
    await existence.check(call, args.resource, "resource")
    title = f"Let {name} {args.access} {args.label or args.resource}"
    return Sharing(title=title, name=name, **dict(args))


@module.tool(kind=Kind.ADMIN, resource=SHARES, needs=_what_is_given, prepare=_prepare, card="team")
async def share(call: Call, content: Sharing) -> JsonObject:
    """Share a resource that you manage with a person or a group."""
    recipient = await _recipient(call, content)
    return {"id": await give(call, recipient.id, content, content.days)}


def _given(grant: Grant) -> bool:
    """Whether it was given to a person or group, by this module or another."""
    return grant.subject.startswith(("person:", "group:"))


class OneShare(Args):
    id: Id


async def _the_share(call: Call, args: OneShare) -> Sequence[Need]:
    grant = call.use(Access).policy.grants.get(args.id)
    if grant is None or not grant.id.startswith(SHARE):
        raise NotFound("no such share")
    return [Need(Kind.ADMIN, grant.resource)]


@module.tool(kind=Kind.WRITE, resource=SHARES, needs=_the_share, person_only=True)
async def unshare(call: Call, args: OneShare) -> JsonObject:
    """Take a share back, at once."""
    await call.use(Access).revoke(call, [args.id])
    return {}


class Which(Args):
    resource: Resource | None = None
    """Only what covers this resource, or lies beneath it."""
    to: Id | None = None
    """Only what this person or group has. A person has what their groups have."""


class ShareView(TypedDict):
    id: str
    to: dict[str, str]
    resource: str
    access: str
    expires: str | None
    removable: bool  # False for what another module gave, such as a seat: it is removed there.


class Shares(TypedDict):
    shares: list[ShareView]


def _overlap(one: str, other: str) -> bool:
    return f"{one}/".startswith(f"{other}/") or f"{other}/".startswith(f"{one}/")


def _level(grant: Grant) -> str:
    named = (level for level, actions in LEVELS.items() if actions == grant.actions)
    return next(named, ", ".join(sorted(grant.actions)))


@module.tool(name="team.shares", kind=Kind.READ, resource=SHARES, person_only=True)
async def list_(call: Call, args: Which) -> Shares:
    """List who has what beyond their role: your own, and those of resources that you manage."""
    policy, identity = call.use(Access).policy, call.use(Identity)
    sees_all, own = call.may(Need(Kind.READ, "team")), policy.subjects[call.chain.person]
    views: list[ShareView] = []
    for grant in filter(_given, policy.of_people.values()):
        if grant.subject not in policy.subjects or (grant.expires or call.now + 1) <= call.now:
            continue
        if args.to and grant.subject not in policy.subjects.get(args.to, ()):
            continue
        if args.resource and not _overlap(args.resource, grant.resource):
            continue
        manages = call.may(Need(Kind.ADMIN, grant.resource))
        if sees_all or manages or grant.subject in own:
            views.append(
                {
                    "id": grant.id,
                    "to": identity.describe([grant.subject])[0],
                    "resource": grant.resource,
                    "access": _level(grant),
                    "expires": iso_time(grant.expires),
                    "removable": manages and grant.id.startswith(SHARE),
                }
            )
    return {"shares": sorted(views, key=lambda view: (view["to"]["name"], view["resource"]))}
