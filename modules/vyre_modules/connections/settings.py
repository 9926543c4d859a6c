"""What a person says to define a connection of each type."""

import re
import ssl
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError, model_validator

from vyre_kernel.contract import (
    PLACEHOLDER,
    Args,
    Host,
    JsonObject,
    Line,
    destination_of,
    is_loopback,
)
from vyre_modules.connections.addresses import EmailAddress

PARAMETER = re.compile(r"\{([A-Za-z_][A-Za-z0-9_-]*)\}")
_PATH = re.compile(r"(/([A-Za-z0-9._~!$&'()*+,;=:@-]|%[0-9A-Fa-f]{2})*)*")
_CREDENTIAL_HEADER = re.compile(r"auth|cookie|token|secret|password|key$", re.IGNORECASE)
_TRANSPORT_HEADERS = {"host", "connection", "content-length", "transfer-encoding", "upgrade", "te"}
_USE_THE_VAULT = "keep it in the vault, and write {{vault:NAME}} here"


def _from_the_vault(text: str) -> str:
    if not PLACEHOLDER.fullmatch(text):
        raise ValueError(_USE_THE_VAULT)
    return text


def _certificates(pem: str) -> str:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ssl.SSLError, TypeError, ValueError):
        raise ValueError("not a certificate in PEM form") from None
    if "PRIVATE KEY" in pem:
        raise ValueError("holds a private key; give the certificate alone")
    return pem


def _path(path: str) -> str:
    plain = PARAMETER.sub("x", path)
    if not _PATH.fullmatch(plain) or {".", ".."} & set(
        plain.lower().replace("%2e", ".").split("/")
    ):
        raise ValueError("give a path such as /orders/{id}, with no query and no dot segment")
    return path


def _base_url(text: str) -> str:
    try:
        url = urlsplit(text.strip())
        host, port = TypeAdapter(Host).validate_python(url.hostname or ""), url.port
    except (ValueError, ValidationError):
        raise ValueError("give an address such as https://api.example.com") from None
    if url.scheme != "https" and not (url.scheme == "http" and is_loopback(host)):
        raise ValueError("must start with https://, or http:// for this machine")
    if "@" in url.netloc or url.query or url.fragment or "{" in url.path or port == 0:
        raise ValueError("takes no user, query or placeholder; authentication goes in headers")
    authority = (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")
    return f"{url.scheme}://{authority}{_path(url.path).rstrip('/')}"


def _headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if name.lower() in _TRANSPORT_HEADERS:
            raise ValueError(f"{name} is set by Vyre")
        if _CREDENTIAL_HEADER.search(name) and not PLACEHOLDER.search(value):
            raise ValueError(f"{name} looks like a credential: {_USE_THE_VAULT}")
        if "{{" in PLACEHOLDER.sub("", value):
            raise ValueError(f"{name} has a broken placeholder; write {{{{vault:NAME}}}}")
    return headers


Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_-]{0,31}$")]
HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9!#$%&'*+.^_`|~-]{1,100}$")]
Authority = Annotated[str, Field(max_length=20_000), AfterValidator(_certificates)]
Short = Annotated[Line, Field(max_length=2000)]


class MailboxSettings(Args):
    name: Name
    type: Literal["mailbox"]
    sender: EmailAddress = Field(default="Vyre <vyre@localhost>", alias="from")


class SmtpServer(Args):
    host: Host
    port: Annotated[int, Field(ge=1, le=65535)] = 587
    security: Literal["starttls", "tls", "none"] = "starttls"
    username: Short | None = None
    password: Annotated[str, AfterValidator(_from_the_vault)] | None = None
    ca: Authority | None = None
    """A certificate authority to trust in place of the system's, in PEM form."""

    @model_validator(mode="before")
    @classmethod
    def _usual_port(cls, given: object) -> object:
        if isinstance(given, dict) and given.get("security") == "tls":
            return {"port": 465, **given}
        if isinstance(given, dict) and given.get("port") == 465:
            return {"security": "tls", **given}
        return given

    @model_validator(mode="after")
    def _safe(self) -> Self:
        if self.security == "none" and not is_loopback(self.host):
            raise ValueError("security: none is only for a server on this machine")
        if (self.username is None) != (self.password is None):
            raise ValueError("username and password go together")
        return self

    def destination(self) -> tuple[str, int]:
        return self.host, self.port

    def secret_names(self) -> set[str]:
        return set(PLACEHOLDER.findall(f"{self.username} {self.password}"))


class SmtpSettings(SmtpServer):
    name: Name
    type: Literal["smtp"]
    sender: EmailAddress = Field(alias="from")


class Operation(Args):
    kind: Literal["read", "draft", "change", "send", "spend", "delete"]
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"]
    path: Annotated[str, Field(min_length=1, max_length=1000), AfterValidator(_path)]
    description: Annotated[str, Field(max_length=2000)] | None = None
    input: JsonObject | None = None
    """A JSON Schema for its arguments."""

    @model_validator(mode="after")
    def _kind_fits_method(self) -> Self:
        if self.kind == "read" and self.method not in ("GET", "POST"):
            raise ValueError(f"kind: a {self.method} is not a read")
        return self


OperationName = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,47}$")]


class HttpSettings(Args):
    name: Name
    type: Literal["http"]
    base_url: Annotated[Short, AfterValidator(_base_url)]
    headers: Annotated[dict[HeaderName, Short], Field(max_length=30), AfterValidator(_headers)] = {}
    operations: Annotated[dict[OperationName, Operation], Field(min_length=1, max_length=200)]
    ca: Authority | None = None
    """A certificate authority to trust in place of the system's, in PEM form."""

    def destination(self) -> tuple[str, int]:
        return destination_of(self.base_url)

    def secret_names(self) -> set[str]:
        return set(PLACEHOLDER.findall(" ".join(self.headers.values())))


Settings = Annotated[MailboxSettings | SmtpSettings | HttpSettings, Field(discriminator="type")]
