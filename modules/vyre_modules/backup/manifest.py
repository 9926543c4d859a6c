from vyre_kernel.contract import (
    About,
    Gateway,
    Identity,
    Jobs,
    Module,
    Snapshots,
)

BACKUP = "backup"

_TABLES = """
    CREATE TABLE backup_plan (
        recipient TEXT NOT NULL, every TEXT NOT NULL, hour INTEGER NOT NULL, zone TEXT NOT NULL,
        folder TEXT, keep INTEGER NOT NULL, author TEXT NOT NULL, due INTEGER
    );
    -- `file` is null for a download, a failure, and a file that made way for newer ones.
    CREATE TABLE backups (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL, how TEXT NOT NULL, made INTEGER NOT NULL,
        file TEXT, bytes INTEGER NOT NULL, skipped INTEGER NOT NULL, examples BLOB NOT NULL,
        error TEXT
    );
"""

module = Module(
    "backup",
    migrations=[_TABLES],
    services={About, Gateway, Identity, Jobs, Snapshots},
    wording={
        "backup.configured": "{who} set up backups.",
        "backup.made": "{who} made a backup.",
        "backup.failed": "A backup failed: {error}",
    },
)
