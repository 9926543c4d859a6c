"""Groups: named sets of people, which are given things as one."""

from typing import Annotated

from pydantic import Field

from vyre_kernel.contract import (
    Args,
    Call,
    Conflict,
    Content,
    Id,
    Identity,
    Invalid,
    JsonObject,
    Kind,
    NotFound,
    Principal,
    new_id,
)
from vyre_modules.team.manifest import PEOPLE, Name, module
from vyre_modules.team.roster import Roster, role_of

Ids = Annotated[list[Id], Field(max_length=1000)]


class OneGroup(Args):
    name: Name
    """The group's name."""


class Membership(OneGroup):
    add: Ids = []
    """The ids of people who join it."""
    remove: Ids = []
    """The ids of people who leave it."""


class Regrouping(Content, OneGroup):
    group: str | None = None
    joining: list[dict[str, str]]
    leaving: list[dict[str, str]]


async def _named(call: Call, name: str) -> Principal | None:
    groups = await call.use(Identity).stored(call, "group")
    return next((one for one in groups.values() if one.name.casefold() == name.casefold()), None)


def _joinable(roster: Roster, person: str) -> Principal:
    if role_of(found := roster.find(person)) == "auditor":
        raise Invalid(f"add: {found.name} is an auditor, who only reads and joins no group")
    return found


async def _prepare_set(call: Call, args: Membership) -> Regrouping:
    roster, group = await Roster.read(call), await _named(call, args.name)
    if set(args.add) & set(args.remove):
        raise Invalid("remove: names someone who is also in `add`")
    describe = call.use(Identity).describe
    return Regrouping(
        title=f"Change who is in {group.name}" if group else f"Make the group {args.name}",
        name=args.name,
        group=group.id if group else None,
        joining=describe([_joinable(roster, one).id for one in dict.fromkeys(args.add)]),
        leaving=describe([roster.find(one).id for one in dict.fromkeys(args.remove)]),
    )


async def _as_prepared(call: Call, content: Regrouping) -> Principal | None:
    group = await _named(call, content.name)
    if (group.id if group else None) != content.group:
        raise Conflict(f"The group {content.name} has been made or removed since. Ask again.")
    return group


async def _leave(call: Call, person: Principal, group: str) -> None:
    if group in person.roles:
        kept = tuple(role for role in person.roles if role != group)
        await call.use(Identity).save(call, person._replace(roles=kept))


@module.tool(kind=Kind.ADMIN, resource=PEOPLE, prepare=_prepare_set, card="team")
async def set_group(call: Call, content: Regrouping) -> JsonObject:
    """Make a group, or change who is in it."""
    identity, roster = call.use(Identity), await Roster.read(call)
    if (group := await _as_prepared(call, content)) is None:
        group = Principal(new_id("group:"), content.name, None, (), {}, call.now)
        await identity.save(call, group)
    for one in content.joining:
        if group.id not in (person := _joinable(roster, one["id"])).roles:
            await identity.save(call, person._replace(roles=(*person.roles, group.id)))
    for one in content.leaving:
        await _leave(call, roster.find(one["id"]), group.id)
    return {"id": group.id}


async def _prepare_removal(call: Call, args: OneGroup) -> Regrouping:
    if (group := await _named(call, args.name)) is None:
        raise NotFound("no such group")
    identity = call.use(Identity)
    inside = [person.id for person in identity.live("person") if group.id in person.roles]
    return Regrouping(
        title=f"Remove the group {group.name}",
        name=group.name,
        group=group.id,
        joining=[],
        leaving=identity.describe(inside),
    )


@module.tool(kind=Kind.ADMIN, resource=PEOPLE, prepare=_prepare_removal, card="team")
async def remove_group(call: Call, content: Regrouping) -> JsonObject:
    """Remove a group, and all that was shared with it. Its people stay in the team."""
    if group := await _as_prepared(call, content):
        for person in (await Roster.read(call)).people.values():
            await _leave(call, person, group.id)
        await call.use(Identity).revoke(call, group.id)
    return {}
