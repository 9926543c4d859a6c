"""What the connections module stores and uses."""

from vyre_kernel.contract import (
    About,
    Access,
    Egress,
    Gateway,
    Identity,
    Kind,
    Module,
    Toolbox,
    ToolLists,
    Vault,
    roles,
)

OWN = "accounts/own"

module = Module(
    "connections",
    services={About, Access, Egress, Gateway, Identity, Toolbox, ToolLists, Vault},
    calls={"files.get", "files.take", "records.pin", "records.unseal"},
    migrations=[
        """
        CREATE TABLE connections (
            id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, version INTEGER NOT NULL,
            settings TEXT NOT NULL, offered INTEGER NOT NULL
        );
        INSERT INTO connections VALUES
            ('c_mailbox', 'mailbox', 1, '{"name": "mailbox", "type": "mailbox"}', 1);
        CREATE TABLE connection_accounts (id TEXT PRIMARY KEY, body BLOB NOT NULL);
        INSERT INTO connection_accounts VALUES
            ('c_mailbox', '{"id": "c_mailbox", "connection": "c_mailbox", "person": ""}');
        CREATE TABLE inbox_places (
            account TEXT PRIMARY KEY, validity INTEGER NOT NULL, next INTEGER NOT NULL
        );
        """
    ],
    wording={
        "account.linked": "{who} linked an account to {connection}.",
        "account.unlinked": "{who} unlinked an account from {connection}.",
        "account.signed_in": "{who} signed in at {connection}.",
        "account.expired": "A login at {connection} expired.",
        "mail.arrived": "A mail arrived at {connection}.",
        "connection.saved": "{who} saved the connection {name}.",
        "connection.removed": "{who} removed the connection {name}.",
        "tool.pinned": "{who} accepted the tool {name} as its server describes it.",
    },
)
module.allow([roles.MEMBER, roles.GUEST], [Kind.READ], "connections/list")
module.allow([roles.MEMBER], [Kind.SEND], "connections/mail/c_mailbox")
# Each tool under it also needs the connection, and touches only the caller's own account.
module.allow([roles.MEMBER, roles.GUEST], [Kind.READ, Kind.DRAFT, Kind.WRITE, Kind.ADMIN], OWN)
