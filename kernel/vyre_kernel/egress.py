"""Permits. An adapter reaches the outside only with one, and gets secrets only through one."""

from functools import partial
from typing import TYPE_CHECKING

from vyre_kernel.errors import NotFound, Refused
from vyre_kernel.kinds import ALWAYS_ASK, Kind
from vyre_kernel.scrub import Scrubber
from vyre_kernel.shapes import Route
from vyre_kernel.store import Store
from vyre_kernel.vault import PLACEHOLDER, Vault

if TYPE_CHECKING:
    from vyre_kernel.call import Call


class Permit:
    """Leave to reach one host and port, once, during one call."""

    def __init__(self, call: "Call", route: Route, vault: Vault) -> None:
        self._call, self._route, self._vault = call, route, vault
        self._used = False
        self.scrubber: Scrubber = call.scrubber
        self.repeatable = call.tool.kind is Kind.READ  # Whether sending twice would be harmless.

    def fill(self, setting: str) -> str:
        """Puts secrets into an authentication setting. Never pass it a caller's text."""

        def value(name: str) -> str:
            if name not in self._route.secrets:
                raise Refused(f"The secret {name} was not part of what was signed.")
            return self._vault.release(name, self._route.secrets[name], self._route.host)

        return PLACEHOLDER.sub(lambda found: value(found[1]), setting)

    def use(self, host: str, port: int) -> None:
        """Call it last before connecting. From here on, a failure leaves the outcome unknown."""
        if self._used or self._call.ended or (host, port) != (self._route.host, self._route.port):
            raise Refused(f"There is no permit to reach {host}:{port}.")
        if self._call.db.writing:
            raise RuntimeError("nothing may hold the writer across the network")
        self._used = self._call.reached_out = True


class Egress:
    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._channels: dict[str, Route] = {}

    async def load(self, store: Store) -> None:
        for channel, route in await store.read("SELECT id, route FROM channels"):
            self._channels[channel] = Route.model_validate_json(route)

    def for_act(self, call: "Call") -> Permit:
        """The one permit of a running hold, for the route in its signed content."""
        route, call.route = call.route, None
        if route is None or call.tool.kind not in ALWAYS_ASK:
            raise NotFound("no permit: not a running hold with a route")
        return Permit(call, route, self._vault)

    async def for_channel(self, call: "Call", channel: str) -> Permit:
        """A permit for a read or a draft, over a channel that a person signed."""
        if call.tool.kind not in (Kind.READ, Kind.DRAFT) or call.preparing:
            raise NotFound("no permit: only a read or a draft uses a channel")
        if call.db.writing:
            raise RuntimeError("nothing may hold the writer across the network")
        await call.db.commit()  # The decision is on record before anything leaves.
        if (route := self._channels.get(channel)) is None:
            raise NotFound(f"no permit: no channel {channel}")
        return Permit(call, route, self._vault)

    async def open_channel(self, call: "Call", channel: str) -> None:
        """Opens a channel to the route in the signed content of a running admin act."""
        if call.route is None or call.tool.kind is not Kind.ADMIN:
            raise NotFound("only a signed admin act opens a channel")
        # A channel follows its secrets as they are replaced, each of which is signed too.
        route = call.route.model_copy(update={"secrets": dict.fromkeys(call.route.secrets)})
        await call.db.execute(
            "REPLACE INTO channels VALUES (?, ?, ?)", channel, route.model_dump_json(), call.hold
        )
        call.emit("channel.opened", channel, route=route.model_dump())
        call.db.on_commit(partial(self._channels.__setitem__, channel, route))

    async def close_channel(self, call: "Call", channel: str) -> None:
        if await call.db.execute("DELETE FROM channels WHERE id = ? RETURNING 1", channel):
            call.emit("channel.closed", channel)
            call.db.on_commit(partial(self._channels.pop, channel, None))
