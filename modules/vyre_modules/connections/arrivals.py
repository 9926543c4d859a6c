"""Watches the inboxes that ask for it, and logs `mail.arrived` once for each new mail."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from typing import TYPE_CHECKING

from vyre_kernel.contract import (
    Call,
    Chain,
    Conflict,
    Gateway,
    JsonObject,
    Kind,
    ModuleWork,
    Need,
    VyreError,
)
from vyre_modules.connections import reading, received
from vyre_modules.connections.directory import (
    Account,
    Connection,
    Directory,
    account_of,
    own_events,
)
from vyre_modules.connections.mail_settings import SmtpSettings
from vyre_modules.connections.manifest import module
from vyre_modules.connections.settings import Named

if TYPE_CHECKING:
    from vyre_adapters.imap import Mailbox

module.announce(
    "mail.arrived",
    "connections/mail",
    "A mail reached a watched inbox: connection, id, folder, from, to and subject.",
)

_AT_ONCE = 100
_FIRST_PAUSE, _LONGEST_PAUSE = 1, 900  # Seconds, after a failure.


async def _its_mail(call: Call, args: Named) -> Sequence[Need]:
    return [Need(Kind.READ, f"{call.use(Directory).get(args.name).resource}/read")]


@module.tool(kind=Kind.READ, resource="connections/mail", needs=_its_mail, internal=True)
async def await_mail(call: Call, args: Named) -> JsonObject:
    """Wait for mail that has not been told of. Gives it, and the inbox's place after it."""
    from vyre_adapters.imap import IDLE_SECONDS

    connection = call.use(Directory).get(args.name)
    last = "SELECT validity, next FROM inbox_places WHERE account = ?"
    known = await call.db.row(last, account_of(call, connection).id)

    def work(mailbox: "Mailbox") -> JsonObject:
        place = mailbox.open("INBOX")
        if known is None or known["validity"] != place.validity:
            return {"place": list(place), "messages": []}
        first = known["next"]
        while not (new := _from(mailbox, first)[:_AT_ONCE]):
            if not mailbox.await_mail():
                return {"place": [place.validity, first], "messages": []}
        told = [received.overview(one, place.validity) for one in mailbox.fetch(new)]
        return {"place": [place.validity, new[-1] + 1], "messages": told}

    return await reading.in_mailbox(call, connection, work, waiting=IDLE_SECONDS)


def _from(mailbox: "Mailbox", first: int) -> list[int]:
    """A range that ends in * always holds the newest message, however old."""
    return [uid for uid in mailbox.search([("UID", f"{first}:*")]) if uid >= first]


class Watchers:
    def __init__(self, gateway: Gateway, directory: Directory) -> None:
        self._gateway, self._directory = gateway, directory
        self._running: dict[str, tuple[Connection, Account, asyncio.Task[None]]] = {}

    def follow(self) -> None:
        """Starts and stops watchers, to match the directory."""
        directory = self._directory
        wanted = {
            account.id: (connection, account)
            for connection in directory.by_name.values()
            for account in directory.accounts_of(connection)
            if _watched(connection, account)
        }
        for key, (connection, account, task) in list(self._running.items()):
            if key not in wanted or wanted[key][0] != connection or wanted[key][1] is not account:
                task.cancel()
                del self._running[key]
                directory.problems.pop(key, None)
        for key in wanted.keys() - self._running.keys():
            self._running[key] = (*wanted[key], self._gateway.start(self._watch(*wanted[key])))

    async def _watch(self, connection: Connection, account: Account) -> None:
        pause = _FIRST_PAUSE
        while True:
            try:
                await self._tell_of_next(connection, account)
                pause = _FIRST_PAUSE
            except VyreError as failure:
                self._directory.problems[account.id] = f"New mail is not noticed. {failure}"
                await asyncio.sleep(pause)
                self._directory.problems.pop(account.id, None)
                pause = min(pause * 2, _LONGEST_PAUSE)

    async def _tell_of_next(self, connection: Connection, account: Account) -> None:
        chain, name = Chain((account.person,)), connection.settings.name
        reply = await self._gateway.call(chain, "connections.await_mail", {"name": name})
        if reply.result is None:
            raise Conflict("A rule makes each read of this inbox wait for approval.")
        # Whoever may read a shared inbox may see its events. A person's own are theirs.
        resource = own_events(account.id) if connection.personal else f"{connection.resource}/read"
        async with self._gateway.work(chain) as work:
            work.decision = reply.decision
            place = (account.id, *reply.result["place"])
            await work.db.execute("REPLACE INTO inbox_places VALUES (?, ?, ?)", *place)
            for mail in reply.result["messages"]:
                told = {field: mail[field][:1000] for field in ("id", "from", "to", "subject")}
                work.emit("mail.arrived", resource, connection=name, folder="INBOX", **told)


def _watched(connection: Connection, account: Account) -> bool:
    settings = connection.settings.for_account(account.details)
    return isinstance(settings, SmtpSettings) and bool(settings.imap and settings.imap.watch)


@module.lifespan
async def watch_inboxes(work: ModuleWork) -> AsyncIterator[Watchers]:
    watchers = Watchers(work.use(Gateway), work.use(Directory))
    work.use(Directory).on_change.append(watchers.follow)
    watchers.follow()
    yield watchers
