"""Ends the TLS of connections that come from outside, by relay or on a port of this machine."""

import asyncio
import os
import socket
import ssl
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple
from urllib.parse import urlsplit

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from vyre_adapters import open_files
from vyre_kernel.contract import Front, Seal, TlsService, Unavailable, VyreError
from vyre_relay import limits, openings, wire
from vyre_relay.openings import Http, Opening, Tls
from vyre_relay.tunnel import Tunnel

_BY_RELAY = "relay"  # In place of an address. The relay has limits for each visitor's.
_LAST_REPLY_SECONDS = 2


class Served(NamedTuple):
    url: str
    context: ssl.SSLContext
    site: bool


class _Visitor(NamedTuple):
    address: str
    name: str


def _relay_key(seal: Seal, relay: str) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(seal.mac("relay", relay.encode()))


def server_id(seal: Seal, relay: str) -> str:
    """How the relay with this host name knows this server."""
    return wire.server_id(_relay_key(seal, relay).public_key().public_bytes_raw())


def own_domain(seal: Seal, relay: str) -> str:
    return f"{server_id(seal, relay)}.{wire.OWN_DOMAIN}"


class PublicPorts:
    def __init__(self, front: Front, seal: Seal) -> None:
        self._front, self._seal = front, seal
        self.served: dict[str, Served] = {}  # By name.
        self.challenges: dict[str, str] = {}  # By token.
        self._most = open_files.outside_connections()
        self._reception = openings.Reception(self._most)
        self._open: dict[socket.socket, _Visitor] = {}

    async def close(self) -> None:
        await self._reception.close()

    async def listen(self, port: int, listening: Callable[[], None]) -> None:
        try:
            listener = openings.listen(port)
        except OSError as error:
            raise Unavailable(
                f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}."
                " Choose another, and have your router forward to that."
            ) from None
        with listener:
            listening()
            await self._reception.accept(listener, self._receive)

    def tunnel(
        self,
        name: str | None,
        relay: str,
        dial: Callable[[], Awaitable[socket.socket]],
        report: Callable[[str | None], None],
    ) -> Tunnel:
        """`dial` takes a permit. With no name, the tunnel is for modules' own TLS alone."""

        async def permitted() -> socket.socket:
            try:
                return await dial()
            except VyreError as error:
                raise wire.Refusal(str(error).removeprefix("Nothing was sent: ")) from None

        receive = partial(self._reception.take, address=_BY_RELAY, receive=self._receive)
        name = name or own_domain(self._seal, relay)
        return Tunnel(name, _relay_key(self._seal, relay), permitted, receive, report)

    def withdraw(self, name: str) -> None:
        """Its connections end too, once the reply that tells of this has had time to leave."""
        self.served.pop(name, None)
        for connection, visitor in self._open.items():
            if visitor.name == name:
                asyncio.get_running_loop().call_later(_LAST_REPLY_SECONDS, _cut, connection)

    async def _receive(self, connection: socket.socket, address: str, opening: Opening) -> None:
        if isinstance(opening, Http):
            await self._answer(connection, opening)
        elif isinstance(opening, Tls) and (service := self._service(opening.name)):
            # A transport that ends leaves its socket without a descriptor.
            self._open = {one: who for one, who in self._open.items() if one.fileno() >= 0}
            same = sum(visitor.address == address for visitor in self._open.values())
            each = self._most if address == _BY_RELAY else self._most // 2
            if len(self._open) >= self._most or same >= each:
                return
            context, protocol = service.context(), service.protocol()
            connection = openings.detached(connection)
            self._open[connection] = _Visitor(address, opening.name)
            await asyncio.get_running_loop().connect_accepted_socket(
                lambda: protocol,
                connection,
                ssl=context,
                ssl_handshake_timeout=limits.OPENING_SECONDS,
            )

    def _service(self, name: str) -> TlsService | None:
        if name.endswith(f".{wire.OWN_DOMAIN}"):
            return self._front.services.get(name.partition(".")[0])
        if served := self.served.get(name):
            protocol = partial(self._front.http, served.url, site=served.site)
            return TlsService(lambda: served.context, protocol)
        return None

    async def _answer(self, connection: socket.socket, request: Http) -> None:
        """Without TLS, nothing reaches the app."""
        if proof := self.challenges.get(request.token or ""):
            await openings.answer(connection, request, "200 OK", proof)
        elif not request.token and (served := self.served.get(request.name)):
            await openings.send_to_https(connection, request, urlsplit(served.url).port or 443)
        else:
            await openings.answer(connection, request, "404 Not Found")


def _cut(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
