"""What the OAuth module stores and uses, and its limits."""

from collections.abc import Sequence

from vyre_kernel.contract import (
    About,
    Call,
    Egress,
    Identity,
    Module,
    ModuleWork,
    Need,
    ToolLists,
    limits,
)

CODE_LIFE = 2 * limits.MINUTE
ACCESS_LIFE = limits.HOUR
REFRESH_LIFE = 30 * limits.DAY  # From its last use.
GRACE = 30 * limits.SECOND  # Two windows of one client may refresh at the same moment.
TOKENS_KEPT = 2000  # For each grant: more than a refresh every hour leaves unexpired.
REFRESHES_PER_MINUTE = 30
REQUEST_BYTES = 16 * limits.KIB

DOCUMENTS = "oauth/documents"  # The channel over which clients' metadata documents are fetched.


module = Module(
    "oauth",
    services={About, Egress, Identity, ToolLists},
    migrations=[
        """
        CREATE TABLE oauth_settings (dynamic INTEGER NOT NULL);
        INSERT INTO oauth_settings VALUES (1);
        CREATE TABLE oauth_clients (id TEXT PRIMARY KEY, body TEXT NOT NULL);
        CREATE TABLE oauth_grants (
            agent TEXT PRIMARY KEY, client TEXT NOT NULL, secret TEXT, scope TEXT NOT NULL,
            code TEXT NOT NULL UNIQUE, challenge TEXT NOT NULL, redirect_uri TEXT NOT NULL,
            expires INTEGER NOT NULL, redeemed INTEGER NOT NULL
        );
        CREATE TABLE oauth_tokens (
            sha256 TEXT PRIMARY KEY, agent TEXT NOT NULL, expires INTEGER NOT NULL, spent INTEGER
        );
        CREATE INDEX oauth_tokens_by_agent ON oauth_tokens (agent);
        """
    ],
    wording={
        "oauth.granted": "{who} let {name} work for them.",
        "oauth.reused": "A spent OAuth {what} was used again.",
    },
)


async def own_keys(call: Call, args: object) -> Sequence[Need]:
    """Consenting is making a key, so it is open to just those who may do that."""
    return [Need(call.tool.kind, "keys", {"person": call.chain.person})]


def resource_of(work: ModuleWork) -> str:
    return f"{work.use(About).url}/mcp"


def is_ours(work: ModuleWork, resource: str | None) -> bool:
    """Whether a resource indicator (RFC 8707) names this server. Older clients send none."""
    return not resource or resource.rstrip("/").lower() in (resource_of(work), work.use(About).url)
