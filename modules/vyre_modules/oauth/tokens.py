"""Issuing and ending a grant's tokens. These tools see only hashes."""

from collections.abc import AsyncIterator
from typing import Literal

from vyre_kernel.contract import (
    Args,
    Call,
    Event,
    Identity,
    JsonObject,
    Kind,
    ModuleWork,
    Sha256,
    limits,
)
from vyre_modules.oauth.manifest import (
    ACCESS_LIFE,
    GRACE,
    REFRESH_LIFE,
    REFRESHES_PER_MINUTE,
    TOKENS_KEPT,
    module,
    own_keys,
)


@module.lifespan
async def _rate(work: ModuleWork) -> AsyncIterator[limits.RateLimit]:
    yield limits.RateLimit(REFRESHES_PER_MINUTE, "refreshes")


class OneGrant(Args):
    agent: str


class Exchange(OneGrant):
    given: Literal["code", "refresh token"]
    given_sha256: Sha256
    access_sha256: Sha256
    refresh_sha256: Sha256


async def _spend_code(call: Call, args: Exchange) -> Literal["good", "stale", "reused"]:
    grant = await call.db.row("SELECT * FROM oauth_grants WHERE code = ?", args.given_sha256)
    if grant is None or grant["expires"] <= call.now:
        return "stale"
    await call.db.execute("UPDATE oauth_grants SET redeemed = 1 WHERE agent = ?", args.agent)
    return "reused" if grant["redeemed"] else "good"


async def _spend_refresh(call: Call, args: Exchange) -> Literal["good", "stale", "reused"]:
    token = await call.db.row("SELECT spent FROM oauth_tokens WHERE sha256 = ?", args.given_sha256)
    if token is None or not await call.use(Identity).stands(call, args.given_sha256):
        return "stale"
    if token["spent"] is not None and call.now - token["spent"] > GRACE:
        return "reused"
    call.use(limits.RateLimit).take(args.agent, call.now)
    if token["spent"] is None:  # Its siblings from a parallel refresh end too: one line goes on.
        spend = "UPDATE oauth_tokens SET spent = ? WHERE agent = ? AND spent IS NULL"
        await call.db.execute(spend, call.now, args.agent)
    return "good"


@module.tool(kind=Kind.WRITE, resource="keys", needs=own_keys, person_only=True, internal=True)
async def exchange(call: Call, args: Exchange) -> JsonObject:
    """Give new tokens for a code or a refresh token. One that is used twice ends its grant."""
    identity, resource = call.use(Identity), f"principals/{args.agent}"
    spend = _spend_code if args.given == "code" else _spend_refresh
    found = await spend(call, args)
    if found == "reused":
        call.emit("oauth.reused", resource, what=args.given)
        await identity.revoke(call, args.agent)
    if found != "good" or args.agent not in await identity.stored(call, "agent"):
        return {"issued": False}
    old = await call.db.execute(
        """DELETE FROM oauth_tokens WHERE agent = ?1 AND (expires <= ?2 OR rowid IN (SELECT rowid
           FROM oauth_tokens WHERE agent = ?1 ORDER BY rowid DESC LIMIT -1 OFFSET ?3))
           RETURNING sha256""",
        *(args.agent, call.now, TOKENS_KEPT),
    )
    await identity.forget_credentials(call, [hashed for (hashed,) in old])
    access, refresh = call.now + ACCESS_LIFE, call.now + REFRESH_LIFE
    await identity.add_credential(call, args.agent, args.access_sha256, "bearer", access)
    await identity.add_credential(call, args.agent, args.refresh_sha256, "refresh", refresh)
    await call.db.execute(
        "INSERT INTO oauth_tokens VALUES (?2, ?1, ?3, NULL), (?4, ?1, ?5, NULL)",
        *(args.agent, args.access_sha256, access, args.refresh_sha256, refresh),
    )
    return {"issued": True}


@module.tool(kind=Kind.WRITE, resource="keys", needs=own_keys, person_only=True, internal=True)
async def end(call: Call, args: OneGrant) -> JsonObject:
    """End a grant, because its client has handed a token back."""
    await call.use(Identity).revoke(call, args.agent)
    return {}


@module.on("agent.revoked")
async def forget(work: ModuleWork, event: Event) -> None:
    agent = event.resource.removeprefix("principals/")
    await work.db.execute("DELETE FROM oauth_grants WHERE agent = ?", agent)
    await work.db.execute("DELETE FROM oauth_tokens WHERE agent = ?", agent)
