"""The people in the team: listing them, changing their role, and removing them."""

from typing_extensions import TypedDict

from vyre_kernel.contract import (
    Access,
    Args,
    Call,
    Conflict,
    Content,
    Identity,
    JsonObject,
    Kind,
    Need,
    Principal,
    iso_time,
)
from vyre_modules.team.guests import days_of_stay, set_stay
from vyre_modules.team.invitations import cancel_invitations_by
from vyre_modules.team.manifest import ME, PEOPLE, Days, Name, OnePerson, Role, module
from vyre_modules.team.recovery import cancel_recoveries_with
from vyre_modules.team.roster import Roster, groups_of, role_of

_RANK = {"owner": 2, "admin": 1}


class PersonView(TypedDict):
    id: str
    name: str
    role: str
    groups: list[str]
    joined: str
    until: str | None


class GroupView(TypedDict):
    id: str
    name: str
    people: list[str]


class People(TypedDict):
    people: list[PersonView]
    groups: list[GroupView]


def _by_name(call: Call, kind: str) -> list[Principal]:
    return sorted(call.use(Identity).live(kind), key=lambda one: one.name.casefold())


@module.tool(name="team.people", kind=Kind.READ, resource=PEOPLE)
async def list_(call: Call, args: Args) -> People:
    """List the people in the team, with their roles, and its groups."""
    stays = {row[0]: iso_time(row[1]) for row in await call.db.rows("SELECT * FROM team_guests")}
    everyone = _by_name(call, "person")
    return {
        "people": [
            {
                "id": person.id,
                "name": person.name,
                "role": role_of(person),
                "groups": list(groups_of(person)),
                "joined": iso_time(person.created),
                "until": stays.get(person.id),
            }
            for person in everyone
        ],
        "groups": [
            {
                "id": group.id,
                "name": group.name,
                "people": [person.id for person in everyone if group.id in person.roles],
            }
            for group in _by_name(call, "group")
        ],
    }


class Directory(TypedDict):
    names: list[dict[str, str]]


@module.tool(kind=Kind.READ, resource=ME)
async def directory(call: Call, args: Args) -> Directory:
    """List people and groups as `{id, kind, name}`. A guest sees only themselves."""
    links = [call.chain.person]
    person = call.use(Identity).principals[call.chain.person]
    if role_of(person) != "guest" or call.may(Need(Kind.READ, PEOPLE)):
        links = [one.id for kind in ("person", "group") for one in _by_name(call, kind)]
    return {"names": call.use(Identity).describe(links)}


class NewName(Args):
    name: Name


@module.tool(kind=Kind.WRITE, resource=ME, person_only=True)
async def rename(call: Call, args: NewName) -> JsonObject:
    """Change the name that others know you by."""
    roster = await Roster.read(call)
    others = (person for person in roster.people.values() if person is not roster.caller)
    if any(person.name.casefold() == args.name.casefold() for person in others):
        raise Conflict("name: someone else in the team has that name.")
    await call.use(Identity).save(call, roster.caller._replace(name=args.name))
    return {}


class NewRole(OnePerson):
    role: Role
    days: Days | None = None
    """How long a guest stays, from now. The default is 30."""


class RoleChange(Content, NewRole):
    name: str
    was: str


async def _changeable(call: Call, args: NewRole) -> Principal:
    roster = await Roster.read(call)
    person = roster.find(args.person)
    roster.guard(role_of(person), "change")
    roster.guard(args.role, "make someone")
    if args.role != "owner":
        roster.keep_an_owner(person)
    return person


async def _prepare_role(call: Call, args: NewRole) -> RoleChange:
    person = await _changeable(call, args)
    return RoleChange(
        title=f"Change the role of {person.name} to {args.role}",
        person=person.id,
        name=person.name,
        was=role_of(person),
        role=args.role,
        days=days_of_stay(args.role, args.days),
    )


@module.tool(kind=Kind.ADMIN, resource=PEOPLE, prepare=_prepare_role, card="team")
async def set_role(call: Call, content: RoleChange) -> JsonObject:
    """Change a person's role, or a guest's stay. A new auditor loses their groups and shares."""
    person = await _changeable(call, content)
    if role_of(person) != content.was:
        raise Conflict(f"The role of {person.name} has changed since. Ask again.")
    if _RANK.get(content.role, 0) < _RANK.get(content.was, 0):
        await _end_offers(call, person.id)
    groups = groups_of(person)
    if content.role == "auditor":
        groups = ()
        await call.use(Access).revoke_subject(call, person.id)
    await call.use(Identity).save(call, person._replace(roles=(f"role:{content.role}", *groups)))
    await set_stay(call, person.id, content.days)
    return {}


class Removal(Content, OnePerson):
    name: str
    role: str
    agents: list[str]


async def _removable(call: Call, args: OnePerson) -> Principal:
    roster = await Roster.read(call)
    person = roster.find(args.person)
    roster.guard(role_of(person), "remove")
    roster.keep_an_owner(person)
    return person


async def _prepare_removal(call: Call, args: OnePerson) -> Removal:
    person = await _removable(call, args)
    return Removal(
        title=f"Remove {person.name} from the team",
        person=person.id,
        name=person.name,
        role=role_of(person),
        agents=sorted(agent.name for agent in call.use(Identity).live("agent", person.id)),
    )


@module.tool(kind=Kind.ADMIN, resource=PEOPLE, prepare=_prepare_removal, card="team")
async def remove(call: Call, content: Removal) -> JsonObject:
    """Remove a person. Their sign-ins, agents, streams, requests and invitations end at once."""
    person = await _removable(call, content)
    await _end_offers(call, person.id)
    await set_stay(call, person.id, None)
    await call.use(Identity).revoke(call, person.id)
    return {}


async def _end_offers(call: Call, person: str) -> None:
    """Or someone who is about to lose their power could keep a link with which to get it back."""
    await cancel_invitations_by(call, person)
    await cancel_recoveries_with(call, person)
