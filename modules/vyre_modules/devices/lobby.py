"""Where devices' connections arrive. It is set up for the first of them."""

import asyncio
from collections.abc import AsyncIterator
from functools import cached_property
from typing import TYPE_CHECKING

from vyre_kernel.contract import About, Front, Gateway, ModuleWork, TlsService
from vyre_modules.devices.manifest import SERVICE, module

if TYPE_CHECKING:
    from vyre_adapters.devices.certificates import ServerKey
    from vyre_adapters.devices.fleet import Fleet
    from vyre_modules.devices.reception import Reception


class Lobby:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._home = gateway, gateway.use(About).home

    @cached_property
    def key(self) -> "ServerKey":
        from vyre_adapters.devices.certificates import ServerKey

        return ServerKey(self._home.keys)

    @cached_property
    def fleet(self) -> "Fleet":
        from vyre_adapters.devices.fleet import fleet_of

        return fleet_of(self._home.root)

    @cached_property
    def _reception(self) -> "Reception":
        from vyre_modules.devices.reception import Reception

        reception = Reception(self._gateway, self.key, self.fleet)
        self._gateway.start(reception.guard())
        return reception

    def protocol(self) -> asyncio.Protocol:
        return asyncio.StreamReaderProtocol(asyncio.StreamReader(), self._reception.arrive)

    def end_leases(self, device: str | None = None) -> None:
        for lease in self.fleet.leases(device):
            lease.end()


@module.lifespan
async def _lobby(work: ModuleWork) -> AsyncIterator[Lobby]:
    lobby = Lobby(work.use(Gateway))
    work.use(Front).services[SERVICE] = TlsService(lambda: lobby.key.context, lobby.protocol)
    yield lobby
