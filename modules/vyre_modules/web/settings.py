"""Whether research is on, and where it may go with nobody asked."""

from collections.abc import AsyncIterator, Collection
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from pydantic import Field

from vyre_adapters.web_addresses import Certificates, Endpoint, route_to
from vyre_kernel.contract import (
    ANY_HOST,
    Args,
    Call,
    Conflict,
    Content,
    Egress,
    JsonObject,
    Kind,
    ModuleWork,
    Route,
)
from vyre_modules.web.manifest import DESTINATIONS, PAGES, module

PUBLIC, PRIVATE = "web/channels/public", "web/channels/private/"

Hosts = Annotated[list[Endpoint], Field(max_length=200)]


class Settings(Args):
    hosts: Hosts = []
    """Agents read any address on these hosts with nobody asked."""
    private_hosts: Hosts = []
    """The only hosts that may be on a private network."""
    ca: Certificates | None = None
    """A certificate authority for the private hosts, in PEM form."""


@dataclass
class Research:
    settings: Settings | None


@module.lifespan
async def load(work: ModuleWork) -> AsyncIterator[Research]:
    row = await work.db.row("SELECT body FROM web_settings")
    yield Research(Settings.model_validate_json(row[0]) if row else None)


def current(call: Call) -> Settings:
    if (settings := call.use(Research).settings) is None:
        raise Conflict("Research is off. An admin turns it on with `vyre web enable`.")
    return settings


class Opening(Content, Settings):
    pass


async def _prepare(call: Call, args: Settings) -> Opening:
    channels = {PUBLIC: Route(host=ANY_HOST, port=0)}
    channels |= {PRIVATE + host: route_to(host, private=True) for host in args.private_hosts}
    title = "Change where agents research" if call.use(Research).settings else "Turn research on"
    return Opening(title=title, channels=channels, **dict(args))


async def _store(call: Call, settings: Settings | None, keeping: Collection[str]) -> None:
    for (channel,) in await call.db.rows("SELECT id FROM channels WHERE id GLOB 'web/channels/*'"):
        if channel not in keeping:
            await call.use(Egress).close_channel(call, channel)
    await call.db.execute("DELETE FROM web_settings")
    if settings:
        await call.db.execute("INSERT INTO web_settings VALUES (1, ?)", settings.model_dump_json())
    call.db.on_commit(partial(setattr, call.use(Research), "settings", settings))


@module.tool(kind=Kind.ADMIN, resource=DESTINATIONS, prepare=_prepare)
async def enable(call: Call, content: Opening) -> JsonObject:
    """Let people and agents read public web pages. These settings replace any earlier ones."""
    settings = Settings(**{name: getattr(content, name) for name in Settings.model_fields})
    await _store(call, settings, content.channels or {})
    return {}


@module.tool(kind=Kind.WRITE, resource=DESTINATIONS, person_only=True)
async def disable(call: Call, args: Args) -> JsonObject:
    """Turn research off, at once."""
    await _store(call, None, {})
    return {}


@module.tool(kind=Kind.READ, resource=PAGES)
async def status(call: Call, args: Args) -> JsonObject:
    """Say whether research is on, and with which hosts."""
    settings = call.use(Research).settings
    return {"enabled": settings is not None, **(settings or Settings()).model_dump(mode="json")}
