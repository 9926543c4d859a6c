"""What the providers module stores and uses."""

from vyre_kernel.contract import SELF, About, Egress, Gateway, Identity, Kind, Module, Vault, roles

module = Module(
    "providers",
    services={About, Egress, Gateway, Identity, Vault},
    migrations=[
        """
        CREATE TABLE provider_accounts (
            id TEXT PRIMARY KEY, name TEXT NOT NULL, owner TEXT NOT NULL, shared INTEGER NOT NULL,
            type TEXT NOT NULL, base_url TEXT NOT NULL, secret TEXT, apis TEXT NOT NULL,
            models TEXT NOT NULL, monthly_tokens INTEGER, created INTEGER NOT NULL,
            fallback_model TEXT NOT NULL
        );
        CREATE TABLE provider_usage (
            account TEXT NOT NULL, month TEXT NOT NULL, person TEXT NOT NULL, model TEXT NOT NULL,
            purpose TEXT NOT NULL, requests INTEGER NOT NULL, input INTEGER NOT NULL,
            output INTEGER NOT NULL, cached INTEGER NOT NULL,
            PRIMARY KEY (account, month, person, model, purpose)
        ) WITHOUT ROWID;
        CREATE INDEX provider_usage_by_purpose ON provider_usage (purpose);
        CREATE TABLE provider_programs (name TEXT PRIMARY KEY, settings TEXT NOT NULL);
        """
    ],
    wording={
        "provider.added": "{who} added the model account {name}.",
        "provider.changed": "{who} changed the model account {name}.",
        "provider.removed": "{who} removed the model account {name}.",
        "program.added": "{who} added a program for chats.",
        "program.removed": "{who} removed a program for chats.",
        "model.used": "{who} prompted {model}.",
    },
)
module.allow([roles.MEMBER], [Kind.READ, Kind.WRITE, Kind.ADMIN], "providers/accounts", own=SELF)
module.allow([roles.MEMBER, roles.GUEST], [Kind.READ], "providers/accounts", shared=1)
