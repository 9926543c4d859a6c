"""Adding, listing, testing and removing connections."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, NotRequired

from pydantic import Field, TypeAdapter
from typing_extensions import TypedDict

from vyre_kernel.contract import (
    SECRET_NAME,
    Access,
    Args,
    Call,
    Conflict,
    Content,
    Egress,
    Identity,
    Invalid,
    JsonObject,
    Kind,
    Need,
    Route,
    Secret,
    Tool,
    Toolbox,
    ToolLists,
    Vault,
    filtered,
    new_id,
)
from vyre_modules.connections import addresses
from vyre_modules.connections.directory import Connection, Directory, Version
from vyre_modules.connections.manifest import module
from vyre_modules.connections.operation_input import OperationInput
from vyre_modules.connections.operations import tools_of
from vyre_modules.connections.settings import (
    HttpSettings,
    MailboxSettings,
    Name,
    Settings,
    SmtpSettings,
)

# Kept for Vyre's own tools, so that no upgrade collides with a connection.
RESERVED = frozenset(
    """agents audit backup connections devices documents files flows gate goals keys log mailbox
    modules notices oauth projects providers publish receipts records rules system tasks team
    threads tools vault vyre web""".split()  # noqa: SIM905
)


class WithSecrets(Args):
    secrets: Annotated[
        dict[Annotated[str, Field(pattern=f"^{SECRET_NAME}$")], Secret], Field(max_length=10)
    ] = {}
    """New secrets that the settings name, to store in the vault for this host in the same act."""


class NewSmtp(SmtpSettings, WithSecrets):
    pass


class NewHttp(HttpSettings, WithSecrets):
    agents: Annotated[list[str], Field(max_length=200)] | None = None
    """Which of your agents get its operations. By default, those that have the default tools."""


NewConnection = Annotated[MailboxSettings | NewSmtp | NewHttp, Field(discriminator="type")]


class NewSecret(Args):
    sealed_value: str
    hosts: list[str]
    replaces_version: int | None


class Offer(Args):
    id: str
    agent: str
    tools: list[str]


class Addition(Content):
    connection: Version
    settings: Settings
    new_secrets: dict[str, NewSecret]
    agents: list[Offer]
    offer_to_new_agents: bool


class ConnectionView(TypedDict):
    name: str
    type: str
    tools: list[str]
    secrets: list[str]
    sender: NotRequired[str]
    version: NotRequired[int]
    settings: NotRequired[JsonObject]


async def _prepare_add(call: Call, args: NewConnection) -> Addition:
    plain = args.model_dump(exclude={"secrets", "agents"}, exclude_none=True)
    settings: Settings = TypeAdapter(Settings).validate_python(plain)
    known = call.use(Directory).by_name.get(args.name)
    if known and (known.settings.type != args.type or args.name == "mailbox"):
        raise Conflict(f"name: {args.name} is taken by a connection of type {known.settings.type}")
    chosen = args.agents if isinstance(args, NewHttp) else None
    offered = chosen is None and (known is None or known.offered)
    identity = (known.id, known.version + 1) if known else (new_id("c_"), 1)
    connection = Connection(*identity, settings, offered)
    _check_tools(call, connection, known)
    route, new_secrets = None, dict[str, NewSecret]()
    if not isinstance(args, MailboxSettings):
        route, new_secrets = await _route_and_secrets(call, args)
    return Addition(
        title=f"{'Change' if known else 'Add'} the connection {args.name}",
        channels={connection.resource: route} if route else None,
        connection=connection.pinned(),
        settings=settings,
        new_secrets=new_secrets,
        agents=_offers(call, connection, known, chosen),
        offer_to_new_agents=offered,
    )


def _check_tools(call: Call, connection: Connection, known: Connection | None) -> None:
    settings, toolbox = connection.settings, call.use(Toolbox)
    if not isinstance(settings, HttpSettings):
        return
    if settings.name in RESERVED or (toolbox.group(settings.name) and not known):
        raise Conflict(f"name: {settings.name} is kept for Vyre's own tools. Choose another.")
    for name, operation in settings.operations.items():
        try:
            OperationInput(operation).validator  # noqa: B018
        except ValueError as error:
            why = str(error).partition("\n")[0][:300]
            raise Invalid(f"operations.{name}.input: not a usable JSON Schema: {why}") from None
    toolbox.check(tools_of(connection), replacing=toolbox.group(settings.name))


async def _route_and_secrets(
    call: Call, args: NewSmtp | NewHttp
) -> tuple[Route, dict[str, NewSecret]]:
    (host, port), named, vault = args.destination(), args.secret_names(), call.use(Vault)
    if unused := args.secrets.keys() - named:
        raise Invalid(f"secrets: the settings do not name {{{{vault:{min(unused)}}}}}")
    new = {}
    for name, value in args.secrets.items():
        call.judge(Need(Kind.ADMIN, f"vault/{name}"))
        current = vault.current.get(name)
        new[name] = NewSecret(
            sealed_value=(await call.attach(value.encode())).id,
            hosts=sorted({host, *(current.hosts if current else ())}),
            replaces_version=current.version if current else None,
        )
    stored = vault.versions(sorted(named - new.keys()), host)
    return Route(host=host, port=port, secrets={**stored, **dict.fromkeys(new)}), new


def _offers(
    call: Call, connection: Connection, known: Connection | None, chosen: list[str] | None
) -> list[Offer]:
    """Which agents will be able to use the connection, and how."""
    lists, identity = call.use(ToolLists), call.use(Identity)
    mine = identity.live("agent", call.chain.person)
    if unknown := set(chosen or ()) - {agent.name for agent in mine}:
        raise Invalid(f"agents: you have no agent named {min(unknown)[:64]}")
    names, offers = [tool.name for tool in tools_of(connection)], []
    for agent in identity.live("agent"):
        has = lists.of(agent.id)
        if not names:
            tools = [tool for tool in has if tool == "gate.request"]
        elif chosen is not None and agent in mine:
            tools = names if agent.name in chosen else []
        elif connection.offered and agent in mine and agent.details.get("offer_new_connections"):
            tools = names
        else:
            tools = [tool for tool in names if known and tool in has]
        if tools:
            offers.append(Offer(id=agent.id, agent=agent.name, tools=tools))
    return offers


@module.tool(kind=Kind.ADMIN, resource="connections", prepare=_prepare_add)
async def add(call: Call, content: Addition) -> ConnectionView:
    """Add a destination that agents may ask to use, or change the one of that name."""
    pinned, vault = content.connection, call.use(Vault)
    stored = await call.db.row("SELECT id, version FROM connections WHERE name = ?", pinned.name)
    if (tuple(stored) if stored else (pinned.id, 0)) != (pinned.id, pinned.version - 1):
        raise Conflict(f"The connection {pinned.name} has changed. Revise the request.")
    connection = Connection(
        pinned.id, pinned.version, content.settings, content.offer_to_new_agents
    )
    _check_tools(call, connection, call.use(Directory).by_name.get(pinned.name))
    for name, secret in content.new_secrets.items():
        value = (await call.attachment(secret.sealed_value)).decode()
        await vault.put(call, name, value, secret.hosts, secret.replaces_version)
    await call.db.execute(
        "REPLACE INTO connections VALUES (?, ?, ?, ?, ?)",
        *(pinned.id, pinned.name, pinned.version),
        *(content.settings.model_dump_json(exclude_none=True), connection.offered),
    )
    if tools := tools_of(connection):
        await _withdraw_grants(call, connection)
        for offer in content.agents:
            given = [tool for tool in tools if tool.name in offer.tools]
            await call.use(ToolLists).extend(call, offer.id, given)
    call.emit("connection.saved", connection.resource, name=pinned.name, version=pinned.version)
    call.db.on_commit(partial(_publish, call, pinned.name, connection, tools))
    return _view(call, connection, [tool.name for tool in tools] or ["gate.request"])


async def _withdraw_grants(call: Call, connection: Connection) -> None:
    await call.use(Access).revoke_under(call, connection.resource)
    if isinstance(connection.settings, HttpSettings):
        await call.use(Access).revoke_under(call, f"tools/{connection.settings.name}")


def _publish(call: Call, name: str, connection: Connection | None, tools: list[Tool]) -> None:
    directory, toolbox = call.use(Directory), call.use(Toolbox)
    known = directory.by_name.pop(name, None)
    toolbox.add(tools, replacing=tools_of(known) if known else ())
    if connection:
        directory.by_name[name] = connection


def _view(call: Call, connection: Connection, tools: list[str]) -> ConnectionView:
    settings = connection.settings
    secrets = [] if isinstance(settings, MailboxSettings) else sorted(settings.secret_names())
    view = ConnectionView(name=settings.name, type=settings.type, tools=tools, secrets=secrets)
    if not isinstance(settings, HttpSettings):
        view["sender"] = settings.sender
    if call.may(Need(Kind.ADMIN, connection.resource)):
        view["version"] = connection.version
        view["settings"] = settings.model_dump(exclude_none=True)
    return view


class Connections(TypedDict):
    connections: list[ConnectionView]


@module.tool(kind=Kind.READ, resource="connections/list", needs=filtered, default=True)
async def list_(call: Call, args: Args) -> Connections:
    """List the connections that you may use, each with its tools. A mail one goes in `via`."""
    usable, views = [tool.name for tool in call.tools()], []
    for name, connection in sorted(call.use(Directory).by_name.items()):
        if isinstance(connection.settings, HttpSettings):
            tools = [tool for tool in usable if tool.startswith(name + ".")]
        else:
            tools = ["gate.request"] if call.may(Need(Kind.SEND, connection.resource)) else []
        if tools:
            views.append(_view(call, connection, tools))
    return {"connections": views}


class Named(Args):
    name: Name


async def _the_connection(call: Call, args: Named) -> Sequence[Need]:
    return [Need(call.tool.kind, call.use(Directory).get(args.name).resource)]


@module.tool(kind=Kind.READ, resource="connections", needs=_the_connection, person_only=True)
async def test(call: Call, args: Named) -> JsonObject:
    """Connect to a mail server and sign in, without sending anything."""
    connection = call.use(Directory).get(args.name)
    settings = connection.settings
    if isinstance(settings, HttpSettings):
        raise Invalid(f"name: {args.name} is an HTTP connection. Call one of its reads to test it.")
    if isinstance(settings, SmtpSettings):
        from vyre_adapters import smtp

        permit = await call.use(Egress).for_channel(call, connection.resource)
        await smtp.check(permit, settings, addresses.parse(settings.sender).mailbox)
    return {"ok": True}


class Removal(Content):
    connection: Version


async def _prepare_remove(call: Call, args: Named) -> Removal:
    if args.name == "mailbox":
        raise Conflict("name: the mailbox is built in, and cannot be removed")
    pinned = call.use(Directory).get(args.name).pinned()
    return Removal(title=f"Remove the connection {args.name}", connection=pinned)


@module.tool(
    kind=Kind.ADMIN, resource="connections", needs=_the_connection, prepare=_prepare_remove
)
async def remove(call: Call, content: Removal) -> JsonObject:
    """Remove a connection. Its secrets stay in the vault."""
    connection = call.use(Directory).unchanged(content.connection)
    await call.db.execute("DELETE FROM connections WHERE id = ?", connection.id)
    await call.use(Egress).close_channel(call, connection.resource)
    await _withdraw_grants(call, connection)
    call.emit("connection.removed", connection.resource, name=connection.settings.name)
    call.db.on_commit(partial(_publish, call, connection.settings.name, None, []))
    return {}
