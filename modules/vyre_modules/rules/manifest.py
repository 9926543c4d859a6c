"""What the module declares."""

from vyre_kernel.contract import Access, Identity, Jobs, Kind, Log, Module, Rules, Toolbox, roles

module = Module(
    "rules",
    services={Access, Identity, Jobs, Log, Rules, Toolbox},
    migrations=[
        """
        CREATE TABLE rules (
            id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE COLLATE NOCASE, terms BLOB NOT NULL,
            author TEXT NOT NULL, created INTEGER NOT NULL, ender TEXT, ends INTEGER
        );
        """
    ],
    wording={
        "rule.added": "{who} added the rule “{name}”.",
        "rule.removed": "{who} removed the rule “{name}”.",
        "rule.ending": "{who} set the rule “{name}” to end.",
        "rule.kept": "{who} kept the rule “{name}”.",
    },
)
module.allow([roles.MEMBER, roles.AUDITOR], [Kind.READ], "rules")
module.allow(roles.RESTRICTED, [Kind.READ], "decisions")
