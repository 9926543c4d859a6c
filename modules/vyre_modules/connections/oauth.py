"""Keeps an account's OAuth 2 tokens fresh.

A type of connection whose settings extend `WebSettings` awaits `ensure_login` before it takes a
permit, and `distrust` when the service answers 401.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from msgspec.structs import replace

from vyre_kernel.contract import (
    Call,
    Chain,
    Conflict,
    Gateway,
    JsonObject,
    Kind,
    ModuleWork,
    NewVersion,
    NotFound,
    Refused,
    Vault,
    VyreError,
    filtered,
)
from vyre_modules.connections import tokens
from vyre_modules.connections.directory import Account, Connection, Directory, account_of, page_of
from vyre_modules.connections.manifest import OWN, module
from vyre_modules.connections.settings import MAIN, Named
from vyre_modules.connections.web_settings import ACCESS, REFRESH, TOKEN, oauth_of


class Logins:
    def __init__(self) -> None:
        self.renewing: dict[str, asyncio.Task[VyreError | None]] = {}
        self.distrusted: set[str] = set()  # Accounts whose present token the service has refused.


@module.lifespan
async def keep_logins(work: ModuleWork) -> AsyncIterator[Logins]:
    logins = Logins()
    yield logins
    await asyncio.gather(*logins.renewing.values())


async def store_tokens(
    work: ModuleWork, connection: Connection, account: Account, given: tokens.Tokens, first: bool
) -> None:
    vault, places, new = work.use(Vault), connection.settings.endpoints(), []
    for name, value, place in ((ACCESS, given.access, MAIN), (REFRESH, given.refresh, TOKEN)):
        if value:
            stored = f"{account.id}/{name}"
            replaces = None if first else vault.version(stored)
            new.append(NewVersion(stored, value, [places[place].host], replaces))
    await vault.put_all(work, new, kept=2)
    work.db.on_commit(lambda: work.use(Logins).distrusted.discard(account.id))
    renewed = replace(account, status="ready", renew_at=given.renew_at)
    await work.use(Directory).save(work, renewed)


async def ensure_login(call: Call, connection: Connection) -> int | None:
    """Waits for a fresh token if one is needed, and gives its version. Not while writing."""
    if oauth_of(connection.settings) is None:
        return None
    account, logins = account_of(call, connection), call.use(Logins)
    if _is_due(call, account):
        if account.id not in logins.renewing:
            # A task of its own: if the caller hangs up, a rotated token must still be stored.
            task = asyncio.create_task(_renew_once(call.use(Gateway), call.chain, connection))
            logins.renewing[account.id] = task
            task.add_done_callback(lambda _: logins.renewing.pop(account.id))
        call.step_aside()  # The renewal is a call of this chain too, and needs a turn.
        if failure := await asyncio.shield(logins.renewing[account.id]):
            raise Refused(str(failure))
        account = account_of(call, connection)
    if account.status != "ready":
        raise Conflict(
            f"The login to {connection.settings.name}"
            f" {'has expired' if account.status == 'expired' else 'is not finished'}."
            f" A person must reconnect it, at {page_of(call, connection)}"
        )
    return call.use(Vault).version(f"{account.id}/{ACCESS}")


def _is_due(call: Call, account: Account) -> bool:
    old = account.renew_at is not None and account.renew_at <= call.now
    return account.status == "ready" and (old or account.id in call.use(Logins).distrusted)


def distrust(call: Call, connection: Connection, version: int | None) -> None:
    """The service refused this version of the token, so the next call renews it."""
    account = connection.account_id(call.chain.person)
    if version and version == call.use(Vault).version(f"{account}/{ACCESS}"):
        call.use(Logins).distrusted.add(account)


async def _renew_once(gateway: Gateway, chain: Chain, connection: Connection) -> VyreError | None:
    try:
        await gateway.call(chain, "connections.renew", {"name": connection.settings.name})
    except VyreError as failure:
        return failure
    return None


@module.tool(kind=Kind.READ, resource=OWN, needs=filtered, internal=True)
async def renew(call: Call, args: Named) -> JsonObject:
    """Replace an account's tokens, for a call that has been allowed to use it."""
    directory, vault, gateway = call.use(Directory), call.use(Vault), call.use(Gateway)
    connection = directory.get(args.name)
    account = account_of(call, connection)
    if not _is_due(call, account):
        return {}
    used, given = vault.version(f"{account.id}/{ACCESS}"), None
    if vault.version(f"{account.id}/{REFRESH}"):
        with suppress(tokens.Ended):
            given = await tokens.fetch(call, connection, {"grant_type": "refresh_token"})
    async with gateway.work_for(call) as work:
        await work.db.take_writer()
        if account.id not in directory.accounts:
            raise NotFound("unlinked while it was being renewed")
        if used != vault.version(f"{account.id}/{ACCESS}"):  # Its person has signed in again.
            return {}
        account = directory.accounts[account.id]
        if given:
            await store_tokens(work, connection, account, given, first=False)
            return {}
        await directory.save(work, replace(account, status="expired"))
        work.emit("account.expired", f"accounts/{account.id}", connection=args.name)
    with suppress(NotFound):  # Its person has left. The connection's page still says so.
        await gateway.call(Chain((account.person,)), "connections.link", {"name": args.name})
    return {}
