"""Turns each operation of an HTTP connection into a tool."""

from collections.abc import AsyncIterator

from vyre_adapters.http import JSON, HttpClient, Login
from vyre_kernel.contract import (
    ALWAYS_ASK,
    Call,
    Content,
    Egress,
    JsonObject,
    Kind,
    ModuleWork,
    Permit,
    Refused,
    Tool,
    Toolbox,
    Upstream,
    limits,
    to_json,
)
from vyre_modules.connections.directory import Connection, Directory, Version, route_to
from vyre_modules.connections.manifest import module
from vyre_modules.connections.operation_input import OperationInput, Placed
from vyre_modules.connections.settings import HttpSettings, Operation

# What can leave with nobody reading it is kept small.
_MOST_BYTES = {Kind.READ: 8 * limits.KIB, Kind.DRAFT: 256 * limits.KIB}


class Request(Content):
    connection: Version
    operation: str
    method: str
    url: str
    headers: dict[str, str]
    body: JsonObject | None = None


@module.lifespan
async def offer(work: ModuleWork) -> AsyncIterator[HttpClient]:
    for connection in work.use(Directory).by_name.values():
        work.use(Toolbox).add(tools_of(connection))
    async with HttpClient() as client:
        yield client


def tools_of(connection: Connection) -> list[Tool]:
    settings = connection.settings
    if not isinstance(settings, HttpSettings):
        return []
    return [_tool(connection, settings, *named) for named in settings.operations.items()]


def _tool(connection: Connection, settings: HttpSettings, name: str, operation: Operation) -> Tool:
    kind = Kind(operation.kind)

    async def send(call: Call, permit: Permit, url: str, body: JsonObject | None) -> JsonObject:
        return await call.use(HttpClient).request(
            permit,
            operation.method,
            url,
            headers={} if body is None else {"Content-Type": JSON},
            body=None if body is None else to_json(body),
            login=Login(settings.headers, authority=settings.ca),
        )

    async def fetch(call: Call, placed: Placed) -> JsonObject:
        call.refuse_secrets(to_json(placed.arguments), "arguments")
        permit = await call.use(Egress).for_channel(call, connection.resource)
        url = settings.base_url + placed.target
        return await send(call, permit, url, placed.body)

    async def prepare(call: Call, placed: Placed) -> Request:
        return Request(
            title=f"{name.replace('_', ' ').capitalize()} at {settings.name}",
            route=route_to(call, settings),
            connection=connection.pinned(),
            operation=name,
            method=operation.method,
            url=settings.base_url + placed.target,
            headers=settings.headers,
            body=placed.body,
        )

    async def act(call: Call, request: Request) -> JsonObject:
        call.use(Directory).unchanged(request.connection)
        permit = call.use(Egress).for_act(call)
        reply = await send(call, permit, request.url, request.body)
        status = reply["status"]
        if 400 <= status < 500:
            raise Refused(f"{settings.name} refused it, with status {status}.", reply)
        if not 200 <= status < 300:  # A redirect can follow success as well as failure.
            raise Upstream(f"{settings.name} answered {status}, so it may have happened.", reply)
        return reply

    return Tool(
        name=f"{settings.name}.{name}",
        module=module.name,
        kind=kind,
        description=operation.description
        or f"{operation.method} {operation.path} at {settings.name}.",
        input=OperationInput(operation),
        resource=f"{connection.resource}/{name}",
        handler=act if kind in ALWAYS_ASK else fetch,
        prepare=prepare if kind in ALWAYS_ASK else None,
        card="request" if kind in ALWAYS_ASK else "fields",
        default=connection.offered,
        most_bytes=_MOST_BYTES.get(kind, limits.ARGUMENT_BYTES),
    )
