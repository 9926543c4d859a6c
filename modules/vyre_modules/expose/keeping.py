"""Keeps one name's certificate: served from the disk, and renewed when a third of it is left."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from vyre_adapters.certificates import Account, Certificate, Drawer
from vyre_kernel.contract import JsonObject, VyreError, iso_time

# Let's Encrypt allows five failed checks of a name in an hour.
_WAITS = (60, 600, 1800, 3600)
_LONGEST_SLEEP = 3600  # Timers stand still while a machine sleeps; certificates do not.


class Keeper:
    def __init__(self, name: str, drawer: Drawer, changed: Callable[[], None]) -> None:
        self.name, self.drawer, self._changed = name, drawer, changed
        self.certificate: Certificate | None = None
        self.account: Account | None = None
        self.error: str | None = None
        self._hurry = asyncio.Event()

    @property
    def valid(self) -> bool:
        return self.certificate is not None and time.time() < self.certificate.expires

    def view(self) -> JsonObject:
        return {
            "expires": self.certificate and iso_time(int(self.certificate.expires * 1000)),
            "caa": self.account and self.account.caa_record(self.name),
        }

    def hurry(self) -> None:
        self.error = None
        self._hurry.set()

    async def run(
        self,
        certify: Callable[[], Awaitable[None]],
        serve: Callable[[Certificate], Awaitable[None]],
    ) -> None:
        failures = 0
        await self._load(serve)
        while True:
            self._hurry.clear()
            if self._left() <= 0:
                self.error = await self._renew(certify, serve)
                failures = failures + 1 if self.error else 0
            self._changed()
            wait = _WAITS[min(failures, len(_WAITS)) - 1] if failures else self._left()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._hurry.wait(), min(wait, _LONGEST_SLEEP))

    def _left(self) -> float:
        return self.certificate.renews - time.time() if self.certificate else 0

    async def _renew(
        self,
        certify: Callable[[], Awaitable[None]],
        serve: Callable[[Certificate], Awaitable[None]],
    ) -> str | None:
        """Says why, if it fails."""
        try:
            await certify()
        except VyreError as error:
            self.account = await asyncio.to_thread(self.drawer.account)
            return str(error).removeprefix("Nothing was sent: ")
        await self._load(serve)
        if self._left() <= 0:
            return "The new certificate is damaged, or due for renewal already. Check the clock."
        return None

    async def _load(self, serve: Callable[[Certificate], Awaitable[None]]) -> None:
        self.account = await asyncio.to_thread(self.drawer.account)
        if found := await asyncio.to_thread(self.drawer.certificate, self.name):
            await serve(found)
            self.certificate = found
