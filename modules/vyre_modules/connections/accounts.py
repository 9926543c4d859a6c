"""Linking a person's own account to a connection, and unlinking it."""

from collections.abc import Sequence
from typing import Annotated

from msgspec.structs import replace
from pydantic import Field

from vyre_kernel.contract import (
    PLACEHOLDER,
    Access,
    Call,
    Content,
    Event,
    Invalid,
    JsonObject,
    Kind,
    ModuleWork,
    Need,
    NewVersion,
    NotFound,
    Vault,
)
from vyre_modules.connections import addresses
from vyre_modules.connections.catalogue import Secrets
from vyre_modules.connections.directory import (
    Account,
    Connection,
    Directory,
    Version,
    own_events,
    page_of,
)
from vyre_modules.connections.manifest import OWN, module
from vyre_modules.connections.oauth_sign_in import own_account
from vyre_modules.connections.settings import Named, Short
from vyre_modules.connections.web_settings import oauth_of


class NewLink(Named):
    secrets: Secrets = {}
    """Your own value for each secret that the connection names."""
    sender: addresses.EmailAddress | None = Field(default=None, alias="from")
    username: Annotated[Short, Field(min_length=1)] | None = None
    """For mail it is by default the address in `from`."""
    watch: bool | None = None
    """Log a `mail.arrived` event, with sender and subject, for each mail that reaches the inbox."""


class Link(Content):
    connection: Version
    account: dict[str, str | bool] | None = None
    sealed_values: dict[str, str] | None = None
    sign_in_at: str | None = None
    scopes: list[str] | None = None


def _details(connection: Connection, args: NewLink) -> dict[str, str | bool]:
    asked = connection.settings.asks()
    given = args.model_dump(include={"sender", "username", "watch"}, exclude_none=True)
    if extra := given.keys() - asked:
        raise Invalid(f"{min(extra)}: {args.name} does not take it")
    if PLACEHOLDER.search(args.username or ""):
        raise Invalid("username: give the name itself")
    if args.sender:
        given = {"username": addresses.parse(args.sender).mailbox, "watch": False, **given}
    if missing := [name for name in asked if name not in given]:
        raise Invalid(f"{missing[0]}: required")
    return given


async def _prepare_link(call: Call, args: NewLink) -> Link:
    directory = call.use(Directory)
    connection = directory.get(args.name)
    settings, account = connection.settings, connection.account_id(call.chain.person)
    oauth, typed = oauth_of(settings), settings.typed_secrets()
    if not settings.own_secrets():
        raise Invalid(f"name: {args.name} has one login for everyone, so there is nothing to link")
    if args.secrets.keys() != typed:
        raise Invalid(f"secrets: give {', '.join(sorted(typed)) or 'none'}")
    for name, value in args.secrets.items():
        call.use(Vault).check(f"{account}/{name}", value, f"secrets.{name}")
    details = _details(connection, args)
    sealed = {name: (await call.attach(value.encode())).id for name, value in args.secrets.items()}
    again = account in directory.accounts
    return Link(
        title=f"Reconnect {args.name}" if again else f"Link your account at {args.name}",
        channels=connection.routes(call.use(Vault), account, typed),
        connection=connection.pinned(),
        account=details or None,
        sealed_values=sealed or None,
        sign_in_at=oauth.authorize_url if oauth else None,
        scopes=oauth.scopes if oauth else None,
    )


@module.tool(kind=Kind.ADMIN, resource=OWN, needs=own_account, prepare=_prepare_link, card="link")
async def link(call: Call, content: Link) -> JsonObject:
    """Link your own account to a connection, or reconnect one whose login has expired."""
    directory, vault, person = call.use(Directory), call.use(Vault), call.chain.person
    await call.db.take_writer()
    connection = directory.unchanged(content.connection)
    account_id, secrets = connection.account_id(person), []
    for name, blob in (content.sealed_values or {}).items():
        stored, places = f"{account_id}/{name}", connection.settings.endpoints().values()
        hosts = sorted({place.host for place in places if name in place.secrets})
        value = (await call.attachment(blob)).decode()
        secrets.append(NewVersion(stored, value, hosts, vault.version(stored)))
    await vault.put_all(call, secrets, kept=2)
    account = Account(account_id, connection.id, person, content.account or {})
    if content.sign_in_at:
        account = directory.accounts.get(account_id) or replace(account, status="new")
        account = replace(account, person=person, may_sign_in=True)
    await call.db.execute("DELETE FROM inbox_places WHERE account = ?", account_id)
    await directory.save(call, account)
    if connection.personal:
        await call.use(Access).revoke_under(call, own_events(account_id))
    if account.details.get("watch"):  # So that the person's Flows see its events.
        await call.use(Access).give(call, person, [Kind.READ], own_events(account_id))
    call.emit("account.linked", f"accounts/{account_id}", connection=connection.settings.name)
    return {"sign_in": page_of(call, connection)} if content.sign_in_at else {}


async def _anyone_s_own(call: Call, args: Named) -> Sequence[Need]:
    return [Need(Kind.WRITE, OWN)]


@module.tool(kind=Kind.WRITE, resource=OWN, needs=_anyone_s_own, person_only=True)
async def unlink(call: Call, args: Named) -> JsonObject:
    """Unlink your own account from a connection, and erase its password or tokens."""
    directory = call.use(Directory)
    connection = directory.get(args.name)
    account = connection.account_id(call.chain.person)
    if not connection.personal or account not in directory.accounts:
        raise NotFound("no account of the caller's own")
    await directory.erase(call, account)
    call.emit("account.unlinked", f"accounts/{account}", connection=args.name)
    return {}


@module.on("person.revoked")
async def unlink_whoever_left(work: ModuleWork, event: Event) -> None:
    directory, person = work.use(Directory), event.resource.removeprefix("principals/")
    for account in list(directory.accounts.values()):
        if account.person == person and account.id != account.connection:
            await directory.erase(work, account.id)
