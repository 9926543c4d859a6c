"""Accepts strangers' connections, and learns what each is for without consuming a byte of it."""

import asyncio
import ipaddress
import re
import socket
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from vyre_relay import limits, wire
from vyre_relay.hello import HANDSHAKE, Junk, Short, host_name, server_name

_CHALLENGE = re.compile(r"/\.well-known/acme-challenge/([A-Za-z0-9_-]{1,200})")
_REQUEST = re.compile(r"GET (/[!-~]*) HTTP/1\.[01]\r\n")
_HOST = re.compile(r"\r\nhost:[ \t]*([^\s:]+)", re.IGNORECASE)
_BACKLOG = 2048


class Tls(NamedTuple):
    name: str


class Http(NamedTuple):
    name: str
    target: str
    size: int

    @property
    def token(self) -> str | None:
        """Of the ACME challenge that it asks for."""
        return found[1] if (found := _CHALLENGE.fullmatch(self.target)) else None


class Greeting(NamedTuple):
    words: list[str]
    size: int


Opening = Tls | Http | Greeting
Receive = Callable[[socket.socket, str, Opening], Awaitable[None]]  # Also given the address.


class Full(Exception):
    pass


class Quota:
    """How many of something each key has at the moment."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._counts: Counter[Hashable] = Counter()

    @contextmanager
    def one(self, key: Hashable = None) -> Iterator[None]:
        if self._counts[key] >= self._most:
            raise Full
        self._counts[key] += 1
        try:
            yield
        finally:
            self._counts[key] -= 1
            if not self._counts[key]:
                del self._counts[key]


def parse(data: bytes) -> Opening:
    """Raises `Short` or `Junk`."""
    if data.startswith(bytes([HANDSHAKE])):
        return Tls(server_name(data))
    text = data[: limits.HEAD_BYTES].decode("latin-1")
    if wire.PROTOCOL.startswith(text[: len(wire.PROTOCOL)]):
        line = _through(text, "\n")
        return Greeting(line[:-1].split(" "), len(line))
    if "GET /".startswith(text[:5]):
        head = _through(text, "\r\n\r\n")
        if (request := _REQUEST.match(head)) and (host := _HOST.search(head)):
            return Http(host_name(host[1]), request[1], len(head))
    raise Junk("neither TLS, a GET nor a server's greeting")


def _through(text: str, end: str) -> str:
    head, found, _ = text.partition(end)
    if found:
        return head + end
    if len(text) >= limits.HEAD_BYTES:
        raise Junk("the head is too large")
    raise Short(len(text) + 1)


async def peek(connection: socket.socket) -> Opening:
    """Raises `Junk` or `OSError`."""
    size = 1
    async with asyncio.timeout(limits.OPENING_SECONDS):
        while True:
            await _readable(connection, size)
            data = connection.recv(limits.HELLO_BYTES, socket.MSG_PEEK)
            if len(data) < size:
                raise Junk("it ended early")
            try:
                return parse(data)
            except Short as short:
                size = short.size


async def _readable(connection: socket.socket, size: int) -> None:
    """Waits until `size` bytes can be read, or no more will come."""
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, size)
    loop.add_reader(connection.fileno(), ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(connection.fileno())
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, 1)


async def answer(
    connection: socket.socket, request: Http, status: str, body: str = "", location: str = ""
) -> None:
    connection.recv(request.size)  # Closing with bytes unread would reset the connection.
    head = [f"HTTP/1.1 {status}", "Connection: close", "Content-Type: text/plain"]
    head += [f"Content-Length: {len(body)}", *([f"Location: {location}"] if location else [])]
    reply = "\r\n".join([*head, "", body])
    await asyncio.get_running_loop().sock_sendall(connection, reply.encode())


async def send_to_https(connection: socket.socket, request: Http, port: int) -> None:
    place = request.name if port == 443 else f"{request.name}:{port}"
    location = f"https://{place}{request.target}"
    await answer(connection, request, "308 Permanent Redirect", location=location)


def listen(port: int, address: str = "") -> socket.socket:
    """On every address of this machine, unless one is given."""
    both = not address and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in address else socket.AF_INET
    listener = socket.create_server(
        (address, port), family=family, dualstack_ipv6=both, backlog=_BACKLOG
    )
    listener.setblocking(False)
    return listener


def tune(connection: socket.socket) -> None:
    """No delay, and the system notices when the other end has vanished."""
    connection.setblocking(False)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in (("TCP_KEEPIDLE", 60), ("TCP_KEEPINTVL", 15), ("TCP_KEEPCNT", 4)):
        if option := getattr(socket, name, None):
            connection.setsockopt(socket.IPPROTO_TCP, option, value)


def _subscriber(address: str) -> str:
    """One subscriber has a whole /64 of IPv6."""
    found = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(found, ipaddress.IPv6Address):
        return str(found.ipv4_mapped or found.packed[:8].hex())
    return str(found)


class Reception:
    """Runs a task for each connection. What `receive` has not detached is closed after it."""

    def __init__(self, most: int = limits.OPENINGS) -> None:
        self._all, self._each = Quota(most), Quota(limits.OPENINGS_PER_ADDRESS)
        self._tasks: set[asyncio.Task[None]] = set()

    async def accept(self, listener: socket.socket, receive: Receive) -> None:
        while True:
            await _readable(listener, 1)
            try:
                for _ in range(_BACKLOG):
                    connection, place = listener.accept()
                    self.take(connection, _subscriber(place[0]), receive)
                    await asyncio.sleep(0)  # One too many is closed before the next is accepted.
            except (BlockingIOError, ConnectionError):
                continue
            except OSError:  # There is no file descriptor left, until a connection ends.
                await asyncio.sleep(0.1)

    def take(self, connection: socket.socket, address: str, receive: Receive) -> None:
        task = asyncio.create_task(self._serve(connection, address, receive))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: connection.close())

    async def _serve(self, connection: socket.socket, address: str, receive: Receive) -> None:
        with suppress(Full, Junk, OSError):
            with self._all.one(), self._each.one(address):
                tune(connection)
                opening = await peek(connection)
            await receive(connection, address, opening)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


def detached(connection: socket.socket) -> socket.socket:
    """The same connection, for a transport to own."""
    return socket.socket(fileno=connection.detach())
