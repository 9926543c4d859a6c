"""Who a client is: registered by an admin, described by a document, or in its own words."""

import base64
import re
import secrets
from collections.abc import AsyncIterator
from typing import Annotated, Literal, NamedTuple
from urllib.parse import urlsplit

from cachetools import LRUCache
from pydantic import AfterValidator, Field, ValidationError

from vyre_adapters.http import JSON, HttpClient
from vyre_adapters.untrusted_json import parse_untrusted
from vyre_adapters.web_addresses import read_address
from vyre_kernel.contract import (
    Args,
    Call,
    Egress,
    Invalid,
    JsonObject,
    Line,
    ModuleWork,
    Sha256,
    Upstream,
    invalid,
    limits,
)
from vyre_modules.oauth.manifest import DOCUMENTS, module

ID_LENGTH = 2000
_DYNAMIC = "dynamic."
_DOCUMENT_BYTES = 16 * limits.KIB
_DOCUMENT_SECONDS = 10
_DOCUMENT_LIFE = 15 * limits.MINUTE
_DOCUMENTS_KEPT = 200

_URI = re.compile(r"[a-z][a-z0-9+.-]*:/[A-Za-z0-9._~:/?\[\]!$&'()*+,;=%-]+")
_LOOPBACK = re.compile(r"(http://(?:localhost|127\.0\.0\.1|\[::1\]))(?::\d{1,5})?(?=[/?]|$)")
_BROWSERS_OWN = {
    *("about", "blob", "chrome", "data", "file", "filesystem", "ftp", "intent", "javascript"),
    *("vbscript", "view-source", "ws", "wss"),
}


def _redirect_uri(uri: str) -> str:
    """Only characters that a browser reads as `urlsplit` does, so the host shown is the host."""
    if not _URI.fullmatch(uri) or (parts := urlsplit(uri)).scheme in _BROWSERS_OWN:
        raise ValueError("give an address of the client's own, with no user or fragment")
    if parts.scheme == "http" and not _LOOPBACK.match(uri):
        raise ValueError("must start with https://, unless it is on the person's own machine")
    if parts.scheme in ("http", "https"):
        read_address(uri)
    return uri


def _without_port(uri: str) -> str:
    found = _LOOPBACK.match(uri)
    return found[1] + uri[found.end() :] if found else uri


RedirectUri = Annotated[str, Field(max_length=500), AfterValidator(_redirect_uri)]


class Client(Args):
    client_name: Annotated[Line, Field(min_length=1, max_length=100)] = "Unnamed client"
    redirect_uris: Annotated[list[RedirectUri], Field(min_length=1, max_length=10)]
    secret_sha256: Sha256 | None = None
    """The hex SHA-256 of its secret, if it has one."""

    def redirect(self, asked: str | None) -> str:
        """The match is exact, except that a program on the person's machine picks its own port."""
        if asked is None and len(self.redirect_uris) == 1:
            return self.redirect_uris[0]
        if asked is None or _without_port(asked) not in map(_without_port, self.redirect_uris):
            raise Invalid("redirect_uri: the client has not registered this address.")
        return asked


class Known(NamedTuple):
    client: Client
    known_by: Literal["admin", "document", "itself"]


def from_metadata(metadata: JsonObject, secret_sha256: str | None = None) -> Client:
    """The part of RFC 7591's metadata that Vyre uses."""
    used = {name: metadata[name] for name in ("client_name", "redirect_uris") if metadata.get(name)}
    try:
        return Client(**used, secret_sha256=secret_sha256)
    except ValidationError as error:
        raise invalid(error) from None


def dynamic_id(client: Client) -> str:
    """Anyone may register, so the id is the registration, and strangers have nothing to fill."""
    packed = base64.urlsafe_b64encode(client.model_dump_json(exclude_none=True).encode())
    client_id = f"{_DYNAMIC}{secrets.token_hex(6)}.{packed.decode().rstrip('=')}"
    if len(client_id) > ID_LENGTH:
        raise Invalid("redirect_uris: together they are longer than about 1,200 characters.")
    return client_id


async def takes_dynamic(work: ModuleWork) -> bool:
    return bool((await work.db.rows("SELECT dynamic FROM oauth_settings"))[0][0])


def takes_documents(work: ModuleWork) -> bool:
    return DOCUMENTS in work.use(Egress).channels


class Documents:
    """Fetched documents, kept from the consent page until its hold is prepared."""

    def __init__(self, http: HttpClient) -> None:
        self._http = http
        self._fetched: LRUCache[str, tuple[Client, int]] = LRUCache(_DOCUMENTS_KEPT)

    async def get(self, call: Call, url: str) -> Client:
        client, expires = self._fetched.get(url, (None, 0))
        if client and expires > call.now:
            return client
        if call.preparing:
            raise Invalid("client_id: this page is too old. Load it again.")
        client = await self._fetch(call, url)
        self._fetched[url] = (client, call.now + _DOCUMENT_LIFE)
        return client

    async def _fetch(self, call: Call, url: str) -> Client:
        try:
            address = read_address(url)
        except ValueError as error:
            raise Invalid(f"client_id: {error}") from None
        path = address.target.partition("?")[0]
        if not path.strip("/") or {".", ".."} & set(path.split("/")):
            raise Invalid("client_id: a document's address needs a path, with no dot segment.")
        address.refuse_secrets(call)
        permit = await call.use(Egress).for_channel(call, DOCUMENTS, (address.host, address.port))
        async with self._http.stream(
            permit, "GET", address.url, headers={"Accept": JSON}, seconds=_DOCUMENT_SECONDS
        ) as response:
            if response.status != 200:
                raise Upstream(f"The client's document answered {response.status}.")
            document = parse_untrusted(await response.read(_DOCUMENT_BYTES))
        if not isinstance(document, dict) or document.get("client_id") != url:
            raise Invalid("client_id: the document at this address describes another client.")
        also = document.get("token_endpoint_auth_methods_supported")
        methods = [document.get("token_endpoint_auth_method", "none")]
        if "none" not in methods + (also if isinstance(also, list) else []):
            raise Invalid("client_id: its document must allow the authentication method none.")
        return from_metadata(document)


@module.lifespan
async def _documents(work: ModuleWork) -> AsyncIterator[Documents]:
    async with HttpClient() as http:
        yield Documents(http)


async def find(call: Call, client_id: str) -> Known:
    if row := await call.db.row("SELECT body FROM oauth_clients WHERE id = ?", client_id):
        return Known(Client.model_validate_json(row[0]), "admin")
    if client_id.startswith("https://") and takes_documents(call):
        return Known(await call.use(Documents).get(call, client_id), "document")
    if client_id.startswith(_DYNAMIC) and await takes_dynamic(call):
        try:
            packed = base64.urlsafe_b64decode(client_id.rpartition(".")[2] + "==")
            return Known(Client.model_validate_json(packed), "itself")
        except ValueError:
            raise Invalid("client_id: it is damaged. Have the client register again.") from None
    raise Invalid("client_id: Vyre does not know this client. An admin can register it.")
