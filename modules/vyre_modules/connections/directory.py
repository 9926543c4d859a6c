"""The connections and accounts that exist, kept in memory in step with their tables."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Literal, NamedTuple, TypeVar

import msgspec

from vyre_kernel.contract import (
    About,
    Access,
    Args,
    Call,
    Conflict,
    Egress,
    ModuleWork,
    NotFound,
    Outdated,
    Permit,
    Route,
    Vault,
    to_json,
)
from vyre_modules.connections.settings import MAIN, Settings
from vyre_modules.connections.web_settings import ACCESS, REFRESH

S = TypeVar("S", bound=Settings)


class Version(Args):
    """Names a connection as it was when an act was prepared."""

    id: str
    name: str
    version: int


class Connection(NamedTuple):
    id: str
    version: int
    settings: Settings
    offered: bool  # Whether agents with the default tools get its operations.

    @property
    def resource(self) -> str:
        return f"connections/{self.settings.family}/{self.id}"

    @property
    def personal(self) -> bool:
        return self.settings.accounts == "personal"

    def pinned(self) -> Version:
        return Version(id=self.id, name=self.settings.name, version=self.version)

    def account_id(self, person: str) -> str:
        return f"{self.id}.{person.partition(':')[2]}" if self.personal else self.id

    def routes(self, vault: Vault, account: str, coming: Collection[str] = ()) -> dict[str, Route]:
        """An account's channels. `coming` are secrets that the same act will store."""
        return {
            channel(account, name): self.route(vault, account, name, coming)
            for name in self.settings.endpoints()
        }

    def route(self, vault: Vault, account: str, to: str, coming: Collection[str] = ()) -> Route:
        host, port, names = self.settings.endpoints()[to]
        own = self.settings.own_secrets()
        stored = {name: f"{account}/{name}" if name in own else name for name in sorted(names)}
        # Tokens are replaced all the time, so they are not signed by version.
        newest = [stored.pop(name) for name in (ACCESS, REFRESH, *coming) if name in stored]
        secrets = {**vault.versions(stored.values(), host), **dict.fromkeys(newest)}
        return Route(host=host, port=port, secrets=secrets, private=self.settings.private)


def own_events(account: str) -> str:
    """The resource of the events of a personal inbox. No share of the connection covers it."""
    return f"connections/mail/{account}"


def channel(account: str, endpoint: str) -> str:
    return f"accounts/{account}/{endpoint}"


class Account(msgspec.Struct, frozen=True):
    """A login at a connection. A shared connection has one, whose id is the connection's."""

    id: str
    connection: str
    person: str  # Whose it is or, if shared, who last signed for it.
    details: dict[str, str | bool] = {}
    status: Literal["ready", "new", "expired"] = "ready"  # The last two wait for an OAuth sign-in.
    may_sign_in: bool = False  # Its person has signed for a sign-in, and not yet finished one.
    renew_at: int | None = None  # When its access token should be replaced.


class Directory:
    def __init__(self) -> None:
        self.by_name: dict[str, Connection] = {}
        self.accounts: dict[str, Account] = {}
        self.problems: dict[str, str] = {}  # Why an account's inbox is not being watched.
        self.on_change: list[Callable[[], None]] = []

    def get(self, name: str) -> Connection:
        if (connection := self.by_name.get(name)) is None:
            raise NotFound("no such connection")
        return connection

    def unchanged(self, signed: Version) -> Connection:
        connection = self.by_name.get(signed.name)
        if connection is None or connection.pinned() != signed:
            raise Outdated(
                f"The connection {signed.name} has changed since this was asked."
                " Revise the request to use it as it is now."
            )
        return connection

    def accounts_of(self, connection: Connection) -> list[Account]:
        return [one for one in self.accounts.values() if one.connection == connection.id]

    async def save(self, work: ModuleWork, account: Account) -> None:
        row = (account.id, to_json(account))
        await work.db.execute("REPLACE INTO connection_accounts VALUES (?, ?)", *row)
        work.db.on_commit(partial(self.accounts.__setitem__, account.id, account))
        work.db.on_commit(self.changed)

    async def erase(self, work: ModuleWork, account: str, keep: Collection[str] = ()) -> None:
        """Forgets an account, erases its own secrets, and closes its channels except `keep`."""
        egress, vault = work.use(Egress), work.use(Vault)
        await work.db.execute("DELETE FROM connection_accounts WHERE id = ?", account)
        await work.db.execute("DELETE FROM inbox_places WHERE account = ?", account)
        for name in list(egress.channels):
            if name.startswith(channel(account, "")) and name not in keep:
                await egress.close_channel(work, name)
        await vault.remove_own(work, account)
        if "." in account:  # A personal one.
            await work.use(Access).revoke_under(work, own_events(account))
        work.db.on_commit(partial(self.accounts.pop, account, None))
        work.db.on_commit(self.changed)

    def changed(self) -> None:
        for listener in self.on_change:
            listener()


def page_of(work: ModuleWork, connection: Connection) -> str:
    return f"{work.use(About).url}/connections/{connection.settings.name}"


def account_of(call: Call, connection: Connection) -> Account:
    """The account that this call acts through."""
    account = call.use(Directory).accounts.get(connection.account_id(call.chain.person))
    if account is None:
        raise Conflict(
            f"{connection.settings.name} works through each person's own account."
            f" Link yours first, at {page_of(call, connection)}"
        )
    return account


def as_linked(call: Call, connection: Connection, settings: S) -> S:
    """The connection's `settings`, completed with what was said of the caller's account."""
    return settings.for_account(account_of(call, connection).details)


def route_to(call: Call, connection: Connection) -> Route:
    """The route of an act."""
    return connection.route(call.use(Vault), account_of(call, connection).id, MAIN)


async def permit_for(call: Call, connection: Connection, endpoint: str = MAIN) -> Permit:
    """The permit of a read or a draft."""
    account = account_of(call, connection)
    permit = await call.use(Egress).for_channel(call, channel(account.id, endpoint))
    call.use(Directory).unchanged(connection.pinned())
    return permit
