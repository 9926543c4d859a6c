"""Adding, changing and removing connections."""

from functools import partial

from msgspec.structs import replace

from vyre_kernel.contract import (
    About,
    Access,
    Args,
    Call,
    Conflict,
    Content,
    Invalid,
    JsonObject,
    Kind,
    Need,
    NewVersion,
    Route,
    Tool,
    Toolbox,
    Vault,
    new_id,
)
from vyre_modules.connections import sharing
from vyre_modules.connections.catalogue import (
    AnySettings,
    Extras,
    NewConnection,
    settings_reader,
    tools_of,
)
from vyre_modules.connections.directory import Account, Connection, Directory, Version, page_of
from vyre_modules.connections.mail_settings import SmtpSettings
from vyre_modules.connections.manifest import module
from vyre_modules.connections.mcp_sandbox import check_folders
from vyre_modules.connections.mcp_settings import McpSettings
from vyre_modules.connections.settings import Named, Settings
from vyre_modules.connections.web_settings import oauth_of

# Kept for Vyre's own tools, so that no upgrade collides with a connection.
RESERVED = frozenset(
    """agents audit backup connections devices documents expose files flows gate goals keys log
    mailbox metrics modules notices oauth passkeys projects providers publish receipts records rules
    system tasks team threads tools vault vyre web workspaces""".split()  # noqa: SIM905
)
_PAGES = ("new", "import", "presets")  # These would share a connection's address in the app.


class NewSecret(Args):
    sealed_value: str
    hosts: list[str]
    replaces_version: int | None


class Addition(Content):
    connection: Version
    settings: AnySettings
    new_secrets: dict[str, NewSecret]
    people: list[sharing.User]
    agents: list[sharing.Offer]
    offer_to_new_agents: bool
    unlinks_accounts: bool | None = None


async def prepare_add(call: Call, args: NewConnection) -> Addition:
    plain = args.model_dump(exclude=set(Extras.model_fields), exclude_none=True)
    settings = settings_reader().validate_python(plain)
    known = call.use(Directory).by_name.get(args.name)
    if known and (known.settings.type != args.type or args.name == "mailbox"):
        raise Conflict(f"name: {args.name} is taken by a connection of type {known.settings.type}")
    if isinstance(settings, McpSettings):
        check_folders(settings, call.use(About).home.root)
        settings = settings.following(known.settings) if known else settings
    offered = args.agents is None and (known is None or known.offered)
    identity = (known.id, known.version + 1) if known else (new_id("c_"), 1)
    connection = Connection(*identity, settings, offered)
    _check_tools(call, connection, known)
    new_secrets = await _new_secrets(call, settings, args.secrets)
    if args.people is None and known:
        people = sharing.users_of(call, sharing.all_shares(call)[known.resource])
    else:
        usual = [sharing.MEMBERS] if connection.personal or settings.family == "search" else []
        people = sharing.find_users(call, usual if args.people is None else args.people)
    logins_end = known and known.settings.own_secrets() and not _same_login(connection, known)
    return Addition(
        title=f"{'Change' if known else 'Add'} the connection {args.name}",
        channels=_channels(call, connection, set(new_secrets)) or None,
        connection=connection.pinned(),
        settings=settings,
        new_secrets=new_secrets,
        people=people,
        agents=sharing.find_offers(call, connection, people, args.agents, is_new=not known),
        offer_to_new_agents=offered,
        unlinks_accounts=True if logins_end else None,
    )


def _same_login(connection: Connection, known: Connection) -> bool:
    return connection.settings.login_terms() == known.settings.login_terms()


def _check_tools(call: Call, connection: Connection, known: Connection | None) -> None:
    name, toolbox, tools = connection.settings.name, call.use(Toolbox), tools_of(connection)
    replaced = tools_of(known) if known else []
    may_have_tools = tools or connection.settings.family == "mcp"
    group_is_taken = name in RESERVED or len(toolbox.group(name)) > len(replaced)
    if name in _PAGES or (may_have_tools and group_is_taken):
        raise Conflict(f"name: {name} is kept for Vyre's own use. Choose another.")
    for tool in tools:
        try:
            tool.input.schema()
        except ValueError as error:
            operation, why = tool.name.partition(".")[2], str(error).partition("\n")[0][:300]
            raise Invalid(
                f"operations.{operation}.input: not a usable JSON Schema: {why}"
            ) from None
    toolbox.check(tools, replacing=replaced)


async def _new_secrets(
    call: Call, settings: Settings, given: dict[str, str]
) -> dict[str, NewSecret]:
    if unused := given.keys() - settings.shared_secrets():
        name = min(unused)
        if name in settings.own_secrets():
            raise Invalid(f"secrets: each person gives {name} when they link their account")
        raise Invalid(f"secrets: the settings do not name {{{{vault:{name}}}}}")
    for name in settings.shared_secrets():
        call.judge(Need(Kind.ADMIN, f"vault/{name}"))
    new = {}
    for name, value in given.items():
        current = call.use(Vault).current.get(name)
        hosts = {place.host for place in settings.endpoints().values() if name in place.secrets}
        new[name] = NewSecret(
            sealed_value=(await call.attach(value.encode())).id,
            hosts=sorted(hosts.union(current.hosts if current else ())),
            replaces_version=current.version if current else None,
        )
    return new


