"""Brings modules into a Space, and takes out one that came alone."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING

from vyre_kernel import roles
from vyre_kernel.errors import CannotStart, Conflict
from vyre_kernel.gateway import Gateway
from vyre_kernel.module import Module
from vyre_kernel.subscriptions import Subscription

if TYPE_CHECKING:
    from vyre_kernel.space import Space


class Loader:
    def __init__(self, space: "Space") -> None:
        self._space = space

    def names(self) -> set[str]:
        """The first word of every module's name, and of its tools, resources and events."""
        space = self._space
        tools = space.tools.by_name.values()
        dotted = (*space.tools.by_name, *space.events, *space.log.wording)
        paths = (*(tool.reach for tool in tools), *(tool.listing.resource for tool in tools))
        words = {name.partition(".")[0] for name in dotted}
        return {"kernel", *space.gateways, *words, *(path.partition("/")[0] for path in paths)}

    @asynccontextmanager
    async def running(self, module: Module) -> AsyncIterator[None]:
        """Nobody sees the module until all of it has started, and it leaves nothing but data."""
        space = self._space
        async with AsyncExitStack() as stack:
            gateway = self.equip(module)
            stack.callback(space.gateways.pop, module.name)
            stack.callback(space.services.pop, module.name)
            stack.push_async_callback(gateway.stop)
            stack.callback(self._dismiss, module)  # A lifespan may have added tools, and failed.
            await self.migrate(module)
            await self.bring_to_life(module, stack)
            stack.push_async_callback(gateway.stop)
            self.admit(module)
            try:
                yield
            finally:
                self._dismiss(module)

    async def migrate(self, module: Module) -> None:
        try:
            await self._space.migrations.run({module.name: module.migrations}, module.name)
        except CannotStart as error:
            raise Conflict(str(error)) from None

    def equip(self, module: Module) -> Gateway:
        space = self._space
        if module.name in space.gateways or module.name == "kernel":
            raise Conflict(f"Two modules are named {module.name}.")
        space.gateways[module.name] = gateway = Gateway(space, module.name)
        offered = (
            *(self, gateway, space.about, space.access, space.approvals, space.asking, space.blobs),
            *(space.egress, space.entrance, space.flows, space.front, space.holds, space.identity),
            *(space.jobs, space.keyring.seal, space.log, space.passkeys, space.rules),
            *(space.snapshots, space.tool_lists, space.tools, space.vault, space.vitals),
        )
        space.services[module.name] = {type(s): s for s in offered if type(s) in module.services}
        return gateway

    async def bring_to_life(self, module: Module, stack: AsyncExitStack) -> None:
        for life in module.lives:
            starting = self._space.gateways[module.name].work(writable=False)
            state = await stack.enter_async_context(life(starting))
            self._space.services[module.name][type(state)] = state

    def admit(self, module: Module) -> None:
        space = self._space
        space.tools.add(module.tools)  # First, as only this can fail.
        space.modules[module.name] = module
        space.policy.admit(module.link, roles.MODULE)
        space.events |= module.events
        space.log.wording |= module.wording
        for grant in module.grants:
            space.policy.add(grant)
        for handler, types in module.subscriptions:
            subscription = Subscription(space, module.name, handler, types)
            space.gateways[module.name].start(subscription.run())
        space.jobs.wake()

    def _dismiss(self, module: Module) -> None:
        space, name = self._space, module.name
        space.tools.add((), [tool for tool in space.tools.by_name.values() if tool.module == name])
        if space.modules.pop(name, None) is None:
            return
        space.policy.dismiss(module.link)
        for event in module.events:
            del space.events[event]
        for event in module.wording:
            del space.log.wording[event]
        for grant in module.grants:
            space.policy.remove(grant.id)
        for followers in space.store.subscribers.values():
            for follower in [one for one in followers if one.startswith(f"{name}.")]:
                del followers[follower]
        space.access.narrowed.publish(True)
