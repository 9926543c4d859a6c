"""Finding out how to sign in to an MCP server, and registering Vyre as its client."""

import re
import secrets
from contextlib import AbstractAsyncContextManager
from urllib.parse import parse_qsl, urlsplit

from pydantic import ValidationError

from vyre_adapters.http import JSON, HttpClient, Login, Response, checked_url
from vyre_adapters.mcp_http import HEADERS, read_object
from vyre_adapters.web_addresses import destination_of
from vyre_kernel.contract import (
    Call,
    Conflict,
    Egress,
    Gateway,
    JsonObject,
    Kind,
    Upstream,
    Vault,
    invalid,
    limits,
    placeholder,
    to_json,
)
from vyre_modules.connections.directory import account_of, channel
from vyre_modules.connections.manifest import module
from vyre_modules.connections.mcp_servers import managing, server_named
from vyre_modules.connections.mcp_settings import DISCOVERY
from vyre_modules.connections.oauth_sign_in import redirect_uri
from vyre_modules.connections.settings import MAIN, Named, Short
from vyre_modules.connections.web_settings import OAuth

_SECONDS = 10
_PARAMETER = re.compile(r'(\w+)=(?:"(.*?)"|([^\s,]+))')


class _Search:
    def __init__(self, call: Call, name: str) -> None:
        self._call = call
        self._connection, self._settings = server_named(call, name)
        if not self._settings.find_oauth:
            raise Conflict(f"Save {name} with find_oauth first, which lets Vyre look.")
        self.url = self._settings.address()

    async def send(self, url: object, body: object = None) -> AbstractAsyncContextManager[Response]:
        """It sends no secret, since the server names these addresses."""
        call = self._call
        try:
            address = checked_url(str(url))
        except ValueError as error:
            raise Upstream(f"The server names an address that cannot be used: {error}.") from None
        place = destination_of(address)
        endpoint = MAIN if place == destination_of(self.url) else DISCOVERY
        way = channel(account_of(call, self._connection).id, endpoint)
        return call.use(HttpClient).stream(
            await call.use(Egress).for_channel(call, way, place),
            "GET" if body is None else "POST",
            address,
            headers={"Accept": JSON} if body is None else HEADERS,
            body=None if body is None else to_json(body),
            login=Login(authority=self._settings.ca),
            seconds=_SECONDS,
        )

    async def first(self, *urls: str) -> JsonObject:
        for url in dict.fromkeys(urls):
            async with await self.send(url) as response:
                if response.status == 200 and (document := await read_object(response)):
                    return document
        return {}

    async def resource(self) -> JsonObject:
        """The protected resource's metadata (RFC 9728), with the scopes that its 401 asks for."""
        ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
        async with await self.send(self.url, ping) as refusal:
            challenges = [value for name, value in refusal.headers if name == "www-authenticate"]
        parameters = _PARAMETER.findall(" ".join(challenges))
        said = {name: quoted or bare for name, quoted, bare in parameters}
        known = "oauth-protected-resource"
        usual = (_well_known(self.url, known), _well_known(_origin(self.url), known))
        named = said.get("resource_metadata")
        found = await self.first(*([named] if named else usual))
        resource = str(found.get("resource", self.url))
        if not _lies_under(self.url, resource):
            raise Upstream("The server's metadata describes another server.")
        scopes = {"scopes_supported": said["scope"].split()} if "scope" in said else {}
        return found | scopes | {"resource": resource}

    async def issuer(self, resource: JsonObject) -> JsonObject:
        """The authorization server's metadata (RFC 8414). An older server is its own."""
        issuer = next(iter(_listed(resource, "authorization_servers")), _origin(self.url))
        found = await self.first(
            _well_known(issuer, "oauth-authorization-server"),
            _well_known(issuer, "openid-configuration"),
            f"{issuer.rstrip('/')}/.well-known/openid-configuration",
        )
        if not found:
            raise Upstream("The server does not say how to sign in by OAuth. Does it take a token?")
        if str(found.get("issuer")).rstrip("/") != issuer.rstrip("/"):
            raise Upstream("The sign-in service's metadata describes another service.")
        if "S256" not in _listed(found, "code_challenge_methods_supported"):
            raise Upstream("The sign-in service does not offer PKCE with S256.")
        return found


