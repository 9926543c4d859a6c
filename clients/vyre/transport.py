"""HTTP to one daemon. It follows no redirect, uses no proxy, and never sends a request twice."""

import json
import select
import socket
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse, IncompleteRead
from ssl import SSLError

from vyre import errors
from vyre.endpoints import Endpoint
from vyre.replies import JsonObject

CHUNK_BYTES = 1 << 18
CLOSED = "This client has been closed."
_SILENT_SECONDS = 300  # Waits end after 50 s and streams are kept alive, so this is a dead link.

Body = bytes | Iterable[bytes]


class Response:
    def __init__(self, raw: HTTPResponse) -> None:
        self._raw = raw
        self.status = raw.status
        self.is_file = raw.getheader("content-disposition") is not None
        self.is_stream = not self.is_file and raw.headers.get_content_type() == "text/event-stream"

    @property
    def file_name(self) -> str:
        return self._raw.headers.get_filename("download")

    def chunks(self) -> Iterator[bytes]:
        with _noticing_loss():
            while chunk := self._raw.read1(CHUNK_BYTES):
                yield chunk
            if self._raw.length:
                raise IncompleteRead(b"", self._raw.length)
            self._raw.close()

    def lines(self) -> Iterator[bytes]:
        begun: list[bytes] = []
        for chunk in self.chunks():
            *whole, rest = chunk.split(b"\n")
            if whole:
                whole[0] = b"".join([*begun, whole[0]])
                begun.clear()
                yield from whole
            begun.append(rest)
        if last := b"".join(begun):
            yield last

    def events(self) -> Iterator[JsonObject]:
        """The daemon writes each server-sent event as one line of JSON."""
        for line in self.lines():
            if line.startswith(b"data:") and line[5:].strip():
                yield json.loads(line[5:])

    def json(self) -> JsonObject:
        with suppress(ValueError):
            if isinstance(body := json.loads(b"".join(self.chunks())), dict):
                return body
        raise self._foreign()

    def error(self) -> errors.VyreError:
        match self.json():
            case {"error": {"code": str(code), "message": str(message)}}:
                return errors.from_code(code, message)
        return self._foreign()

    def _foreign(self) -> errors.Unavailable:
        return errors.Unavailable(
            f"The reply (HTTP {self.status}) is not Vyre's. Run `vyre doctor` on its server."
        )


class Transport:
    """Keeps connections open between requests. Threads may share it."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._idle: list[HTTPConnection] = []
        self._busy: set[socket.socket] = set()
        self._closed = False

    @contextmanager
    def request(
        self, method: str, path: str, body: Body | None, headers: Mapping[str, str]
    ) -> Iterator[Response]:
        connection = self._take()
        link, raw, reusable = connection.sock, None, False
        self._busy.add(link)
        try:
            self._require_open()
            # The daemon may refuse a large body part-way. Its reply then says why.
            with suppress(ConnectionError, TimeoutError, SSLError):
                connection.request(method, path, body, headers)
            with _noticing_loss():
                raw = connection.getresponse()
            yield Response(raw)
            reusable = raw.isclosed() and not raw.will_close and raw.status < 300
        finally:
            self._busy.discard(link)
            if raw:
                raw.close()
            if reusable and not self._closed:
                self._idle.append(connection)
            else:
                connection.close()

    def health(self) -> JsonObject:
        with self.request("GET", "/v1/health", None, {}) as response:
            if response.status != 200:
                raise response.error()
            return response.json()

    def close(self) -> None:
        """Also breaks off requests that other threads have under way."""
        self._closed = True
        for link in self._busy.copy():
            with suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _require_open(self) -> None:
        if self._closed:
            raise errors.VyreError(CLOSED)

    def _take(self) -> HTTPConnection:
        with suppress(IndexError):
            while True:
                connection, ended = self._idle.pop(), select.poll()
                ended.register(connection.sock, select.POLLIN)
                if not ended.poll(0):
                    return connection
                connection.close()
        self._require_open()
        connection = self.endpoint.connect()
        connection.auto_open = False  # Only the endpoint knows whether a port is still Vyre's.
        connection.sock.settimeout(_SILENT_SECONDS)
        return connection


def bearer(key: str) -> dict[str, str]:
    if not (key.isascii() and key.isprintable()):
        raise errors.NoCredential("That is not a Vyre key. Make one with `vyre keys add NAME`.")
    return {"Authorization": f"Bearer {key}"}


@contextmanager
def _noticing_loss() -> Iterator[None]:
    try:
        yield
    except (OSError, HTTPException) as error:
        raise errors.ConnectionLost(
            "The connection to Vyre broke before its reply was whole, so the call may have run."
            " Look at `vyre gate list` or `vyre log list` before you repeat it."
        ) from error
