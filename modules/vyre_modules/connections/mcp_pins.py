"""Looking at a server's tools, pinning them, and asking a person when one changes."""

from contextlib import suppress
from functools import partial

from pydantic import ValidationError

from vyre_adapters import differences
from vyre_adapters.mcp_client import Unauthorized
from vyre_kernel.contract import (
    Call,
    Chain,
    Conflict,
    Content,
    Gateway,
    Identity,
    JsonObject,
    Kind,
    ModuleWork,
    Permit,
    Toolbox,
    VyreError,
    filtered,
    invalid,
    roles,
)
from vyre_modules.connections import oauth
from vyre_modules.connections.catalogue import tools_of
from vyre_modules.connections.directory import Connection, Directory, Version, permit_for
from vyre_modules.connections.manifest import OWN, module
from vyre_modules.connections.mcp_links import Link, Links, Offered, in_time
from vyre_modules.connections.mcp_operations import McpInput
from vyre_modules.connections.mcp_servers import server_named
from vyre_modules.connections.mcp_settings import Definition, McpSettings
from vyre_modules.connections.settings import Named, OperationName, Short


def _read(tool: JsonObject, earlier: Offered | None) -> Offered:
    hints = tool["annotations"] if isinstance(tool.get("annotations"), dict) else {}
    try:
        said = Definition(description=tool.get("description") or "", input=tool["inputSchema"])
        known = earlier and earlier.definition
        if not isinstance(known, Definition) or known.digest != said.digest:
            McpInput(said, unread=False).schema()
    except ValidationError as error:
        return Offered(str(invalid(error)), hints)
    except (KeyError, ValueError) as error:
        return Offered(f"it has no usable schema ({error!s:.200})".partition("\n")[0], hints)
    return Offered(said, hints)


async def _listed(call: Call, connection: Connection, link: Link) -> list[JsonObject]:
    token = await oauth.ensure_login(call, connection)

    async def permit() -> Permit:
        return await permit_for(call, connection)

    try:
        return await link.client.tools(permit)
    except Unauthorized:
        if token is None:
            raise
        oauth.distrust(call, connection, token)
        await oauth.ensure_login(call, connection)
        return await link.client.tools(permit)


class Look(Named):
    only_look: bool


@module.tool(kind=Kind.READ, resource=OWN, needs=filtered, internal=True)
async def inspect(call: Call, args: Look) -> JsonObject:
    """Read a server's tools, for a call that has been allowed to use it."""
    connection, settings = server_named(call, args.name)
    link = call.use(Links).of(call, connection)
    async with in_time(args.name):
        listed = await _listed(call, connection, link)
    named = {tool["name"]: tool for tool in listed if isinstance(tool.get("name"), str)}
    link.offered = {name: _read(tool, link.offered.get(name)) for name, tool in named.items()}
    link.has_listed = True
    if args.only_look:
        return {}
    if said := _offered(settings, link, settings.unpinned()):
        async with call.use(Gateway).work_for(call) as work:
            await _pin(work, connection.pinned(), said, replacing=None)
    await _report_changes(call, args.name, link)
    link.looked = call.use(Gateway).now()
    return {}


def _offered(settings: McpSettings, link: Link, operations: list[str]) -> dict[str, Definition]:
    """What the server now says of these operations, where that is usable."""
    offers = {name: link.offered.get(settings.tool_of(name)) for name in operations}
    return {
        name: offer.definition
        for name, offer in offers.items()
        if offer and isinstance(offer.definition, Definition)
    }


def changed_tools(settings: McpSettings, link: Link) -> dict[str, Definition]:
    return {
        name: said
        for name, said in _offered(settings, link, list(settings.operations)).items()
        if (pinned := settings.operations[name].pinned) and pinned.digest != said.digest
    }


