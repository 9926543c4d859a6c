"""The only code that makes HTTP requests."""

from importlib.metadata import version

import aiohttp
from yarl import URL

from vyre_adapters import tls
from vyre_kernel.contract import (
    JsonObject,
    Permit,
    Refused,
    Upstream,
    VyreError,
    destination_of,
    limits,
    parse_untrusted,
    to_json,
)

REPLY_BYTES = 4 * limits.MIB  # After decompression. Far more than a model can read.
_TIMEOUT = aiohttp.ClientTimeout(total=45, sock_connect=10)
_NEVER_SENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)


class HttpClient:
    def __init__(self) -> None:
        self._reads = _session(aiohttp.TCPConnector(limit=0, limit_per_host=64))
        # A kept connection may be closed just as it is reused, which would leave an act unknown.
        self._acts = _session(aiohttp.TCPConnector(limit=0, force_close=True))

    async def close(self) -> None:
        await self._reads.close()
        await self._acts.close()

    async def request(
        self,
        permit: Permit,
        method: str,
        url: str,
        headers: dict[str, str],
        body: JsonObject | None,
        authority: str | None,
    ) -> JsonObject:
        """The scrubbed `{status, body}`. `headers` are the connection's, and may name secrets."""
        filled = {name: permit.fill(value) for name, value in headers.items()}
        if broken := [name for name, value in filled.items() if not value.isprintable()]:
            raise Refused(f"The secret in the header {broken[0]} has a line break. Store it again.")
        if body is not None and "content-type" not in map(str.lower, filled):
            filled["Content-Type"] = "application/json"
        host, port = destination_of(url)
        permit.use(host, port)
        try:
            async with (self._reads if permit.repeatable else self._acts).request(
                method,
                URL(url, encoded=True),
                headers=filled,
                data=None if body is None else to_json(body),
                allow_redirects=False,
                ssl=tls.context(authority) if url.startswith("https:") else True,
                middlewares=() if permit.repeatable else (_Once(),),
            ) as response:
                reply = {"status": response.status, **await _read(response, permit.repeatable)}
        except _NEVER_SENT as fault:
            raise Refused(f"Nothing was sent: {host} cannot be reached ({fault}).") from None
        except (aiohttp.ClientError, OSError, ValueError) as fault:
            # The library's own words can hold a cut-off piece of the reply, which defies scrubbing.
            why = "did not answer in time" if isinstance(fault, TimeoutError) else "broke off"
            raise Upstream(f"{host} {why} ({type(fault).__name__}).") from None
        return permit.scrubber.value(reply)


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


def _session(connector: aiohttp.TCPConnector) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=_TIMEOUT,
        headers={"User-Agent": f"vyre/{version('vyre')}"},
    )


async def _read(response: aiohttp.ClientResponse, needs_body: bool) -> JsonObject:
    """For an act the status is the answer, so a body that cannot be read is only noted."""
    raw = bytearray()
    try:
        async for chunk in response.content.iter_any():
            raw += chunk
            if len(raw) > REPLY_BYTES:
                raise Upstream(f"The reply is larger than the limit of {REPLY_BYTES:,} bytes.")
    except (Upstream, aiohttp.ClientError, OSError) as fault:
        if needs_body:
            raise
        why = str(fault) if isinstance(fault, Upstream) else "The reply broke off."
        return {"body": None, "incomplete": why}
    text = raw.decode(response.get_encoding() if response.charset else "utf-8", "replace")
    try:
        return {"body": parse_untrusted(text.encode(), most_values=REPLY_BYTES)}
    except VyreError:
        return {"body": text}
