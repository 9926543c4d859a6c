"""What the web module stores and uses."""

from collections.abc import AsyncIterator

from vyre_adapters.http import HttpClient
from vyre_kernel.contract import Egress, Kind, Module, ModuleWork, Rules, roles

PAGES, MENTIONS = "web/pages", "web/mentions"
DESTINATIONS = "destinations/web"  # For admins alone.

module = Module(
    "web",
    services={Egress, Rules},
    calls={"connections.search", "workspaces.hosts"},
    migrations=[
        """
        CREATE TABLE web_settings (id INTEGER PRIMARY KEY CHECK (id = 1), body TEXT NOT NULL);
        CREATE TABLE web_mentions (mark BLOB PRIMARY KEY, time INTEGER NOT NULL);
        CREATE INDEX web_mentions_by_time ON web_mentions (time);
        """
    ],
    wording={
        "web.requested": "{who} fetched {url}.",
    },
)
module.allow([roles.MEMBER], [Kind.READ], PAGES)
module.allow([roles.MEMBER, roles.GUEST], [Kind.WRITE], MENTIONS)


@module.lifespan
async def connect(work: ModuleWork) -> AsyncIterator[HttpClient]:
    async with HttpClient() as client:
        yield client
