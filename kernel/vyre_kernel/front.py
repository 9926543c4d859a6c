"""Where the Space is reached: the addresses of its app, and what else its public ports serve."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, NamedTuple, Protocol
from urllib.parse import urlsplit

from starlette.types import Receive, Scope, Send

from vyre_kernel.chain import Chain

if TYPE_CHECKING:
    from ssl import SSLContext


class TlsService(NamedTuple):
    """A module's own TLS. Both are called for each connection."""

    context: Callable[[], "SSLContext"]
    protocol: Callable[[], asyncio.BaseProtocol]


class Way(NamedTuple):
    """Connect to `host` and `port`, and ask TLS for `server_name`."""

    host: str
    port: int
    server_name: str


class Http(Protocol):
    def __call__(self, url: str, *, site: bool = False) -> asyncio.Protocol:
        """Serves one connection from outside, under `url` alone: the app, or else a site."""


class Front:
    # The daemon sets these two.
    http: Http
    serve_as: Callable[[Chain, Scope, Receive, Send], Awaitable[None]]  # The API, for a device.

    def __init__(self, configured: str) -> None:
        self.configured = configured  # What the loopback port serves. It always works.
        self.url = configured  # The address in links: this, or one of `public`.
        self.public: list[str] = []
        self.entrances: list[Way] = []  # A service's name goes before each server name.
        self.services: dict[str, TlsService] = {}

    @property
    def addresses(self) -> list[str]:
        """Each has its own passkeys and sign-ins."""
        return [*self.public, self.configured]

    def ways(self, service: str) -> list[Way]:
        return [way._replace(server_name=f"{service}.{way.server_name}") for way in self.entrances]


def host_of(url: str) -> str:
    return urlsplit(url).hostname or ""