async def _pin(
    work: ModuleWork, version: Version, said: dict[str, Definition], replacing: str | None
) -> bool:
    """Pins each operation whose present pin has the digest `replacing`. Says if any had."""
    stored = "SELECT settings FROM connections WHERE id = ? AND version = ?"
    if (row := await work.db.row(stored, version.id, version.version)) is None:
        raise Conflict(f"The connection {version.name} has changed. Revise the request.")
    settings = McpSettings.model_validate_json(row[0])
    pins = {name: one.pinned and one.pinned.digest for name, one in settings.operations.items()}
    said = {name: said[name] for name in said.keys() & pins.keys() if pins[name] == replacing}
    settings, directory = settings.pinning(said), work.use(Directory)
    text = settings.model_dump_json(exclude_none=True)
    await work.db.execute("UPDATE connections SET settings = ? WHERE id = ?", text, version.id)
    for name, definition in said.items():
        resource = f"connections/{settings.family}/{version.id}/{name}"
        work.emit("tool.pinned", resource, name=f"{version.name}.{name}", **dict(definition))

    def publish() -> None:
        before = directory.by_name[version.name]
        after = directory.by_name[version.name] = before._replace(settings=settings)
        work.use(Toolbox).add(tools_of(after), replacing=tools_of(before))

    work.db.on_commit(publish)
    return bool(said)


async def _report_changes(call: Call, name: str, link: Link) -> None:
    connection, settings = server_named(call, name)
    changes, differing = call.use(Links).changes, changed_tools(settings, link)
    for operation, said in _offered(settings, link, list(settings.operations)).items():
        key = (connection.id, operation)
        if operation not in differing:
            changes.pop(key, None)
        elif key not in changes or changes[key].digest != said.digest:
            changes[key] = said
            asked = {"name": name, "operation": operation, "digest": said.digest}
            for person in _managers(call, connection):
                with suppress(VyreError):
                    await call.use(Gateway).call(Chain((person,)), "connections.repin", asked)
                    break


def _managers(call: Call, connection: Connection) -> list[str]:
    """Whoever last signed for it, if they still may, and otherwise an owner."""
    shared = call.use(Directory).accounts.get(connection.id)
    owners = [one.id for one in call.use(Identity).live("person") if roles.OWNER in one.roles]
    return [shared.person, *owners] if shared else owners


class Changed(Named):
    operation: OperationName
    digest: Short | None = None
    """Which change. By default, the one that was seen last."""


class Repinning(Content):
    connection: Version
    operation: str
    kind: str
    replaces: str
    definition: Definition
    difference: list[str]


async def _prepare_repin(call: Call, args: Changed) -> Repinning:
    connection, settings = server_named(call, args.name)
    links = call.use(Links)
    said = links.changes.get((connection.id, args.operation))
    if args.digest is None and links.has(connection.account_id(call.chain.person)):
        said = changed_tools(settings, links.of(call, connection)).get(args.operation, said)
    declared = settings.operations.get(args.operation)
    if not (said and declared and declared.pinned and args.digest in (None, said.digest)):
        raise Conflict(f"No such change waits. See `vyre hub tools {args.name}`.")
    return Repinning(
        title=f"{args.name} has changed its tool {args.operation}",
        connection=connection.pinned(),
        operation=args.operation,
        kind=declared.kind,
        replaces=declared.pinned.digest,
        definition=said,
        difference=differences.hunks(declared.pinned.lines(), said.lines()),
    )


@module.tool(kind=Kind.ADMIN, resource="connections", prepare=_prepare_repin, card="repin")
async def repin(call: Call, content: Repinning) -> JsonObject:
    """Approve an MCP tool's new description and schema, which turns the tool on again."""
    # The pin that it replaces is what matters, so other changes to the connection do not void it.
    current = call.use(Directory).by_name.get(content.connection.name)
    said = {content.operation: content.definition}
    if (
        current is None
        or current.id != content.connection.id
        or not await _pin(call, current.pinned(), said, content.replaces)
    ):
        raise Conflict("The tool has been removed or approved again since. Reject this request.")
    key = (content.connection.id, content.operation)
    call.db.on_commit(partial(call.use(Links).changes.pop, key, None))
    return {}
