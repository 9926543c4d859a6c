"""Where a name leads. It is looked up once, and only checked addresses are dialled."""

import asyncio
import socket
from collections.abc import Callable, Sequence
from typing import Protocol

from vyre_kernel.contract import Permit, Refused

CONNECT_SECONDS = 10

Admits = Callable[[str], bool]
Socket = socket.socket  # For modules, which may not import `socket`.


class Server(Protocol):
    """A mail server, as a connection's settings give it."""

    @property
    def host(self) -> str: ...
    @property
    def port(self) -> int: ...
    @property
    def security(self) -> str: ...
    @property
    def ca(self) -> str | None: ...


def check(admits: Admits, host: str, address: str) -> None:
    if not admits(address):
        raise Refused(
            f"Nothing was sent: {host} leads to a private address."
            " If it is on your own network, mark its connection as private."
        )


async def resolve(
    admits: Admits, host: str, port: int
) -> Sequence[tuple[socket.AddressFamily, str]]:
    """One address that is not admitted spoils them all."""
    try:
        found = await asyncio.to_thread(socket.getaddrinfo, host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise Refused(f"Nothing was sent: the name {host} cannot be found.") from None
    addresses = [(family, str(place[0])) for family, _, _, _, place in found]
    for _, address in addresses:
        check(admits, host, address)
    return addresses


async def dial(permit: Permit, host: str, port: int) -> socket.socket:
    """Spends the permit on a connected socket."""
    permit.use(host, port)
    why = "it has no address"
    for family, address in await resolve(permit.admits, host, port):
        try:
            return await _connect(family, address, port)
        except OSError as fault:
            why = fault.strerror or "it did not answer in time"
    raise Refused(f"Nothing was sent: {host}:{port} cannot be reached ({why}).")


async def _connect(family: socket.AddressFamily, address: str, port: int) -> socket.socket:
    connection = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        async with asyncio.timeout(CONNECT_SECONDS):
            await asyncio.get_running_loop().sock_connect(connection, (address, port))
    except BaseException:
        connection.close()
        raise
    return connection
