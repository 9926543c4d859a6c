"""Listing and testing connections."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NotRequired

from typing_extensions import TypedDict

from vyre_kernel.contract import Args, Call, Grant, JsonObject, Kind, Need, Tool, filtered
from vyre_modules.connections import sharing
from vyre_modules.connections.catalogue import TYPES
from vyre_modules.connections.directory import Connection, Directory
from vyre_modules.connections.mail_settings import MailboxSettings, SmtpSettings
from vyre_modules.connections.manifest import module
from vyre_modules.connections.settings import Named
from vyre_modules.connections.web_settings import oauth_of


class Linking(TypedDict):
    """What `connections.link` takes, and where the caller stands."""

    asks: list[str]
    secrets: list[str]
    oauth: bool
    may_sign_in: bool
    details: dict[str, str | bool]


class ConnectionView(TypedDict):
    name: str
    type: str
    accounts: str
    status: str  # For the caller: ready, unlinked, new (not yet signed in) or expired.
    tools: list[str]
    revision: str  # Differs after any change to its settings.
    sender: NotRequired[str]
    preset: NotRequired[str]
    problem: NotRequired[str]
    link: NotRequired[Linking]
    # The rest is for those who manage it.
    resource: NotRequired[str]
    version: NotRequired[int]
    settings: NotRequired[JsonObject]
    secrets: NotRequired[list[str]]
    people: NotRequired[list[dict[str, str]]]
    linked: NotRequired[int]


def _view(
    call: Call, connection: Connection, tools: list[str], shares: list[Grant]
) -> ConnectionView:
    directory, defined = call.use(Directory), connection.settings
    account = directory.accounts.get(connection.account_id(call.chain.person))
    settings = defined.for_account(account.details) if account else defined
    view = ConnectionView(
        name=settings.name,
        type=settings.type,
        accounts=settings.accounts,
        status=account.status if account else "unlinked",
        tools=tools,
        revision=f"{connection.id}.{connection.version}",
    )
    if isinstance(settings, MailboxSettings | SmtpSettings) and settings.sender:
        view["sender"] = settings.sender
    if settings.preset:
        view["preset"] = settings.preset
    if account and account.id in directory.problems:
        view["problem"] = directory.problems[account.id]
    manages = call.may(Need(Kind.ADMIN, connection.resource))
    if defined.own_secrets() and not call.chain.delegated and (manages or connection.personal):
        view["link"] = Linking(
            asks=list(defined.asks()),
            secrets=sorted(defined.typed_secrets()),
            oauth=bool(oauth_of(defined)),
            may_sign_in=bool(
                account and account.may_sign_in and account.person == call.chain.person
            ),
            details=account.details if account else {},
        )
    if manages:
        view["resource"], view["version"] = connection.resource, connection.version
        view["settings"] = defined.model_dump(exclude_none=True)
        view["secrets"] = sorted(defined.shared_secrets())
        view["people"] = [user.model_dump() for user in sharing.users_of(call, shares)]
        view["linked"] = len(directory.accounts_of(connection))
    return view


def _by_connection(tools: Iterable[Tool]) -> defaultdict[str, list[str]]:
    names, declared = defaultdict[str, list[str]](list), {tool.name for tool in module.tools}
    for tool in tools:
        if tool.module == module.name and tool.name not in declared:
            names[tool.name.partition(".")[0]].append(tool.name)
    return names


class Connections(TypedDict):
    connections: list[ConnectionView]


@module.tool(kind=Kind.READ, resource="connections/list", needs=filtered, default=True)
async def list_(call: Call, args: Args) -> Connections:
    """List the connections that you may use, each with its tools. A mail one goes in `via`."""
    usable, views = {tool.name: tool for tool in call.tools()}, []
    shares, operations = sharing.all_shares(call), _by_connection(usable.values())
    for _, connection in sorted(call.use(Directory).by_name.items()):
        tools = operations[connection.settings.name]
        if connection.settings.family == "mail" and call.may(Need(Kind.SEND, connection.resource)):
            tools.insert(0, "gate.request")
        searches = connection.settings.family == "search" and "web.search" in usable
        if searches and call.may(Need(Kind.READ, connection.resource)):
            tools.append("web.search")
        if tools or call.may(Need(Kind.ADMIN, connection.resource)):
            views.append(_view(call, connection, tools, shares[connection.resource]))
    return {"connections": views}


async def _the_connection(call: Call, args: Named) -> Sequence[Need]:
    return [Need(Kind.READ, call.use(Directory).get(args.name).resource)]


@module.tool(kind=Kind.READ, resource="connections", needs=_the_connection, person_only=True)
async def test(call: Call, args: Named) -> JsonObject:
    """Connect and sign in, without sending or changing anything."""
    connection = call.use(Directory).get(args.name)
    await TYPES[connection.settings.type].test(call, connection, connection.settings)
    return {"ok": True}
