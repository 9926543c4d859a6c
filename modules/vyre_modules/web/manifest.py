"""What the web module stores and uses."""

from vyre_adapters.http import lasting_client
from vyre_kernel.contract import Egress, Kind, Module, Rules, roles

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


module.lifespan(lasting_client)
