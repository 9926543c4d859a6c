"""The aiohttp side of `http`, which loads it when the first request is made."""

import socket
from collections.abc import AsyncIterable, AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from importlib.metadata import version

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from vyre_adapters import network, tls
from vyre_adapters.http import Response
from vyre_kernel.contract import Refused, Upstream, is_address

_NEVER_SENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)


class Pool:
    """Connections that were all admitted by one test, so that any of its users may reuse them."""

    def __init__(self, admits: network.Admits, keep_alive: bool) -> None:
        self._admits, self._keep_alive = admits, keep_alive
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0, resolver=_Resolver(admits), force_close=not keep_alive
            ),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": f"vyre/{version('vyre')}"},
            skip_auto_headers=["Content-Type"],
        )

    async def close(self) -> None:
        await self._session.close()

    @asynccontextmanager
    async def send(
        self,
        method: str,
        url: str,
        headers: dict[str, str],
        body: bytes | AsyncIterable[bytes] | None,
        *,
        authority: str | None,
        decompress: bool,
        seconds: float | None,
        idle_seconds: float,
    ) -> AsyncIterator[Response]:
        target = URL(url, encoded=True)
        host = target.raw_host or ""
        if is_address(host):  # aiohttp asks no resolver about these.
            network.check(self._admits, host, host)
        with _failures(host, seconds, idle_seconds):
            reply = await self._session.request(
                method,
                target,
                headers=headers,
                data=body,
                allow_redirects=False,
                auto_decompress=decompress,
                skip_auto_headers=None if decompress else ["Accept-Encoding"],
                ssl=tls.context(authority) if target.scheme == "https" else True,
                middlewares=() if self._keep_alive else (_Once(),),
                timeout=aiohttp.ClientTimeout(
                    total=seconds, sock_connect=network.CONNECT_SECONDS, sock_read=idle_seconds
                ),
            )

        _keep_the_tail(reply)

        async def chunks() -> AsyncIterator[bytes]:
            with _failures(host, seconds, idle_seconds):
                async for chunk in reply.content.iter_any():
                    yield chunk

        async with reply:
            named = [(name.lower(), value) for name, value in reply.headers.items()]
            yield Response(reply.status, named, chunks(), reply.charset)


def _keep_the_tail(reply: aiohttp.ClientResponse) -> None:
    """uvloop drops what it has not yet decrypted when a host hangs up without ending its TLS.

    So while the reader is behind, nothing more is read, and the hang-up is seen last.
    """
    transport = reply.connection and reply.connection.transport
    if set_limits := getattr(transport, "set_read_buffer_limits", None):
        set_limits(high=1, low=0)


@contextmanager
def _failures(host: str, seconds: float | None, idle_seconds: float) -> Iterator[None]:
    try:
        yield
    except _NEVER_SENT as fault:
        why = fault.os_error if isinstance(fault, aiohttp.ClientConnectorError) else "timed out"
        raise Refused(f"Nothing was sent: {host} cannot be reached ({why}).") from None
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError, ValueError) as fault:
        # The library's own words can hold a cut-off piece of the reply, which defies scrubbing.
        if isinstance(fault, TimeoutError):
            limit = idle_seconds if isinstance(fault, aiohttp.SocketTimeoutError) else seconds
            raise Upstream(f"{host} did not answer in time: the limit is {limit} s.") from None
        raise Upstream(f"{host} broke off ({type(fault).__name__}).") from None


class _Resolver(AbstractResolver):
    def __init__(self, admits: network.Admits) -> None:
        self._admits = admits

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_UNSPEC
    ) -> list[ResolveResult]:
        numeric = socket.AI_NUMERICHOST | socket.AI_NUMERICSERV
        return [
            ResolveResult(
                hostname=host, host=address, port=port, family=found, proto=0, flags=numeric
            )
            for found, address in await network.resolve(self._admits, host, port)
        ]

    async def close(self) -> None:
        """It holds nothing."""


class _Once:
    """aiohttp sends a PUT or a DELETE again when the connection drops. This stops it."""

    def __init__(self) -> None:
        self._tried = False

    async def __call__(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        if self._tried:
            raise aiohttp.ServerDisconnectedError
        self._tried = True
        return await send(request)
