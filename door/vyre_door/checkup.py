"""Finds what would keep the daemon from starting on a home, without upgrading or serving it."""

from vyre_door import registry
from vyre_kernel.errors import CannotStart
from vyre_kernel.home import Home, Keyring
from vyre_kernel.log import Log
from vyre_kernel.migrations import KERNEL, Migrations
from vyre_kernel.space import PUT_BACK_OR_RECOVER, refusing_faults
from vyre_kernel.store import Store


async def check(home: Home) -> None:
    if not home.database.exists():
        raise CannotStart(f"{home.database} is missing. Put data/ back, or see `vyre restore`.")
    keyring = Keyring(home)
    formats = {module.name: module.migrations for module in registry.installed_modules()}
    with refusing_faults(home):
        store = await Store.open(home.database)
        try:
            await Migrations(home, store).versions({**KERNEL, **formats})
            fault = await Log(home, keyring, store).load()
        finally:
            await store.close()
    if fault:
        raise CannotStart(f"{fault} {PUT_BACK_OR_RECOVER}")
