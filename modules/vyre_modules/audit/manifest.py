"""What the module declares."""

from vyre_kernel.contract import Gateway, Holds, Identity, Jobs, Kind, Log, Module, Toolbox, roles
from vyre_modules.audit.wording import WORDING

module = Module(
    "audit",
    services={Gateway, Holds, Identity, Jobs, Log, Toolbox},
    wording=WORDING,
    migrations=[
        """
        -- Bit n of `bits` stands for the block's event number `shift` + n.
        CREATE TABLE audit_terms (
            term INTEGER NOT NULL, block INTEGER NOT NULL, shift INTEGER NOT NULL,
            bits BLOB NOT NULL, PRIMARY KEY (term, block)
        ) WITHOUT ROWID;
        CREATE TABLE audit_blocks (
            block INTEGER PRIMARY KEY, earliest INTEGER NOT NULL, latest INTEGER NOT NULL
        );
        CREATE TABLE audit_times (block INTEGER PRIMARY KEY, times BLOB NOT NULL);
        CREATE TABLE audit_erasures (
            id TEXT PRIMARY KEY, says TEXT NOT NULL, query BLOB NOT NULL, author TEXT NOT NULL,
            created INTEGER NOT NULL, erased INTEGER NOT NULL DEFAULT 0,
            left_open INTEGER NOT NULL DEFAULT 0, finished INTEGER,
            by_rule INTEGER NOT NULL, rewritten INTEGER NOT NULL DEFAULT 0
        );
        -- At most one row. What is older than `reached` has been dealt with.
        CREATE TABLE audit_retention (
            days INTEGER NOT NULL, author TEXT NOT NULL, reached INTEGER NOT NULL,
            due INTEGER NOT NULL
        );
        """
    ],
)

LOG = "log"  # Every event.
OWN = "activity"  # The events of the chains that the caller answers for.

module.allow([roles.AUDITOR], [Kind.READ], LOG)
module.allow(roles.RESTRICTED, [Kind.READ], OWN)
module.allow(roles.RESTRICTED, [Kind.READ], "checkpoints")
