"""What the connections module stores and uses."""

from vyre_kernel.contract import About, Access, Egress, Identity, Module, Toolbox, ToolLists, Vault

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
