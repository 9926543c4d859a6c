"""One team's kernel, put together from its parts on one home."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import NamedTuple

from starlette.types import Receive, Scope, Send

from vyre_kernel import faults
from vyre_kernel.access import Access
from vyre_kernel.approvals import Approvals
from vyre_kernel.asking import Asking
from vyre_kernel.authorize import Effect, authorize
from vyre_kernel.blobs import Blobs
from vyre_kernel.call import TheDoor
from vyre_kernel.chain import NOBODY, Chain
from vyre_kernel.egress import Egress
from vyre_kernel.entrance import Entrance
from vyre_kernel.errors import CannotStart, NotFound
from vyre_kernel.flows.engine import Flows
from vyre_kernel.front import Front
from vyre_kernel.gateway import Gateway
from vyre_kernel.holds import Holds
from vyre_kernel.home import Home, Keyring
from vyre_kernel.identity import Identity
from vyre_kernel.jobs import Jobs
from vyre_kernel.loader import Loader
from vyre_kernel.log import Log
from vyre_kernel.migrations import KERNEL, Migrations
from vyre_kernel.module import Announced, Module
from vyre_kernel.passkeys import Passkeys
from vyre_kernel.rules import Rules
from vyre_kernel.scrub import Scrubber
from vyre_kernel.snapshots import Snapshots
from vyre_kernel.store import Store
from vyre_kernel.tool_lists import ToolLists
from vyre_kernel.tools import Tool, Toolbox
from vyre_kernel.transaction import Transaction, Work
from vyre_kernel.values import Clock, new_id, wall_clock
from vyre_kernel.vault import Vault
from vyre_kernel.vitals import Vitals
from vyre_kernel.worker import Worker


class About(NamedTuple):
    space: str
    front: Front
    home: Home

    @property
    def url(self) -> str:
        """The address in links. It can change while the daemon runs."""
        return self.front.url


class Space:
    # The daemon sets these two.
    door: TheDoor
    serve_mcp: Callable[[Chain, Scope, Receive, Send], Awaitable[None]]

    def __init__(self, home: Home, keyring: Keyring, store: Store, url: str, clock: Clock) -> None:
        self.front = Front(url)
        self.about = About(keyring.space, self.front, home)
        self.keyring, self.store, self.clock = keyring, store, clock
        self.scrubber = Scrubber()
        self.log = Log(home, keyring, store)
        self.access = Access(store)
        self.policy = self.access.policy
        self.rules = Rules(self.policy)
        self.identity = Identity(self.access)
        self.passkeys = Passkeys(self.front, keyring.seal, lambda: self.log.epoch)
        self.entrance = Entrance(self.identity)
        self.vault = Vault(keyring.seal, self.scrubber)
        self.blobs = Blobs(home.data / "blobs", keyring.seal)
        self.migrations = Migrations(home, store)
        self.snapshots = Snapshots(home, store, self.log, self.blobs)
        self.egress = Egress(self.vault)
        self.tools = Toolbox()
        self.tool_lists = ToolLists(self.access, self.tools)
        self.holds = Holds(self.front, self.identity, self.blobs)
        self.asking = Asking(self)
        self.approvals = Approvals(self)
        self.worker = Worker(self)
        self.jobs = Jobs(self)
        self.vitals = Vitals(self)
        self.events: dict[str, Announced] = {}
        self.flows = Flows(self)
        self.ready = asyncio.Event()  # Set once every module is up.
        self.background = Gateway(self, "kernel")
        self.loader = Loader(self)
        self.gateways: dict[str, Gateway] = {}
        self.modules: dict[str, Module] = {}
        self.services: dict[str, dict[type, object]] = {}

    def transaction(self, writable: bool) -> Transaction:
        return Transaction(self.store, self.log.anchor, writable)

    def work(self, chain: Chain = NOBODY, decision: str = "", *, writable: bool = True) -> Work:
        """For `async with`: commits at the end, or rolls back on an error."""
        return Work(self.transaction(writable), self.scrubber, chain, decision, self.clock())

    def tools_for(self, chain: Chain) -> list[Tool]:
        """The tools that exist for this chain."""
        return [tool for _, tool in sorted(self.tools.by_name.items()) if self._offers(chain, tool)]

    def _offers(self, chain: Chain, tool: Tool) -> bool:
        needs = (tool.listing, *tool.fixed_needs)
        verdict = authorize(self.policy, chain, tool.kind, needs, self.clock())
        return (verdict.effect is not Effect.DENY or verdict.exhausted) and self.shows(chain, tool)

    def shows(self, chain: Chain, tool: Tool) -> bool:
        """Whether the tool is one for this kind of chain, which could use it on something."""
        if (tool.for_people and chain.delegated) or (tool.internal and not chain.by_module):
            return False
        return (
            bool(tool.fixed_needs)
            or chain.by_module
            or all(self.policy.reaches(link, tool.kind, tool.reach) for link in chain.links)
        )

    def through(self, name: str, chain: Chain, tool: str) -> Chain:
        """The chain of a module's call to `tool`, which must be its own or in its manifest."""
        module, found = self.modules.get(name), self.tools.by_name.get(tool)
        if not module or not (tool in module.calls or (found and found.module == name)):
            raise NotFound(f"module:{name} does not declare that it calls {tool}")
        if chain.last("person") is None:
            raise NotFound("no person answers for this call")
        return chain.then(module.link)

    @asynccontextmanager
    async def running(self, modules: Sequence[Module]) -> AsyncIterator[None]:
        """Starts the modules, then the acts that wait. The door must be in place."""
        await self.migrations.run({module.name: module.migrations for module in modules})
        async with AsyncExitStack() as stack:
            for module in modules:
                self.loader.equip(module)
                self.loader.admit(module)
            for module in modules:
                await self.loader.bring_to_life(module, stack)
            await self.door.open()
            for gateway in (*self.gateways.values(), self.background):
                stack.push_async_callback(gateway.stop)
            stack.push_async_callback(self.worker.stop)
            stack.callback(self.wind_down)
            await self.flows.start()
            await self.worker.start()
            self.background.start(self.jobs.run())
            self.background.start(self.migrations.expire_copies())
            self.ready.set()
            yield

    def wind_down(self) -> None:
        """Ends waits and streams, and begins no further act."""
        self.worker.stopping = True
        self.holds.changes.close()
        self.access.narrowed.close()

    async def begin_epoch(self, why: str) -> None:
        """Starts a new epoch, in which nothing that the lost history may have ended is live."""
        epoch, head = new_id(""), self.log.head()
        lost = head and {"origin": head.origin, "size": head.size, "root": head.root.hex()}
        async with self.work() as work:
            work.emit("log.epoch", "log", epoch=epoch, why=why, lost_head=lost)
            await work.db.execute("UPDATE space SET epoch = ?", epoch)
            work.db.on_commit(lambda: setattr(self.log, "epoch", epoch))
            error = {"code": "unavailable", "message": "It may have run before the rollback."}
            for hold in await self.holds.in_states(work, "held", "approved", "running"):
                await self.holds.move(work, hold, "doubted", error=error)
            await self.entrance.end_sign_ins(work)
            await self.access.set_paused(work, True, recovered=True)


