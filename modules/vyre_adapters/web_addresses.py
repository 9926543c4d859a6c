"""Web addresses as arguments. Each is read once, and what is sent is rebuilt from the reading."""

import ipaddress
import ssl
from typing import Annotated, NamedTuple
from urllib.parse import quote, unquote_to_bytes, urlsplit

from pydantic import AfterValidator, Field, TypeAdapter

from vyre_kernel.contract import PLACEHOLDER, Call, Host, Invalid, Route

URL_LENGTH = 4096
_PORTS = {"http": 80, "https": 443}
_HOST: TypeAdapter[str] = TypeAdapter(Host)


class Address(NamedTuple):
    scheme: str
    host: str
    port: int
    target: str  # The path and the query, encoded.

    @property
    def endpoint(self) -> str:
        """The host, with the port unless that is 443. Approved hosts are kept in this form."""
        return self._location(443)

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self._location(_PORTS[self.scheme])}{self.target}"

    def _location(self, usual_port: int) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == usual_port else f"{host}:{self.port}"

    def refuse_secrets(self, call: Call) -> None:
        for form in (self.url.encode(), unquote_to_bytes(self.url)):
            call.refuse_secrets(form, "url")


def destination_of(address: str) -> tuple[str, int]:
    url = urlsplit(address)
    return url.hostname or "", url.port or (443 if url.scheme == "https" else 80)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def read_address(text: str) -> Address:
    """Raises `ValueError`. A fragment is dropped, since it is never sent."""
    if len(text) > URL_LENGTH:
        raise ValueError(f"an address has at most {URL_LENGTH:,} characters")
    try:
        url = urlsplit(text.strip())
        host, port = _HOST.validate_python(url.hostname or ""), url.port or _PORTS[url.scheme]
    except (ValueError, KeyError):
        url = None
    if url is None or url.scheme not in _PORTS:
        raise ValueError("give a web address, such as https://example.com/page")
    if url.username is not None:
        raise ValueError("leave the user name and password out of the address")
    target = (url.path or "/") + (f"?{url.query}" if url.query else "")
    return Address(url.scheme, host, port, quote(target, safe="%/?:@!$&'()*+,;=[]~"))


def address_of(text: str) -> Address:
    try:
        return read_address(text)
    except ValueError as fault:
        raise Invalid(f"url: {fault}") from None


def route_to(endpoint: str, private: bool) -> Route:
    address = read_address(f"https://{endpoint}")
    return Route(host=address.host, port=address.port, private=private)


def _endpoint(text: str) -> str:
    """A pasted https://example.com/ is taken for its host."""
    try:
        address = read_address(text if "://" in text else f"https://{text.strip()}")
    except ValueError:
        address = None
    if address is None or address.target != "/":
        raise ValueError("give a host such as example.com or example.com:8443, with no path or *")
    return address.endpoint


def secure_address(text: str) -> Address:
    """One that a secret may be sent to. Raises `ValueError`."""
    address = read_address(text)
    if address.scheme != "https" and not is_loopback(address.host):
        raise ValueError("must start with https://, unless the host is this machine")
    if "{" in text:
        raise ValueError("takes no placeholder")
    return address


def _base_url(text: str) -> str:
    address = secure_address(text)
    if "?" in address.target:
        raise ValueError("must have no query")
    return address.url.rstrip("/")


def _certificates(pem: str) -> str:
    if "PRIVATE KEY" in pem:
        raise ValueError("holds a private key; give the certificate alone")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ssl.SSLError, TypeError, ValueError):
        raise ValueError("give a certificate in PEM form") from None
    return pem


def _placeholder(text: str) -> str:
    if not PLACEHOLDER.fullmatch(text):
        raise ValueError("store it with `vyre vault put`, and give {{vault:NAME}}")
    return text


Endpoint = Annotated[str, AfterValidator(_endpoint)]
BaseUrl = Annotated[str, AfterValidator(_base_url)]
Certificates = Annotated[str, Field(max_length=20_000), AfterValidator(_certificates)]
Placeholder = Annotated[str, AfterValidator(_placeholder)]
