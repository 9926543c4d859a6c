"""The one HTTP client. It follows no redirect, keeps no cookie, and sends an act only once.

A failure is `Refused` if nothing was sent, and otherwise `Upstream`.
"""

import base64
from collections.abc import AsyncIterable, AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple, Self
from urllib.parse import urlencode

from vyre_adapters.content import decode_as
from vyre_adapters.network import Admits
from vyre_adapters.untrusted_json import parse_untrusted
from vyre_adapters.web_addresses import destination_of, secure_address
from vyre_kernel.contract import (
    JsonObject,
    ModuleWork,
    Permit,
    Refused,
    Upstream,
    VyreError,
    limits,
)

if TYPE_CHECKING:
    from vyre_adapters.http_pool import Pool

REPLY_BYTES = 4 * limits.MIB  # After decompression. Far more than a model can read.
REPLY_SECONDS = 45  # MCP clients give up on a call after a minute.
IDLE_SECONDS = 600  # A model may think for minutes before its first word.
JSON, FORM = "application/json", "application/x-www-form-urlencoded"

_NONE: Mapping[str, str] = MappingProxyType({})


def checked_url(text: str) -> str:
    """An address as a person typed it, in the form that is sent. Raises `ValueError`."""
    return secure_address(text).url


class Login(NamedTuple):
    """A connection's own settings: the only text in which `{{vault:NAME}}` is filled in."""

    headers: Mapping[str, str] = _NONE
    basic: tuple[str, str] | None = None  # A user name and a password.
    form: Mapping[str, str] = _NONE  # Fields to add to a body that is a form.
    url: str = ""  # In place of the one given, where the address is itself the secret.
    authority: str | None = None  # A certificate authority to trust in place of the system's.


_NO_LOGIN = Login()


class Response(NamedTuple):
    """Nothing in it is scrubbed."""

    status: int
    headers: list[tuple[str, str]]  # Names are in lower case.
    chunks: AsyncIterator[bytes]
    charset: str | None

    def header(self, name: str) -> str | None:
        return next((value for found, value in self.headers if found == name), None)

    async def read(self, most_bytes: int = REPLY_BYTES) -> bytes:
        raw = bytearray()
        async for chunk in self.chunks:
            raw += chunk
            if len(raw) > most_bytes:
                raise Upstream(f"The reply is larger than the limit of {most_bytes:,} bytes.")
        return bytes(raw)

    async def text(self) -> str:
        return decode_as(await self.read(), self.charset or "utf-8-sig")


class HttpClient:
    def __init__(self) -> None:
        self._pools: dict[tuple[Admits, bool], Pool] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        for pool in self._pools.values():
            await pool.close()

    def stream(
        self,
        permit: Permit,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str] = _NONE,
        body: bytes | AsyncIterable[bytes] | None = None,
        login: Login = _NO_LOGIN,
        decompress: bool = True,
        seconds: float | None = None,
        idle_seconds: float = IDLE_SECONDS,
    ) -> AbstractAsyncContextManager[Response]:
        """`url` is already encoded, and `headers` go as they are.

        The permit is spent at once, so the reply may be read after the call that got it has ended.
        """
        sent = {name.title(): value for name, value in headers.items()} | _filled(permit, login)
        if login.form:
            assert isinstance(body, bytes)
            fields = {name: permit.fill(value) for name, value in login.form.items()}
            body += b"&" + urlencode(fields).encode()
        url = permit.fill(login.url) or url
        permit.use(*destination_of(url))
        return self._pool(permit).send(
            method,
            url,
            sent,
            body,
            authority=login.authority,
            decompress=decompress,
            seconds=seconds,
            idle_seconds=idle_seconds,
        )

    async def request(
        self,
        permit: Permit,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str] = _NONE,
        body: bytes | None = None,
        login: Login = _NO_LOGIN,
    ) -> JsonObject:
        """The scrubbed `{status, body}`, where `body` is parsed if it is JSON."""
        async with self.stream(
            permit, method, url, headers=headers, body=body, login=login, seconds=REPLY_SECONDS
        ) as response:
            try:
                text = await response.text()
            except Upstream as fault:
                if permit.repeatable:
                    raise
                # For an act the status is the answer, so a body that cannot be read is only noted.
                return {"status": response.status, "body": None, "incomplete": str(fault)}
        try:
            content = parse_untrusted(text.encode(errors="replace"), most_values=REPLY_BYTES)
        except VyreError:
            content = text
        return {"status": response.status, "body": permit.scrubber.value(content)}

    def _pool(self, permit: Permit) -> "Pool":
        # A kept connection may be closed just as it is reused, which would leave an act unknown.
        key = (permit.admits, permit.repeatable)
        if key not in self._pools:
            from vyre_adapters.http_pool import Pool

            self._pools[key] = Pool(*key)
        return self._pools[key]


async def lasting_client(work: ModuleWork) -> AsyncIterator[HttpClient]:
    """After `module.lifespan(lasting_client)`, the module's tools get it by `call.use`."""
    async with HttpClient() as client:
        yield client


def _filled(permit: Permit, login: Login) -> dict[str, str]:
    headers = {name.title(): permit.fill(value) for name, value in login.headers.items()}
    if broken := [name for name, value in headers.items() if not value.isprintable()]:
        raise Refused(f"The secret in the header {broken[0]} has a line break. Store it again.")
    if login.basic:
        pair = ":".join(map(permit.fill, login.basic))
        headers["Authorization"] = "Basic " + base64.b64encode(pair.encode()).decode()
    return headers
