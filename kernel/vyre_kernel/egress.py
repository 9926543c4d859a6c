"""Permits. An adapter reaches the outside only with one, and gets secrets only through one."""

import ipaddress
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from vyre_kernel.errors import NotFound, Refused
from vyre_kernel.kinds import ALWAYS_ASK, Kind
from vyre_kernel.scrub import Scrubber
from vyre_kernel.shapes import ANY_HOST, Route
from vyre_kernel.store import Store
from vyre_kernel.transaction import Work
from vyre_kernel.vault import PLACEHOLDER, Vault

if TYPE_CHECKING:
    from vyre_kernel.call import Call

_NAT64 = ipaddress.IPv6Network("64:ff9b::/96")


class Permit:
    """Leave to reach one host and port, once, during one call."""

    def __init__(self, call: "Call", route: Route, vault: Vault, signed_host: bool = True) -> None:
        self._call, self._route, self._vault = call, route, vault
        self._used = False
        self.private = route.private or (signed_host and is_evident(route.host))
        # Whether the host may turn out to be at an address. Connect to no other.
        self.admits: Callable[[str], bool] = is_address if self.private else is_public
        self.scrubber: Scrubber = call.scrubber
        self.repeatable = call.tool.kind is Kind.READ  # Whether sending twice would be harmless.

    def fill(self, setting: str) -> str:
        """Puts secrets into an authentication setting. Never pass it a caller's text."""

        def value(name: str) -> str:
            for stored, version in self._route.secrets.items():
                if stored.rpartition("/")[2] == name:  # It may be an account's own.
                    return self._vault.release(stored, version, self._route.host, self._call.now)
            raise Refused(f"The secret {name} was not part of what was signed.")

        return PLACEHOLDER.sub(lambda found: value(found[1]), setting)

    def use(self, host: str, port: int) -> None:
        """Call it last before connecting. From here on, a failure leaves the outcome unknown."""
        if self._used or self._call.ended or (host, port) != (self._route.host, self._route.port):
            raise Refused(f"There is no permit to reach {host}:{port}.")
        if self._call.db.writing:
            raise RuntimeError("nothing may hold the writer across the network")
        self._used = self._call.reached_out = True
        self._call.step_aside()


class Egress:
    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self.channels: dict[str, Route] = {}

    async def load(self, store: Store) -> None:
        for channel, route in await store.read("SELECT id, route FROM channels"):
            self.channels[channel] = Route.model_validate_json(route)

    def for_act(self, call: "Call") -> Permit:
        """The one permit of a running hold, for the route in its signed content."""
        route, call.route = call.route, None
        if route is None or call.tool.kind not in ALWAYS_ASK:
            raise NotFound("no permit: not a running hold with a route")
        return Permit(call, route, self._vault)

    async def for_channel(
        self, call: "Call", channel: str, to: tuple[str, int] | None = None
    ) -> Permit:
        """A permit for a read or a draft, over a channel that a person signed.

        `to` gives the host and port, for a channel that is open to any public host.
        """
        if call.tool.kind not in (Kind.READ, Kind.DRAFT) or call.preparing:
            raise NotFound("no permit: only a read or a draft uses a channel")
        if call.db.writing:
            raise RuntimeError("nothing may hold the writer across the network")
        await call.db.commit()  # The decision is on record before anything leaves.
        if (route := self.channels.get(channel)) is None:
            raise NotFound(f"no permit: no channel {channel}")
        if route.host == ANY_HOST and to:
            route = Route(host=to[0], port=to[1], private=route.private)
            return Permit(call, route, self._vault, signed_host=False)
        return Permit(call, route, self._vault)

    async def open_channels(self, call: "Call", channels: dict[str, Route]) -> None:
        """The worker calls this with what the content of a running act names."""
        if channels and (call.hold is None or call.tool.kind is not Kind.ADMIN):
            raise NotFound("only a signed admin act opens a channel")
        for channel, signed in channels.items():
            # A channel follows its secrets as they are replaced.
            route = signed.model_copy(update={"secrets": dict.fromkeys(signed.secrets)})
            row = (channel, route.model_dump_json(), call.hold)
            await call.db.execute("REPLACE INTO channels VALUES (?, ?, ?)", *row)
            call.emit("channel.opened", channel, route=route.model_dump())
            call.db.on_commit(partial(self.channels.__setitem__, channel, route))

    async def close_channel(self, work: Work, channel: str) -> None:
        if await work.db.execute("DELETE FROM channels WHERE id = ? RETURNING 1", channel):
            work.emit("channel.closed", channel)
            work.db.anchored = True
            work.db.on_commit(partial(self.channels.pop, channel, None))


def is_public(address: str) -> bool:
    found = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(found, ipaddress.IPv6Address):  # These forms lead to an IPv4 address.
        translated = ipaddress.IPv4Address(found.packed[12:]) if found in _NAT64 else None
        found = found.ipv4_mapped or found.sixtofour or translated or found
    return found.is_global and not found.is_multicast


def is_evident(host: str) -> bool:
    """Whoever signs an address, or localhost, can see where it leads. A name may lead anywhere."""
    return host == "localhost" or is_address(host)


def is_address(host: str) -> bool:
    try:
        return bool(ipaddress.ip_address(host).version)
    except ValueError:
        return False
