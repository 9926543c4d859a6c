"""Signing in to a service by OAuth 2, and keeping the tokens fresh.

A type of connection whose settings extend `WebSettings` awaits `ensure_login` before it takes a
permit, and `distrust` when the service answers 401.
"""

import asyncio
import base64
import hashlib
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from typing import Annotated, NamedTuple
from urllib.parse import quote, urlencode

from msgspec.structs import replace
from pydantic import Field

from vyre_kernel.contract import (
    MASKED,
    About,
    Args,
    Call,
    Chain,
    Conflict,
    Gateway,
    JsonObject,
    Kind,
    ModuleWork,
    Need,
    NewVersion,
    NotFound,
    Refused,
    Vault,
    VyreError,
    filtered,
    limits,
)
from vyre_modules.connections import tokens
from vyre_modules.connections.directory import Account, Connection, Directory, account_of, page_of
from vyre_modules.connections.manifest import module
from vyre_modules.connections.settings import MAIN, Name
from vyre_modules.connections.web_settings import ACCESS, REFRESH, TOKEN, oauth_of

OWN = "accounts/own"
SIGN_IN_LIFE = 15 * limits.MINUTE


class _Begun(NamedTuple):
    state: str
    verifier: str
    version: int
    expires: int


class Logins:
    def __init__(self) -> None:
        self.begun: dict[tuple[str, str], _Begun] = {}  # The newest, by account and person.
        self.renewing: dict[str, asyncio.Task[VyreError | None]] = {}
        self.distrusted: set[str] = set()  # Accounts whose present token the service has refused.


@module.lifespan
async def keep_logins(work: ModuleWork) -> AsyncIterator[Logins]:
    logins = Logins()
    yield logins
    await asyncio.gather(*logins.renewing.values())


class OneConnection(Args):
    name: Name


async def own_account(call: Call, args: OneConnection) -> Sequence[Need]:
    """A person's own account needs the use of its connection. The shared one needs its manager."""
    connection = call.use(Directory).get(args.name)
    action = Kind.READ if connection.personal else Kind.ADMIN
    return [Need(call.tool.kind, OWN), Need(action, connection.resource)]


def redirect_uri(call: Call, name: str) -> str:
    """One for each connection, so that no service can answer in another's name."""
    return f"{call.use(About).url}/connections/{name}/callback"


def _signed_for(call: Call, connection: Connection) -> Account:
    account = account_of(call, connection)
    if not account.may_sign_in or account.person != call.chain.person:
        name = connection.settings.name
        raise Conflict(f"Approve the sign-in first, with `vyre connections link {name}`.")
    return account


@module.tool(kind=Kind.READ, resource=OWN, needs=own_account, person_only=True)
async def authorize(call: Call, args: OneConnection) -> JsonObject:
    """Get the address of the service's sign-in page, once you have signed `connections.link`."""
    connection = call.use(Directory).get(args.name)
    account, oauth = _signed_for(call, connection), oauth_of(connection.settings)
    assert oauth
    state, verifier = secrets.token_urlsafe(32), secrets.token_urlsafe(48)
    begun = _Begun(state, verifier, connection.version, call.now + SIGN_IN_LIFE)
    call.use(Logins).begun[account.id, account.person] = begun
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest())
    query = {
        **oauth.parameters,
        "response_type": "code",
        "client_id": oauth.client_id,
        "redirect_uri": redirect_uri(call, args.name),
        "scope": " ".join(oauth.scopes),
        "resource": oauth.resource,
        "state": state,
        "code_challenge": challenge.rstrip(b"=").decode(),
        "code_challenge_method": "S256",
    }
    given = {name: value for name, value in query.items() if value}
    return {"url": f"{oauth.authorize_url}?{urlencode(given, quote_via=quote)}"}


@module.tool(kind=Kind.READ, resource=OWN, person_only=True)
async def unfinished(call: Call, args: Args) -> JsonObject:
    """Name the connections at which you have signed for a sign-in, and not yet finished it."""
    directory, person = call.use(Directory), call.chain.person
    return {
        "names": [
            name
            for name, connection in directory.by_name.items()
            if (account := directory.accounts.get(connection.account_id(person)))
            and account.may_sign_in
            and account.person == person
            and account.status != "ready"
            and call.may(Need(Kind.READ, connection.resource))
        ]
    }


_Unlogged = Annotated[str, Field(max_length=8000), MASKED]


class Answer(OneConnection):
    state: _Unlogged
    code: _Unlogged


@module.tool(kind=Kind.DRAFT, resource=OWN, needs=own_account, person_only=True)
async def finish(call: Call, args: Answer) -> JsonObject:
    """Finish a sign-in, with what the service sent your browser back with."""
    connection, logins = call.use(Directory).get(args.name), call.use(Logins)
    key = (connection.account_id(call.chain.person), call.chain.person)
    begun = logins.begun.get(key)
    if not (
        begun
        and secrets.compare_digest(begun.state.encode(), args.state.encode())
        and begun.version == connection.version
        and begun.expires > call.now
    ):
        raise Conflict("This sign-in was not begun by you, or is too old. Begin it again.")
    del logins.begun[key]
    account = _signed_for(call, connection)
    grant = {
        "grant_type": "authorization_code",
        "code": args.code,
        "redirect_uri": redirect_uri(call, args.name),
        "code_verifier": begun.verifier,
    }
    given = await tokens.fetch(call, connection, grant)
    async with call.use(Gateway).work_for(call) as work:
        await work.db.take_writer()
        call.use(Directory).unchanged(connection.pinned())
        account = replace(_signed_for(call, connection), may_sign_in=False)
        await work.use(Vault).remove_own(work, account.id)
        await _store(work, connection, account, given, first=True)
        work.emit("account.signed_in", f"accounts/{account.id}", connection=args.name)
    return {}


async def _store(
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
async def renew(call: Call, args: OneConnection) -> JsonObject:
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
            await _store(work, connection, account, given, first=False)
            return {}
        await directory.save(work, replace(account, status="expired"))
        work.emit("account.expired", f"accounts/{account.id}", connection=args.name)
    with suppress(NotFound):  # Its person has left. The connection's page still says so.
        await gateway.call(Chain((account.person,)), "connections.link", {"name": args.name})
    return {}
