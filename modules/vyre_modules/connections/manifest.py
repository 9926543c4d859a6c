"""What the connections module stores and uses."""

from vyre_kernel.contract import (
    About,
    Access,
    Egress,
    Identity,
    Kind,
    Module,
    Toolbox,
    ToolLists,
    Vault,
    roles,
)

module = Module(
    "connections",
    services={About, Access, Egress, Identity, Toolbox, ToolLists, Vault},
    migrations=[
        """
        CREATE TABLE connections (
            id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, version INTEGER NOT NULL,
            settings TEXT NOT NULL, offered INTEGER NOT NULL
        );
        INSERT INTO connections VALUES
            ('c_mailbox', 'mailbox', 1, '{"name": "mailbox", "type": "mailbox"}', 1);
        """
    ],
)
module.allow([roles.MEMBER, roles.GUEST], [Kind.READ], "connections/list")
module.allow([roles.MEMBER], [Kind.SEND], "connections/mail/c_mailbox")