@asynccontextmanager
async def open_space(
    home: Home,
    url: str,
    modules: Sequence[Module] = (),
    *,
    clock: Clock = wall_clock,
    recover: bool = False,
) -> AsyncIterator[Space]:
    """Opens a home that the caller has locked, and upgrades it for the kernel and these modules.

    With `recover`, goes on from a rolled-back one.
    """
    async with AsyncExitStack() as stack:
        keyring = Keyring(home)
        with refusing_faults(home):
            store = await Store.open(home.database)
            stack.push_async_callback(store.close)
            space = Space(home, keyring, store, url, clock)
            await space.snapshots.clear()
            await space.migrations.run({**KERNEL, **{one.name: one.migrations for one in modules}})
            fault = await space.log.load()
            if fault and not recover:
                raise CannotStart(f"{fault} {PUT_BACK_OR_RECOVER}")
            if recover and not fault:
                raise CannotStart("There is nothing to recover: the log is whole. Run `vyre up`.")
            for part in (space.access, space.identity, space.vault, space.blobs, space.egress):
                await part.load(store)
        space.log.follow()
        if fault:
            await space.begin_epoch(fault)
        stack.push_async_callback(space.log.close)
        yield space


@contextmanager
def refusing_faults(home: Home) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        why = faults.of_database(error) or f"{str(error).capitalize()}. {faults.RESTORE}"
        raise CannotStart(f"{home.database} cannot be opened. {why}") from error


PUT_BACK_OR_RECOVER = "Put the newest data/ back, or run `vyre recover` to go on from this one."
