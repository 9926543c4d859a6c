"""The routes that a client calls: discovery, registration, tokens and revocation."""

import base64
import hashlib
import secrets
from collections.abc import Awaitable, Callable
from urllib.parse import parse_qsl, unquote_plus

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from vyre_adapters.untrusted_json import parse_untrusted
from vyre_kernel.contract import (
    About,
    Chain,
    Gateway,
    Identity,
    Invalid,
    JsonObject,
    NotFound,
    Row,
    TooLarge,
    fingerprint,
    limits,
)
from vyre_modules.oauth import clients, tokens
from vyre_modules.oauth.consent import DEFAULT, READ
from vyre_modules.oauth.manifest import ACCESS_LIFE, REQUEST_BYTES, is_ours, module, resource_of

_GRANT_TYPES = ["authorization_code", "refresh_token"]
_METHODS = ["none", "client_secret_basic", "client_secret_post"]
_GONE = "It is wrong, has expired, has been used, or is another client's. Ask for consent again."

Form = dict[str, str]
Answer = Callable[[Gateway, Request], Awaitable[JsonObject]]


class Refusal(Exception):
    """An error code of OAuth, and its description."""


def _json(body: JsonObject, status: int = 200) -> Response:
    challenge = {"WWW-Authenticate": 'Basic realm="vyre"'} if status == 401 else {}
    return JSONResponse(body, status, {"Cache-Control": "no-store", **challenge})


def _endpoint(path: str, status: int = 200) -> Callable[[Answer], Answer]:
    def declare(answer: Answer) -> Answer:
        @module.route(path, "POST", most_bytes=REQUEST_BYTES)
        async def serve(gateway: Gateway, request: Request) -> Response:
            try:
                return _json(await answer(gateway, request), status)
            except Refusal as refusal:
                error, why = refusal.args
                body = {"error": error, "error_description": why}
                return _json(body, 401 if error == "invalid_client" else 400)

        return answer

    return declare


@module.route("/.well-known/oauth-protected-resource", "GET")
@module.route("/.well-known/oauth-protected-resource/mcp", "GET")
async def _resource(gateway: Gateway, request: Request) -> Response:
    return _json(
        {
            "resource": resource_of(gateway.work()),
            "resource_name": "Vyre",
            "authorization_servers": [gateway.use(About).url],
            "scopes_supported": [DEFAULT],
            "bearer_methods_supported": ["header"],
        }
    )


@module.route("/.well-known/oauth-authorization-server", "GET")
async def _server(gateway: Gateway, request: Request) -> Response:
    url, work = gateway.use(About).url, gateway.work(writable=False)
    metadata = {
        "issuer": url,
        "authorization_endpoint": f"{url}/oauth/authorize",
        "token_endpoint": f"{url}/oauth/token",
        "revocation_endpoint": f"{url}/oauth/revoke",
        "scopes_supported": [DEFAULT, READ],
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": _GRANT_TYPES,
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": _METHODS,
        "revocation_endpoint_auth_methods_supported": _METHODS,
        "authorization_response_iss_parameter_supported": True,
        "client_id_metadata_document_supported": clients.takes_documents(work),
    }
    if await clients.takes_dynamic(work):
        metadata["registration_endpoint"] = f"{url}/oauth/register"
    return _json(metadata)


@_endpoint("/oauth/register", 201)
async def _register(gateway: Gateway, request: Request) -> JsonObject:
    if not await clients.takes_dynamic(gateway.work(writable=False)):
        raise NotFound("dynamic registration is off")
    try:
        metadata = parse_untrusted(await request.body())
        if not isinstance(metadata, dict):
            raise Invalid("Send a JSON object.")
        method = metadata.get("token_endpoint_auth_method")
        secret = secrets.token_urlsafe(32) if method in _METHODS[1:] else None
        client = clients.from_metadata(metadata, secret and fingerprint(secret))
        client_id = clients.dynamic_id(client)
    except (Invalid, TooLarge) as fault:
        redirect = str(fault).startswith("redirect_uris")
        error = "invalid_redirect_uri" if redirect else "invalid_client_metadata"
        raise Refusal(error, str(fault)) from None
    return {
        "client_id": client_id,
        **client.model_dump(exclude={"secret_sha256"}),
        **({"client_secret": secret, "client_secret_expires_at": 0} if secret else {}),
        "token_endpoint_auth_method": method if secret else "none",
        "grant_types": _GRANT_TYPES,
        "response_types": ["code"],
    }


