"""What the publish module stores and uses, and its limits. `docs/publishing.md` states them."""

from vyre_kernel.contract import About, Access, Blobs, Identity, Kind, Module, limits, roles

SITE_FILES, SITE_BYTES = 5000, 1024 * limits.MIB
PAGE_BYTES = 4 * limits.MIB  # Markdown that is turned into a page, and HTML in a preview.
DEPTH = 32
SITES = 1000
SNAPSHOTS = 20  # For each site, of those that were live, and again of those that never were.
PREVIEW_LIFE = limits.HOUR

NEW, LIST, DOMAIN = "sites/new", "sites/list", "destinations/sites"

module = Module(
    "publish",
    services={About, Access, Blobs, Identity},
    calls={"files.list", "files.take", "workspaces.files", "workspaces.download"},
    wording={
        "site.drafted": "{who} made a snapshot of the site {name}.",
        "site.published": "{who} put the site {name} live at {address}.",
        "domain.changed": "{who} changed the domain of sites to {name}.",
        "site.erased": "{who} erased the site {name}.",
        "site.retired": "{who} took the site {name} down.",
    },
    migrations=[
        """
        CREATE TABLE sites (id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, live TEXT);
        -- One blob has all of a snapshot's files, and `entries` says where each lies in it.
        CREATE TABLE site_snapshots (
            id TEXT PRIMARY KEY, site TEXT NOT NULL REFERENCES sites ON DELETE CASCADE,
            blob TEXT NOT NULL, files INTEGER NOT NULL, size INTEGER NOT NULL,
            author TEXT NOT NULL, created INTEGER NOT NULL, published INTEGER,
            sha256 TEXT NOT NULL, entries BLOB NOT NULL
        );
        CREATE INDEX site_snapshots_by_site ON site_snapshots (site);
        CREATE TABLE site_domain (name TEXT);
        INSERT INTO site_domain VALUES (NULL);
        """
    ],
)
module.allow([roles.MEMBER], [Kind.WRITE], NEW)
module.allow([roles.MEMBER, roles.GUEST], [Kind.READ], LIST)
module.announce("site.published", "sites", "A site goes live, or is rolled back.")
