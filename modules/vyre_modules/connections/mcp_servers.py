"""Keeps the links to MCP servers in step with the directory, and dials for sandboxed ones."""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress

from vyre_adapters import network
from vyre_kernel.contract import (
    Call,
    Chain,
    Gateway,
    Invalid,
    JsonObject,
    Kind,
    ModuleWork,
    Need,
    VyreError,
    filtered,
)
from vyre_modules.connections.directory import Connection, Directory, permit_for
from vyre_modules.connections.manifest import OWN, module
from vyre_modules.connections.mcp_links import Links
from vyre_modules.connections.mcp_settings import McpSettings
from vyre_modules.connections.settings import Named, Short


@module.lifespan
async def keep_links(work: ModuleWork) -> AsyncIterator[Links]:
    links, directory, gateway = Links(), work.use(Directory), work.use(Gateway)

    async def meet(person: str, name: str) -> None:
        with suppress(VyreError):  # The first call will try again, and say what is wrong.
            await gateway.call(Chain((person,)), "connections.test", {"name": name})

    def follow() -> None:
        links.follow(directory)
        for name, connection in directory.by_name.items():
            if isinstance(settings := connection.settings, McpSettings) and settings.unpinned():
                for account in directory.accounts_of(connection):
                    if account.status == "ready" and not links.has(account.id):
                        gateway.start(meet(account.person, name))

    directory.on_change.append(follow)
    yield links
    await links.close()


def server_named(work: ModuleWork, name: str) -> tuple[Connection, McpSettings]:
    connection = work.use(Directory).get(name)
    if not isinstance(connection.settings, McpSettings):
        raise Invalid(f"name: {name} is not an MCP server")
    return connection, connection.settings


async def managing(call: Call, args: Named) -> Sequence[Need]:
    return [Need(Kind.ADMIN, call.use(Directory).get(args.name).resource)]


class Tunnel(Named):
    target: Short


@module.tool(kind=Kind.READ, resource=OWN, needs=filtered, internal=True)
async def tunnel(call: Call, args: Tunnel) -> JsonObject:
    """Connect a sandboxed MCP server to one of its declared hosts."""
    connection, settings = server_named(call, args.name)
    if args.target not in settings.hosts:
        raise Invalid(f"{args.target} is not among the hosts of the connection {args.name}.")
    place, link = settings.endpoints()[args.target], call.use(Links).of(call, connection)
    permit = await permit_for(call, connection, args.target)
    link.dialled.append(await network.dial(permit, place.host, place.port))
    return {}
