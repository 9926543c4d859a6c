"""Whether research is on, and where it may go with nobody asked."""

from collections.abc import AsyncIterator, Collection
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from vyre_adapters.web_addresses import BaseUrl, Certificates, Endpoint, Placeholder, route_to
from vyre_kernel.contract import (
    ANY_HOST,
    PLACEHOLDER,
    Args,
    Call,
    Conflict,
    Content,
    Egress,
    JsonObject,
    Kind,
    ModuleWork,
    Route,
    Vault,
    destination_of,
)
from vyre_modules.web.manifest import DESTINATIONS, PAGES, module

PUBLIC, SEARCH, PRIVATE = "web/channels/public", "web/channels/search", "web/channels/private/"
_BRAVE = "https://api.search.brave.com"

Hosts = Annotated[list[Endpoint], Field(max_length=200)]


class Search(Args):
    engine: Literal["brave", "searxng"]
    url: BaseUrl | None = None
    """Where it runs. Brave's is known."""
    key: Placeholder | None = None
    """`{{vault:NAME}}`. Brave needs one."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.engine == "brave" and self.key is None:
            raise ValueError("Brave needs a key")
        if self.engine == "searxng" and self.url is None:
            raise ValueError("SearXNG needs a url")
        return self

    @property
    def base(self) -> str:
        return self.url or _BRAVE


class Settings(Args):
    hosts: Hosts = []
    """Agents read any address on these hosts with nobody asked."""
    private_hosts: Hosts = []
    """The only hosts that may be on a private network."""
    ca: Certificates | None = None
    """A certificate authority for the private hosts, in PEM form."""
    search: Search | None = None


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
    if search := args.search:
        host, port = destination_of(search.base)
        secrets = call.use(Vault).versions(PLACEHOLDER.findall(search.key or ""), host)
        private = any((route.host, route.port) == (host, port) for route in channels.values())
        channels[SEARCH] = Route(host=host, port=port, secrets=dict(secrets), private=private)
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


@module.tool(kind=Kind.WRITE, resource=DESTINATIONS, person_only=True)
async def remove_search(call: Call, args: Args) -> JsonObject:
    """Stop using the search engine, at once. Pages can still be read."""
    if stored := await call.db.row("SELECT body FROM web_settings"):
        left = Settings.model_validate_json(stored[0]).model_copy(update={"search": None})
        await _store(call, left, call.use(Egress).channels.keys() - {SEARCH})
    return {}


@module.tool(kind=Kind.READ, resource=PAGES)
async def status(call: Call, args: Args) -> JsonObject:
    """Say whether research is on, and with which hosts and search engine."""
    settings = call.use(Research).settings
    return {"enabled": settings is not None, **(settings or Settings()).model_dump(mode="json")}
