"""Who may use a connection: people and groups by their grants, and agents by their tool lists."""

from collections import defaultdict

from vyre_kernel.contract import (
    Access,
    Args,
    Call,
    Content,
    Grant,
    Identity,
    Invalid,
    JsonObject,
    Kind,
    ToolLists,
    roles,
)
from vyre_modules.connections.catalogue import Names, tools_of
from vyre_modules.connections.directory import Connection, Directory, Version
from vyre_modules.connections.manifest import module
from vyre_modules.connections.settings import Named

MEMBERS = "members"
_USE = set(Kind) - {Kind.ADMIN, Kind.WRITE}


class User(Args):
    id: str
    name: str


class Offer(Args):
    id: str
    agent: str
    tools: list[str]


_MEMBERS = User(id=roles.MEMBER, name=MEMBERS)


def all_shares(call: Call) -> defaultdict[str, list[Grant]]:
    """By resource."""
    shares = defaultdict[str, list[Grant]](list)
    for grant in call.use(Access).policy.of_people.values():
        shares[grant.resource].append(grant)
    return shares


def users_of(call: Call, shares: list[Grant]) -> list[User]:
    principals = call.use(Identity).principals
    subjects = dict.fromkeys(grant.subject for grant in shares)
    return [
        User(id=subject, name=principals[subject].name) if subject in principals else _MEMBERS
        for subject in subjects
    ]


def find_users(call: Call, names: list[str]) -> list[User]:
    identity, users = call.use(Identity), dict[str, User]()
    everyone = [*identity.live("person"), *identity.live("group")]
    for name in names:
        if name in (MEMBERS, roles.MEMBER):
            users[roles.MEMBER] = _MEMBERS
            continue
        found = [one for one in everyone if one.answers_to(name)]
        if len(found) != 1:
            why = "more than one has the name" if found else "no person or group is named"
            raise Invalid(f"people: {why} {name}. See `vyre team list`.")
        if roles.AUDITOR in found[0].roles:
            raise Invalid(f"people: {name} is an auditor, who uses no connection")
        users[found[0].id] = User(id=found[0].id, name=found[0].name)
    return list(users.values())


async def set_users(call: Call, connection: Connection, users: list[User]) -> None:
    """Whoever stays keeps the grant that they have, with its terms."""
    access, shares = call.use(Access), all_shares(call)[connection.resource]
    wanted = {user.id for user in users}
    await access.revoke(call, [grant.id for grant in shares if grant.subject not in wanted])
    for subject in sorted(wanted - {grant.subject for grant in shares}):
        await access.give(call, subject, _USE, connection.resource)


def find_offers(
    call: Call, connection: Connection, users: list[User], chosen: list[str] | None, is_new: bool
) -> list[Offer]:
    """Which agents will be able to use the connection, and how."""
    lists, identity, policy = call.use(ToolLists), call.use(Identity), call.use(Access).policy
    mine = identity.live("agent", call.chain.person)
    if unknown := set(chosen or ()) - {agent.name for agent in mine}:
        raise Invalid(f"agents: you have no agent named {min(unknown)[:64]}")
    allowed = {roles.OWNER, roles.ADMIN, *(user.id for user in users)}
    names, offers = [tool.name for tool in tools_of(connection)], []
    for agent in identity.live("agent"):
        if allowed.isdisjoint(policy.subjects.get(agent.person or "", ())):
            continue
        has = lists.of(agent.id)
        if chosen is not None and agent in mine:
            tools = names if agent.name in chosen else []
        elif connection.offered and agent.details.get("offer_new_connections"):
            tools = names
        else:
            tools = [] if is_new else [tool for tool in names if tool in has]
        if connection.settings.family == "mail" and "gate.request" in has:
            tools = ["gate.request", *tools]
        if connection.settings.family == "search" and "web.search" in has:
            tools = ["web.search"]
        if tools:
            offers.append(Offer(id=agent.id, agent=agent.name, tools=tools))
    return offers


async def set_offers(call: Call, connection: Connection, offers: list[Offer]) -> None:
    access, tools = call.use(Access), tools_of(connection)
    if not tools:
        return
    under = (f"{connection.resource}/", f"tools/{connection.settings.name}/")
    earlier = [
        grant.id
        for grant in access.policy.grants.values()
        if grant.subject.startswith("agent:") and grant.resource.startswith(under)
    ]
    await access.revoke(call, earlier)
    for offer in offers:
        given = [tool for tool in tools if tool.name in offer.tools]
        await call.use(ToolLists).extend(call, offer.id, given)


class Sharers(Named):
    people: Names
    """People and groups, or `members` for all of those. They replace the present ones."""


class Sharing(Content):
    connection: Version
    people: list[User]
    agents: list[Offer]


async def _prepare_share(call: Call, args: Sharers) -> Sharing:
    connection, users = call.use(Directory).get(args.name), find_users(call, args.people)
    if args.name == "mailbox":
        raise Invalid("name: the built-in mailbox is open to all members")
    return Sharing(
        title=f"Change who may use the connection {args.name}",
        connection=connection.pinned(),
        people=users,
        agents=find_offers(call, connection, users, None, is_new=False),
    )


@module.tool(kind=Kind.ADMIN, resource="connections", prepare=_prepare_share, card="connection")
async def share(call: Call, content: Sharing) -> JsonObject:
    """Say who may use a connection, besides owners and admins."""
    await call.db.take_writer()
    connection = call.use(Directory).unchanged(content.connection)
    await set_users(call, connection, content.people)
    await set_offers(call, connection, content.agents)
    return {"people": [user.name for user in content.people]}
