"""Reads the server name from a TLS ClientHello (RFC 8446 4.1.2, RFC 6066 3). It does no I/O."""

import re

from vyre_relay import limits

HANDSHAKE = 22
_CLIENT_HELLO, _SERVER_NAME, _HOST_NAME = 1, 0, 0
_RECORD_HEADER, _MESSAGE_HEADER, _VERSION_AND_RANDOM = 5, 4, 34
_NAME = re.compile(r"([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")


class Junk(ValueError):
    """These bytes begin nothing that is served here."""


class Short(Exception):
    """Nothing can be said until `size` bytes have come."""

    def __init__(self, size: int) -> None:
        self.size = size


class _Fields:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def __bool__(self) -> bool:
        return self._at < len(self._data)

    def take(self, size: int) -> bytes:
        start, self._at = self._at, self._at + size
        if self._at > len(self._data):
            raise Junk("a field runs past the end of its ClientHello")
        return self._data[start : self._at]

    def number(self, width: int) -> int:
        return int.from_bytes(self.take(width))

    def vector(self, width: int) -> bytes:
        return self.take(self.number(width))


def host_name(text: str) -> str:
    name = text.lower().removesuffix(".")
    if len(name) > 253 or not text.isascii() or not _NAME.fullmatch(name):
        raise Junk("not a host name")
    return name


def server_name(data: bytes) -> str:
    """`data` is the start of a connection. Raises `Short` or `Junk`."""
    hello = _Fields(_message(data))
    hello.take(_VERSION_AND_RANDOM)
    for width in (1, 2, 1):  # The session id, the cipher suites and the compression methods.
        hello.vector(width)
    extensions = _Fields(hello.vector(2))
    while extensions:
        kind, content = extensions.number(2), extensions.vector(2)
        if kind == _SERVER_NAME:
            names = _Fields(_Fields(content).vector(2))
            if names.number(1) == _HOST_NAME:
                return host_name(names.vector(2).decode("latin-1"))
    raise Junk("the ClientHello names no server")


def _message(data: bytes) -> bytes:
    """The body of the ClientHello, which may be split over several records."""
    message, end = b"", 0
    for _ in range(limits.HELLO_RECORDS):
        start = end + _RECORD_HEADER
        header = _first(data, start)[end:]
        if header[:2] != bytes([HANDSHAKE, 3]):
            raise Junk("not a TLS handshake")
        end = start + int.from_bytes(header[3:])
        message += _first(data, end)[start:]
        if len(message) >= _MESSAGE_HEADER:
            if message[0] != _CLIENT_HELLO:
                raise Junk("not a ClientHello")
            size = _MESSAGE_HEADER + int.from_bytes(message[1:_MESSAGE_HEADER])
            if size > limits.HELLO_BYTES:
                raise Junk("the ClientHello is too large")
            if len(message) >= size:
                return message[_MESSAGE_HEADER:size]
    raise Junk("the ClientHello is in too many records")


def _first(data: bytes, size: int) -> bytes:
    if size > limits.HELLO_BYTES:
        raise Junk("the ClientHello is too large")
    if len(data) < size:
        raise Short(size)
    return data[:size]
