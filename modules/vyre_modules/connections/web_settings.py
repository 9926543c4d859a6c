"""How a connection over HTTP signs in: by header, by basic authentication, or by OAuth 2."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from vyre_adapters.http import Login, checked_url
from vyre_adapters.web_addresses import Certificates, Placeholder, destination_of
from vyre_kernel.contract import ISSUED, PLACEHOLDER, Args, placeholder
from vyre_modules.connections.settings import (
    MAIN,
    USE_THE_VAULT,
    Endpoint,
    Settings,
    Short,
    named_in,
)

TOKEN = "token"  # The endpoint that gives OAuth tokens.
ACCESS, REFRESH = f"{ISSUED}access", f"{ISSUED}refresh"

_CREDENTIAL_HEADER = re.compile(r"auth|cookie|token|secret|password|key$", re.IGNORECASE)
_TRANSPORT_HEADERS = {"host", "connection", "content-length", "transfer-encoding", "upgrade", "te"}
_SET_BY_VYRE = {"client_id", "redirect_uri", "response_type", "scope", "state", "code_challenge"}


def _header_name(name: str) -> str:
    if name.lower() in _TRANSPORT_HEADERS:
        raise ValueError(f"{name} is set by Vyre")
    return name


def _headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if _CREDENTIAL_HEADER.search(name) and not PLACEHOLDER.search(value):
            raise ValueError(f"{name} looks like a credential: {USE_THE_VAULT}")
        if "{{" in PLACEHOLDER.sub("", value):
            raise ValueError(f"{name} has a broken placeholder; write {{{{vault:NAME}}}}")
    return headers


def without_query(url: str, advice: str) -> str:
    if urlsplit(url).query:
        raise ValueError(f"takes no query; {advice}")
    return url


HeaderName = Annotated[
    str, Field(pattern=r"^[A-Za-z0-9!#$%&'*+.^_`|~-]{1,100}$"), AfterValidator(_header_name)
]
Url = Annotated[Short, AfterValidator(checked_url)]


class Basic(Args):
    username: Short | None = None
    """With personal accounts, leave it out and each person gives their own."""
    password: Placeholder | Literal[""] = ""

    @model_validator(mode="after")
    def _has_a_secret(self) -> Self:
        if not named_in(self.username, self.password):
            raise ValueError(f"password: {USE_THE_VAULT}")
        return self


class OAuth(Args):
    authorize_url: Annotated[Url, AfterValidator(partial(without_query, advice="use parameters"))]
    token_url: Url
    client_id: Annotated[Short, Field(min_length=1)]
    client_secret: Placeholder | None = None
    client_auth: Literal["form", "basic"] = "form"
    """How the token endpoint takes the client's secret."""
    scopes: Annotated[list[Short], Field(max_length=50)] = []
    parameters: Annotated[dict[Short, Short], Field(max_length=10)] = {}
    """More for the sign-in page, such as `access_type`."""
    resource: Short | None = None
    """The resource indicator of RFC 8707, for a server that wants one."""

    @model_validator(mode="after")
    def _leaves_the_protocol_alone(self) -> Self:
        if taken := _SET_BY_VYRE & self.parameters.keys():
            raise ValueError(f"parameters: {min(taken)} is set by Vyre")
        return self


class WebSettings(Settings):
    """A type of connection that speaks HTTP extends this, and says its `address`."""

    headers: Annotated[dict[HeaderName, Short], Field(max_length=30), AfterValidator(_headers)] = {}
    basic: Basic | None = None
    oauth: OAuth | None = None
    ca: Certificates | None = None
    """A certificate authority to trust in place of the system's, in PEM form."""

    def address(self) -> str:
        raise NotImplementedError

    @model_validator(mode="after")
    def _one_login(self) -> Self:
        by_header = "authorization" in map(str.lower, self.headers)
        if by_header + bool(self.basic) + bool(self.oauth) > 1:
            raise ValueError("give one of basic, oauth and an Authorization header")
        if self.accounts == "shared" and self.basic and self.basic.username is None:
            raise ValueError("basic.username: required")
        if self.accounts == "personal" and not self.own_secrets():
            raise ValueError("accounts: personal needs oauth, or a secret for each person to give")
        return self

    def login(self) -> Login:
        bearer = {"Authorization": f"Bearer {placeholder(ACCESS)}"} if self.oauth else {}
        basic = (self.basic.username or "", self.basic.password) if self.basic else None
        return Login(self.headers | bearer, basic, authority=self.ca)

    def endpoints(self) -> dict[str, Endpoint]:
        login = self.login()
        secrets = named_in(*login.headers.values(), *(login.basic or ()))
        found = {MAIN: Endpoint(*destination_of(self.address()), secrets)}
        if self.oauth:
            secrets = named_in(self.oauth.client_secret) | {REFRESH}
            found[TOKEN] = Endpoint(*destination_of(self.oauth.token_url), secrets)
        return found

    def typed_secrets(self) -> frozenset[str]:
        return frozenset() if self.oauth else super().typed_secrets()

    def own_secrets(self) -> frozenset[str]:
        return frozenset({ACCESS, REFRESH}) if self.oauth else self.typed_secrets()

    def asks(self) -> tuple[str, ...]:
        return ("username",) if self.basic and self.basic.username is None else ()

    def for_account(self, details: Mapping[str, str | bool]) -> Self:
        if not (self.basic and details):
            return self
        return self.model_copy(update={"basic": self.basic.model_copy(update=details)})

    def login_terms(self) -> object:
        return super().login_terms(), self.address(), self.ca, self.oauth


def oauth_of(settings: Settings) -> OAuth | None:
    return settings.oauth if isinstance(settings, WebSettings) else None