async def _form(request: Request) -> Form:
    """Its fields, with the client's id and secret wherever they were sent."""
    pairs = parse_qsl((await request.body()).decode(errors="replace"))
    if len(form := dict(pairs)) != len(pairs):
        raise Refusal("invalid_request", "A parameter is given twice.")
    scheme, _, packed = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        try:
            name, secret = base64.b64decode(packed).decode().split(":", 1)
        except ValueError:
            raise Refusal("invalid_client", "The Authorization header is damaged.") from None
        form |= {"client_id": unquote_plus(name), "client_secret": unquote_plus(secret)}
    return form


def _required(form: Form, name: str) -> str:
    if name not in form:
        raise Refusal("invalid_request", f"{name} is required, in a URL-encoded form.")
    return form[name]


async def _grant(gateway: Gateway, form: Form, token: str) -> Row | None:
    """The grant that a code or token belongs to, if that is the calling client's."""
    grant = await gateway.work(writable=False).db.row(
        """SELECT * FROM oauth_grants WHERE client = ?2
           AND (code = ?1 OR agent = (SELECT agent FROM oauth_tokens WHERE sha256 = ?1))""",
        *(fingerprint(token), _required(form, "client_id")),
    )
    if grant and grant["secret"] not in (None, fingerprint(form.get("client_secret", ""))):
        raise Refusal("invalid_client", "The client's secret is wrong.")
    return grant


def _person(gateway: Gateway, grant: Row) -> Chain:
    return Chain((gateway.use(Identity).principals[grant["agent"]].chain.person,))


def _proves(form: Form, grant: Row) -> bool:
    digest = hashlib.sha256(_required(form, "code_verifier").encode()).digest()
    return bool(
        base64.urlsafe_b64encode(digest).decode().rstrip("=") == grant["challenge"]
        and form.get("redirect_uri") in (None, grant["redirect_uri"])
    )


@_endpoint("/oauth/token")
async def _token(gateway: Gateway, request: Request) -> JsonObject:
    form = await _form(request)
    if _required(form, "grant_type") not in _GRANT_TYPES:
        raise Refusal("unsupported_grant_type", f"Use {' or '.join(_GRANT_TYPES)}.")
    work, by_code = gateway.work(), form["grant_type"] == "authorization_code"
    if not is_ours(work, form.get("resource")):
        raise Refusal("invalid_target", f"resource must be {resource_of(work)}.")
    given = _required(form, "code" if by_code else "refresh_token")
    grant = await _grant(gateway, form, given)
    if grant is None:
        raise Refusal("invalid_grant", _GONE)
    identity = gateway.use(Identity)
    stands = _proves(form, grant) if by_code else identity.check(given, "refresh", work.now)
    if not stands:
        raise Refusal("invalid_grant", _GONE)
    access, refresh = (f"vyre_{kind}_{secrets.token_urlsafe(32)}" for kind in ("at", "rt"))
    exchange = tokens.Exchange(
        agent=grant["agent"],
        given="code" if by_code else "refresh token",
        given_sha256=fingerprint(given),
        access_sha256=fingerprint(access),
        refresh_sha256=fingerprint(refresh),
    )
    try:
        reply = await gateway.call(_person(gateway, grant), "oauth.exchange", dict(exchange))
    except NotFound:
        raise Refusal("invalid_grant", _GONE) from None
    if not (reply.result and reply.result["issued"]):
        raise Refusal("invalid_grant", _GONE)
    return {
        "access_token": access,
        "token_type": "Bearer",
        "expires_in": ACCESS_LIFE // limits.SECOND,
        "refresh_token": refresh,
        "scope": grant["scope"],
    }


@_endpoint("/oauth/revoke")
async def _revoke(gateway: Gateway, request: Request) -> JsonObject:
    form, identity, now = await _form(request), gateway.use(Identity), gateway.now()
    token = _required(form, "token")
    grant = await _grant(gateway, form, token)
    if grant and (identity.check(token, "refresh", now) or identity.check(token, "bearer", now)):
        await gateway.call(_person(gateway, grant), "oauth.end", {"agent": grant["agent"]})
    return {}
