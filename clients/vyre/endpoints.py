"""Where a daemon is, and how a connection to it is made."""

import os
from http.client import HTTPConnection, HTTPSConnection
from typing import NamedTuple
from urllib.parse import urlsplit

from vyre.errors import Invalid, Unreachable
from vyre.home import Home
from vyre.login import Login

_CONNECT_SECONDS = 10


class Local(NamedTuple):
    """The daemon of a home on this machine, always over loopback."""

    home: Home

    def connect(self) -> HTTPConnection:
        daemon = self.home.require_running()
        connection = _connected(HTTPConnection("127.0.0.1", daemon.port, _CONNECT_SECONDS))
        # Alive before and after, so the port was its own, and no stranger is sent the credential.
        if self.home.running() != daemon:
            connection.close()
            raise Unreachable("Vyre has just stopped. See `vyre status`.")
        return connection


class Remote(NamedTuple):
    url: str

    @classmethod
    def parse(cls, text: str) -> "Remote":
        try:
            url = urlsplit(text.strip())
            host = (url.hostname or "").encode("idna").decode()
            usable = host and url.port != 0 and url.scheme in ("http", "https")
        except ValueError:
            usable = False
        if not usable or url.username or " " in host or url.path.strip("/") not in ("", "mcp"):
            raise Invalid(f"url: {text} is not an address like https://vyre.example.com")
        if url.scheme == "http" and not is_loopback(host):
            raise Invalid(f"url: a key would travel unencrypted. Use https://{url.netloc}")
        return cls(f"{url.scheme}://{url.netloc.lower()}")

    def connect(self) -> HTTPConnection:
        url = urlsplit(self.url)
        kind = HTTPSConnection if url.scheme == "https" else HTTPConnection
        return _connected(kind(url.netloc, timeout=_CONNECT_SECONDS))


Endpoint = Local | Remote


def locate(url: str | None = None) -> Endpoint:
    url = url or os.environ.get("VYRE_URL")
    if not url and "VYRE_KEY" not in os.environ and (login := Login.load()):
        url = login.url
    return Remote.parse(url) if url else Local(Home.find())


def is_loopback(host: str) -> bool:
    return host in ("localhost", "127.0.0.1", "::1") or host.endswith(".localhost")


def _connected(connection: HTTPConnection) -> HTTPConnection:
    try:
        connection.connect()
    except OSError as error:
        connection.close()
        raise Unreachable(
            f"Cannot reach Vyre at {connection.host}:{connection.port}: {error.strerror or error}."
            " Run `vyre doctor` on its server."
        ) from error
    return connection