def _origin(url: str) -> str:
    return "/".join(url.partition("?")[0].split("/")[:3])


def _lies_under(url: str, resource: str) -> bool:
    inner, outer = (one.partition("?")[0].rstrip("/") + "/" for one in (url, resource))
    return inner.startswith(outer) and _origin(url) == _origin(resource)


def _well_known(url: str, name: str) -> str:
    path = url.partition("?")[0].removeprefix(_origin(url))
    return f"{_origin(url)}/.well-known/{name}{path.rstrip('/')}"


def _listed(document: JsonObject, name: str) -> list[str]:
    value = document.get(name)
    return list(map(str, value)) if isinstance(value, list) else []


async def _register(call: Call, search: _Search, issuer: JsonObject, name: str) -> JsonObject:
    if "registration_endpoint" not in issuer:
        raise Conflict(
            f"client_id: {name} takes only clients that are registered first. Register one there,"
            f" with the redirect address {redirect_uri(call, name)}, and give its id."
        )
    offered = _listed(issuer, "token_endpoint_auth_methods_supported") or ["none"]
    back = redirect_uri(call, name)
    metadata = {
        "client_name": "Vyre",
        "redirect_uris": [back],
        "application_type": "web" if back.startswith("https:") else "native",
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": "none" if "none" in offered else _with_secret(issuer),
    }
    async with await search.send(issuer["registration_endpoint"], metadata) as response:
        client = await read_object(response)
    if response.status not in (200, 201) or not isinstance(client.get("client_id"), str):
        why = call.scrubber.text(str(client.get("error_description", response.status)))
        raise Upstream(f"The sign-in service did not register Vyre ({why:.300}).")
    return metadata | client


def _with_secret(issuer: JsonObject) -> str:
    post = "client_secret_post" in _listed(issuer, "token_endpoint_auth_methods_supported")
    return "client_secret_post" if post else "client_secret_basic"


async def _keep_secret(call: Call, name: str, secret: object, token_url: str) -> str:
    if not isinstance(secret, str) or not limits.SECRET_MIN_LENGTH <= len(secret) <= limits.KIB:
        raise Upstream("The sign-in service gave a client secret that cannot be used.")
    stored = f"{name}-client-{secrets.token_hex(3)}"
    async with call.use(Gateway).work_for(call) as work:
        await work.use(Vault).put(work, stored, secret, [destination_of(token_url)[0]], None)
    return placeholder(stored)


class Wanted(Named):
    client_id: Short | None = None
    """A client that you have registered there. Left out, Vyre registers itself."""


@module.tool(kind=Kind.DRAFT, resource="connections", needs=managing, person_only=True)
async def find_oauth(call: Call, args: Wanted) -> JsonObject:
    """Find an MCP server's OAuth settings, as `connections.add` takes them."""
    search = _Search(call, args.name)
    resource = await search.resource()
    issuer = await search.issuer(resource)
    client: JsonObject = {"client_id": args.client_id}
    if not args.client_id:
        client = await _register(call, search, issuer, args.name)
    method = client.get("token_endpoint_auth_method", _with_secret(issuer))
    scopes = _listed(resource, "scopes_supported")
    if scopes and "offline_access" in _listed(issuer, "scopes_supported"):
        scopes.append("offline_access")
    page, _, query = str(issuer.get("authorization_endpoint")).partition("?")
    try:
        oauth = OAuth(
            authorize_url=page,
            parameters=dict(parse_qsl(urlsplit(f"?{query}").query)),
            token_url=str(issuer.get("token_endpoint")),
            client_id=client["client_id"],
            client_auth="basic" if method == "client_secret_basic" else "form",
            scopes=list(dict.fromkeys(scopes)),
            resource=resource["resource"],
        )
    except ValidationError as error:
        raise Upstream(f"The sign-in service's metadata is unusable: {invalid(error)}") from None
    found = oauth.model_dump(exclude_none=True)
    if method != "none" and (secret := client.get("client_secret")):
        found["client_secret"] = await _keep_secret(call, args.name, secret, oauth.token_url)
    return {"oauth": found}
