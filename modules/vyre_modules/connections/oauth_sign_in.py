"""A person's sign-in to a service by OAuth 2, from its page to the first tokens."""

import base64
import hashlib
import secrets
from collections.abc import AsyncIterator, Sequence
from typing import Annotated, NamedTuple
from urllib.parse import quote, urlencode

from msgspec.structs import replace
from pydantic import Field

from vyre_kernel.contract import (
    MASKED,
    About,
    Args,
    Call,
    Conflict,
    Gateway,
    JsonObject,
    Kind,
    ModuleWork,
    Need,
    Vault,
    limits,
)
from vyre_modules.connections import tokens
from vyre_modules.connections.directory import Account, Connection, Directory, account_of
from vyre_modules.connections.manifest import OWN, module
from vyre_modules.connections.oauth import store_tokens
from vyre_modules.connections.settings import Named
from vyre_modules.connections.web_settings import oauth_of

SIGN_IN_LIFE = 15 * limits.MINUTE


class _Begun(NamedTuple):
    state: str
    verifier: str
    version: int
    expires: int


class SignIns(dict[tuple[str, str], _Begun]):
    """The newest that was begun, by account and person."""


@module.lifespan
async def keep_sign_ins(work: ModuleWork) -> AsyncIterator[SignIns]:
    yield SignIns()


async def own_account(call: Call, args: Named) -> Sequence[Need]:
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
async def authorize(call: Call, args: Named) -> JsonObject:
    """Get the address of the service's sign-in page, once you have signed `connections.link`."""
    connection = call.use(Directory).get(args.name)
    account, oauth = _signed_for(call, connection), oauth_of(connection.settings)
    assert oauth
    state, verifier = secrets.token_urlsafe(32), secrets.token_urlsafe(48)
    begun = _Begun(state, verifier, connection.version, call.now + SIGN_IN_LIFE)
    call.use(SignIns)[account.id, account.person] = begun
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


class Answer(Named):
    state: _Unlogged
    code: _Unlogged


@module.tool(kind=Kind.DRAFT, resource=OWN, needs=own_account, person_only=True)
async def finish(call: Call, args: Answer) -> JsonObject:
    """Finish a sign-in, with what the service sent your browser back with."""
    connection, sign_ins = call.use(Directory).get(args.name), call.use(SignIns)
    key = (connection.account_id(call.chain.person), call.chain.person)
    begun = sign_ins.get(key)
    if not (
        begun
        and secrets.compare_digest(begun.state.encode(), args.state.encode())
        and begun.version == connection.version
        and begun.expires > call.now
    ):
        raise Conflict("This sign-in was not begun by you, or is too old. Begin it again.")
    del sign_ins[key]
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
        await store_tokens(work, connection, account, given, first=True)
        work.emit("account.signed_in", f"accounts/{account.id}", connection=args.name)
    return {}
