"""The live link to each account's MCP server, and what that server last said of its tools."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from vyre_adapters.http import REPLY_SECONDS, HttpClient
from vyre_adapters.mcp_client import Failed, McpClient, Wire
from vyre_adapters.mcp_http import HttpWire
from vyre_kernel.contract import About, Call, Chain, Gateway, JsonObject, VyreError, limits
from vyre_modules.connections.directory import Account, Connection, Directory, account_of
from vyre_modules.connections.mcp_sandbox import sandbox_of
from vyre_modules.connections.mcp_settings import Definition, McpSettings
from vyre_modules.connections.settings import MAIN

if TYPE_CHECKING:
    from vyre_adapters.network import Socket

FRESH = limits.SECOND  # How long a read trusts the last look at the server's tools.


class Offered(NamedTuple):
    definition: Definition | str  # Or why it cannot be used.
    hints: JsonObject


@asynccontextmanager
async def in_time(name: str) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(REPLY_SECONDS):
            yield
    except TimeoutError:
        raise Failed(f"{name} did not answer within {REPLY_SECONDS} s.") from None


class Link:
    def __init__(self, call: Call, connection: Connection, account: Account) -> None:
        assert isinstance(connection.settings, McpSettings)
        self.version, self.details = connection.version, account.details
        self.offered: dict[str, Offered] = {}
        self.has_listed = False
        self.looked: int | None = None  # When its tools were last compared with the pins.
        # From `connections.tunnel`, since a tool's result cannot hold a socket.
        self.dialled: list[Socket] = []
        self._name, self._gateway = connection.settings.name, call.use(Gateway)
        self._chain = call.chain  # The latest caller, for whom the server reaches its hosts.
        self._looking: asyncio.Task[VyreError | None] | None = None
        self._only_looking = False
        self._dialling = asyncio.Lock()
        self.client = McpClient(self._wire(call, connection.settings, account))

    def _wire(self, call: Call, settings: McpSettings, account: Account) -> Wire:
        if settings.command is None:
            login = settings.for_account(account.details).login()
            return HttpWire(call.use(HttpClient), settings.address(), login)
        from vyre_adapters.mcp_stdio import StdioWire

        box = partial(sandbox_of, settings, call.use(About).home.root, account.id)
        place = settings.endpoints()[MAIN]
        argv = [settings.command, *settings.args]
        return StdioWire(box, argv, (place.host, place.port), self._dial)

    async def ready(self, call: Call, *, afresh: bool, only_look: bool = False) -> None:
        """Waits for a look at the server if one is due. Callers at the same time share it.

        With `only_look`, nothing is pinned and nobody is asked about a change.
        """
        self._chain = call.chain
        recent = self.looked is not None and 0 <= call.now - self.looked < FRESH
        if recent and not afresh and not self.client.wire.stale:
            return
        call.step_aside()  # The look is a call of this chain too, and needs a turn.
        while self._looking and not self._looking.done() and self._only_looking and not only_look:
            await asyncio.wait([self._looking])
        if self._looking is None or self._looking.done():
            self.looked, self._only_looking = None, only_look
            self._looking = asyncio.create_task(self._look(call.chain, only_look))
        if failure := await asyncio.shield(self._looking):
            raise failure

    async def close(self, *, at_once: bool = False) -> None:
        if self._looking and at_once:
            self._looking.cancel()
        await self.client.wire.close()
        if self._looking:  # It may be about to start the server again.
            await asyncio.wait([self._looking])
            await self.client.wire.close()

    async def _look(self, chain: Chain, only_look: bool) -> VyreError | None:
        asked = {"name": self._name, "only_look": only_look}
        try:
            await self._gateway.call(chain, "connections.inspect", asked)
        except VyreError as failure:
            return failure
        return None

    async def _dial(self, target: str) -> "Socket":
        async with self._dialling:
            asked = {"name": self._name, "target": target}
            await self._gateway.call(self._chain, "connections.tunnel", asked)
            return self.dialled.pop()


class Links:
    def __init__(self) -> None:
        self._by_account: dict[str, Link] = {}
        self._closing: set[asyncio.Task[None]] = set()
        # What a server now says in place of what is pinned, by connection and operation.
        self.changes: dict[tuple[str, str], Definition] = {}

    def of(self, call: Call, connection: Connection) -> Link:
        account = account_of(call, connection)
        if account.id not in self._by_account:
            current = call.use(Directory).unchanged(connection.pinned())
            self._by_account[account.id] = Link(call, current, account)
        return self._by_account[account.id]

    def has(self, account: str) -> bool:
        return account in self._by_account

    def follow(self, directory: Directory) -> None:
        """Ends each link whose connection or account has changed or gone."""
        versions = {one.id: one.version for one in directory.by_name.values()}
        for name, link in list(self._by_account.items()):
            account = directory.accounts.get(name)
            terms = account and (versions.get(account.connection), account.details)
            if terms != (link.version, link.details):
                self._closing.add(task := asyncio.create_task(self._by_account.pop(name).close()))
                task.add_done_callback(self._closing.discard)

    async def close(self) -> None:
        ending = [link.close(at_once=True) for link in self._by_account.values()]
        await asyncio.gather(*self._closing, *ending)
