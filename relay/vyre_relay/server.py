"""The relay. It joins each visitor to a connection that the server opens for it."""

import asyncio
import secrets
import socket
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from vyre_relay import limits, openings, pipes, wire
from vyre_relay.hello import host_name
from vyre_relay.names import Names
from vyre_relay.openings import Full, Greeting, Http, Opening, Quota, Tls
from vyre_relay.wire import Refusal


class _Link(NamedTuple):
    name: str
    writer: asyncio.StreamWriter


class Relay:
    def __init__(self, names: Names, port: int, report: Callable[[str], None]) -> None:
        self._names, self._port, self._report = names, port, report
        self._links: dict[str, list[_Link]] = {}  # By server, the newest last.
        self._tickets: dict[str, asyncio.Future[socket.socket]] = {}
        self._servers, self._servers_at = Quota(limits.SERVERS), Quota(limits.SERVERS_PER_ADDRESS)
        self._waiting = Quota(limits.WAITING_PER_SERVER)
        self._visitors = Quota(limits.VISITORS_PER_SERVER)
        self._visitors_at = Quota(limits.VISITORS_PER_ADDRESS)

    def rename(self, names: Names) -> None:
        """Takes a new list, and drops each server that has lost its name."""
        self._names = names
        for server, links in self._links.items():
            for link in links:
                if names.owner(link.name) != server:
                    link.writer.transport.abort()

    async def secure(self, connection: socket.socket, address: str, opening: Opening) -> None:
        """Receives on the port for TLS, to which servers dial too."""
        match opening:
            case Tls(name):
                with self._visit(name, address) as server, await self._fetch(server) as inner:
                    await pipes.carry(connection, inner)
            case Greeting([wire.GREETING, "take", ticket], size):
                connection.recv(size)
                if (wanted := self._tickets.pop(ticket, None)) and not wanted.done():
                    wanted.set_result(openings.detached(connection))
            case Greeting(words, size):
                connection.recv(size)
                await self._converse(openings.detached(connection), address, words)

    async def plain(self, connection: socket.socket, address: str, opening: Opening) -> None:
        """Receives on the port for HTTP. A server gets nothing from it but a challenge's token."""
        if not isinstance(opening, Http):
            return
        if self._names.owner(opening.name) not in self._links:
            await openings.answer(connection, opening, "404 Not Found", "No such server is here.\n")
        elif not opening.token:
            await openings.send_to_https(connection, opening, self._port)
        else:
            connection.recv(opening.size)
            request = f"GET {opening.target} HTTP/1.1\r\nHost: {opening.name}\r\n\r\n".encode()
            loop = asyncio.get_running_loop()
            with self._visit(opening.name, address) as server, await self._fetch(server) as inner:
                async with asyncio.timeout(limits.OPENING_SECONDS):
                    await loop.sock_sendall(inner, request)
                    while reply := await loop.sock_recv(inner, limits.HEAD_BYTES):
                        await loop.sock_sendall(connection, reply)

    @contextmanager
    def _visit(self, name: str, address: str) -> Iterator[str]:
        if (server := self._names.owner(name)) not in self._links:
            raise ConnectionError("no such server is connected")
        assert server
        with self._visitors.one(server), self._visitors_at.one((server, address)):
            yield server

    async def _fetch(self, server: str) -> socket.socket:
        """Asks the server for a new connection."""
        ticket = secrets.token_hex(16)
        with self._waiting.one(server):
            wire.tell(self._links[server][-1].writer, "visitor", ticket)
            wanted = self._tickets[ticket] = asyncio.Future[socket.socket]()
            try:
                async with asyncio.timeout(limits.OPENING_SECONDS):
                    return await wanted
            finally:
                self._tickets.pop(ticket, None)

    async def _converse(self, connection: socket.socket, address: str, words: list[str]) -> None:
        reader, writer = await wire.streams(connection)
        with closing(writer):
            try:
                with self._servers.one(), self._servers_at.one(address):
                    server, name = await self._prove(reader, writer, words)
                    with self._linked(server, _Link(name, writer)), suppress(OSError):
                        wire.tell(writer, "welcome")
                        while (await wire.hear(reader, limits.SILENCE_SECONDS))[0] == "ping":
                            wire.tell(writer, "pong")
            except Full:
                wire.tell(writer, "refused", "It has as many servers as it takes.")
            except Refusal as refusal:
                wire.tell(writer, "refused", str(refusal))

    async def _prove(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, words: list[str]
    ) -> tuple[str, str]:
        if words[0] != wire.GREETING:
            raise Refusal(f"It speaks {wire.GREETING}. Upgrade the older of the two.")
        nonce = secrets.token_hex(16)
        try:
            _, verb, name, public = words
            name, key = host_name(name), Ed25519PublicKey.from_public_bytes(bytes.fromhex(public))
            if verb != "serve":
                raise ValueError
            wire.tell(writer, "prove", nonce)
            _, signature = await wire.hear(reader, limits.OPENING_SECONDS)
            key.verify(bytes.fromhex(signature), wire.claim(name, nonce))
        except ValueError:
            raise Refusal("That is not a server's greeting.") from None
        except InvalidSignature:
            raise Refusal("The signature is not by that key.") from None
        server = wire.server_id(key.public_bytes_raw())
        if self._names.owner(name) != server:
            raise Refusal(f"Its operator must add this line to its names: {name} {server}")
        return server, name

    @contextmanager
    def _linked(self, server: str, link: _Link) -> Iterator[None]:
        links = self._links.setdefault(server, [])
        links.append(link)
        for oldest in links[: -limits.LINKS_PER_SERVER]:
            oldest.writer.transport.abort()
        self._report(f"{link.name} is connected.")
        try:
            yield
        finally:
            link.writer.transport.abort()
            links.remove(link)
            if not links:
                del self._links[server]
            self._report(f"{link.name} is gone.")