def _channels(call: Call, connection: Connection, coming: set[str]) -> dict[str, Route]:
    """Each person opens the channels of their own account, when they link it."""
    coming |= connection.settings.own_secrets()
    routes = connection.routes(call.use(Vault), connection.id, coming)
    return {} if connection.personal else routes


@module.tool(kind=Kind.ADMIN, resource="connections", prepare=prepare_add, card="connection")
async def add(call: Call, content: Addition) -> JsonObject:
    """Add a destination that agents may ask to use, or change the one of that name."""
    pinned, settings = content.connection, content.settings
    stored = await call.db.row("SELECT id, version FROM connections WHERE name = ?", pinned.name)
    present = tuple(stored) if stored else (pinned.id, 0)
    if present != (pinned.id, pinned.version - 1):
        raise Conflict(f"The connection {pinned.name} has changed. Revise the request.")
    connection = Connection(pinned.id, pinned.version, settings, content.offer_to_new_agents)
    known, tools = call.use(Directory).by_name.get(pinned.name), tools_of(connection)
    _check_tools(call, connection, known)
    secrets = []
    for name, secret in content.new_secrets.items():
        value = (await call.attachment(secret.sealed_value)).decode()
        secrets.append(NewVersion(name, value, secret.hosts, secret.replaces_version))
    await call.use(Vault).put_all(call, secrets)
    await call.db.execute(
        "REPLACE INTO connections VALUES (?, ?, ?, ?, ?)",
        *(pinned.id, pinned.name, pinned.version),
        *(settings.model_dump_json(exclude_none=True), connection.offered),
    )
    call.db.on_commit(partial(_publish, call, pinned.name, connection, tools))
    await _settle_accounts(call, connection, known, content.channels or {})
    if known:
        kept = {tool.name for tool in tools}
        await _withdraw(call, [tool for tool in tools_of(known) if tool.name not in kept])
    await sharing.set_users(call, connection, content.people)
    await sharing.set_offers(call, connection, content.agents)
    call.emit("connection.saved", connection.resource, name=pinned.name, version=pinned.version)
    names = ["gate.request"] if settings.family == "mail" else []
    names += [tool.name for tool in tools]
    return {"name": pinned.name, "tools": names, "page": page_of(call, connection)}


async def _settle_accounts(
    call: Call, connection: Connection, known: Connection | None, channels: dict[str, Route]
) -> None:
    directory, settings = call.use(Directory), connection.settings
    accounts = directory.accounts_of(connection)
    if known and not _same_login(connection, known):
        for account in accounts:
            await directory.erase(call, account.id, keep=channels)
        accounts = []
    if connection.personal:
        return
    if not (isinstance(settings, SmtpSettings) and settings.imap and settings.imap.watch):
        await call.db.execute("DELETE FROM inbox_places WHERE account = ?", connection.id)
    fresh = Account(
        connection.id, connection.id, "", status="new" if oauth_of(settings) else "ready"
    )
    account = accounts[0] if accounts else fresh
    waits = account.status != "ready"
    await directory.save(call, replace(account, person=call.chain.person, may_sign_in=waits))


async def _withdraw(call: Call, tools: list[Tool]) -> None:
    for tool in tools:
        await call.use(Access).revoke_under(call, tool.resource)
        await call.use(Access).revoke_under(call, tool.listing.resource)


def _publish(call: Call, name: str, connection: Connection | None, tools: list[Tool]) -> None:
    directory, toolbox = call.use(Directory), call.use(Toolbox)
    known = directory.by_name.pop(name, None)
    toolbox.add(tools, replacing=tools_of(known) if known else ())
    if connection:
        directory.by_name[name] = connection
    directory.changed()


class Removal(Content):
    connection: Version


async def _prepare_remove(call: Call, args: Named) -> Removal:
    if args.name == "mailbox":
        raise Conflict("name: the mailbox is built in, and cannot be removed")
    pinned = call.use(Directory).get(args.name).pinned()
    return Removal(title=f"Remove the connection {args.name}", connection=pinned)


@module.tool(kind=Kind.ADMIN, resource="connections", prepare=_prepare_remove)
async def remove(call: Call, content: Removal) -> JsonObject:
    """Remove a connection, and erase the logins linked to it. Named secrets stay in the vault."""
    directory = call.use(Directory)
    await call.db.execute("DELETE FROM connections WHERE id = ?", content.connection.id)
    connection = directory.unchanged(content.connection)
    for account in directory.accounts_of(connection):
        await directory.erase(call, account.id)
    await _withdraw(call, tools_of(connection))
    await call.use(Access).revoke_under(call, connection.resource)
    call.emit("connection.removed", connection.resource, name=connection.settings.name)
    call.db.on_commit(partial(_publish, call, connection.settings.name, None, []))
    return {}
