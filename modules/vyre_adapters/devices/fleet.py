"""The devices that are connected to a server, and the leases that they hold.

The module that admits devices and the module that runs chats meet here.
"""

import asyncio
import socket
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

from vyre_adapters.devices import messages
from vyre_adapters.devices.lease import Lease, Terms
from vyre_adapters.devices.line import Line
from vyre_adapters.sandbox import listen
from vyre_adapters.sessions.interface import Session, SessionSpec

_fleets: WeakValueDictionary[Path, "Fleet"] = WeakValueDictionary()


def fleet_of(home: Path) -> "Fleet":
    return _fleets.get(home) or _fleets.setdefault(home, Fleet(home))


@dataclass(frozen=True)
class Present:
    line: Line
    problem: str | None


class Fleet:
    """A `Runner` for specs that name a device."""

    def __init__(self, home: Path) -> None:
        self._home, self._sessions = home, home / "sessions"
        self.present: dict[str, Present] = {}
        self._leases: dict[str, Lease] = {}
        for file in self._sessions.glob("*/lease"):
            if (terms := Terms.load(file.parent)) and not terms.ended:
                self._hold(file.parent.name, terms)

    def _hold(self, session: str, terms: Terms) -> Lease:
        lost = partial(self._lose, terms.device)
        self._leases[session] = Lease(self._home, self._sessions / session, terms, lost)
        return self._leases[session]

    def _lose(self, device: str) -> None:
        """It gets no chat until it has shown that it is there."""
        if present := self.present.pop(device, None):
            present.line.cut()

    def lease(self, session: str) -> Lease | None:
        found = self._leases.get(session)
        return found if found and not found.ended else None

    def leases(self, device: str | None = None) -> list[Lease]:
        held = filter(None, map(self.lease, self._leases))
        return [lease for lease in held if device in (None, lease.terms.device)]

    def last_ran_on(self, session: str) -> str | None:
        terms = Terms.load(self._sessions / session)
        return terms.device if terms else None

    def listen(self, session: str) -> socket.socket:
        return listen(self._sessions / session / "door")

    async def open(self, spec: SessionSpec, cursor: str | None) -> Session:
        """A device that does not answer gives a session that has ended."""
        assert spec.device
        lease = self.lease(spec.id)
        if lease is None or lease.terms.device != spec.device.id:
            await self.release(spec.id)
            last = Terms.load(self._sessions / spec.id)
            terms = Terms(spec.device.id, last.fence + 1 if last else 1, spec.device.lease_seconds)
            lease = self._hold(spec.id, terms)
            await lease.begin()
            if present := self.present.get(terms.device):
                present.line.send(messages.Run(spec.id, terms.fence))
            else:
                lease.end()
        return await lease.attach(spec, cursor)

    async def running(self) -> list[str]:
        return list(filter(self.lease, self._leases))

    async def release(self, session: str) -> None:
        """After this, nothing that a device does reaches the session."""
        if lease := self._leases.get(session):
            lease.end()
            await lease.quiet()
            if self._leases.get(session) is lease:
                del self._leases[session]

    async def erase(self, session: str) -> None:
        """A device that is away is told when it comes back."""
        await self.release(session)
        device = await asyncio.to_thread(self.last_ran_on, session)
        if present := self.present.get(device or ""):
            present.line.send(messages.Erase(session))
