"""What a person says to define an MCP connection: a server, and which of its tools exist."""

import re
from functools import cached_property
from hashlib import sha256
from json import dumps
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, TypeAdapter, model_validator

from vyre_kernel.contract import ANY_HOST, PLACEHOLDER, Args, Host, JsonObject, limits, to_json
from vyre_modules.connections.settings import (
    MAIN,
    USE_THE_VAULT,
    Endpoint,
    OperationKind,
    OperationName,
    Settings,
    Short,
    named_in,
)
from vyre_modules.connections.web_settings import Url, WebSettings

MOST_OPERATIONS = 500
DISCOVERY = "discovery"  # The endpoint over which a server's OAuth settings are found.
_SCHEMA_BYTES = 64 * limits.KIB
_CREDENTIAL = re.compile(
    r"token|secret|passw|credential|cookie|api_?key|(^|[_-])(key|pat|dsn|pass|auth|authorization)$",
    re.IGNORECASE,
)


def is_credential(name: str, value: str) -> bool:
    """Whether a setting is one by its name, or holds an address with a password."""
    named = _CREDENTIAL.search(name) and not value.startswith(("/", "http://", "https://"))
    long_enough = len(value.strip()) >= limits.SECRET_MIN_LENGTH
    return bool((named and long_enough) or re.search(r"://[^/@\s]*:[^/@\s]+@", value))


def _signable(value: Any) -> Any:
    """A signature covers numbers as doubles, and some schemas give the bounds of an int64."""
    if isinstance(value, dict):
        return {name: _signable(value[name]) for name in sorted(value)}
    if isinstance(value, list):
        return [_signable(item) for item in value]
    if isinstance(value, int | float) and abs(value) >= 2**53:
        return float(max(-1e308, min(value, 1e308)))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _schema(schema: JsonObject) -> JsonObject:
    if len(to_json(schema)) > _SCHEMA_BYTES:
        raise ValueError(f"is larger than the limit of {_SCHEMA_BYTES:,} bytes")
    return dict(_signable(schema))


class Definition(Args):
    """All that a server says of a tool and a model is shown."""

    description: Annotated[str, Field(max_length=20_000)]
    input: Annotated[JsonObject, AfterValidator(_schema)]

    @cached_property
    def digest(self) -> str:
        return sha256(to_json([self.description, self.input])).hexdigest()

    def lines(self) -> list[str]:
        schema = dumps(self.input, indent=2, ensure_ascii=False)
        return [*self.description.split("\n"), "", *schema.split("\n")]


class McpOperation(Args):
    kind: OperationKind
    tool: Annotated[Short, Field(min_length=1, max_length=200)] | None = None
    """The server's name for it, if that is another."""
    description: Annotated[str, Field(max_length=2000)] | None = None
    """Your own words for it, in place of the server's."""
    pinned: Definition | None = None
    """As `connections.discover` gave it. Left out, the server's first answer is pinned."""


def _host_and_port(text: str) -> str:
    parts = re.fullmatch(r"(\[.*\]|[^:]*)(?::(\d{1,5}))?", text.strip())
    if parts is None or not 0 < (port := int(parts[2] or 443)) < 65536:
        raise ValueError("give a host, such as api.example.com or api.example.com:8443")
    host = TypeAdapter(Host).validate_python(parts[1])
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _environment(env: dict[str, str]) -> dict[str, str]:
    for name, value in env.items():
        if is_credential(name, value) and not PLACEHOLDER.search(value):
            raise ValueError(f"{name} looks like a credential: {USE_THE_VAULT}")
    return env


def _command_line(args: list[str]) -> list[str]:
    for before, word in zip(["", *args], args, strict=False):
        option, _, value = (word if "=" in word else f"{before}={word}").partition("=")
        name = option if option.startswith("--") and not value.startswith("-") else ""
        if PLACEHOLDER.search(word) or is_credential(name, value) or is_credential("", word):
            raise ValueError("any user can read a command line, so give a secret in env")
    return args


Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,99}$")]
Folder = Annotated[Short, Field(pattern=r"^/.")]


class McpSettings(WebSettings):
    family = "mcp"

    type: Literal["mcp"]
    url: Url | None = None
    find_oauth: bool = False
    """Lets `connections.find_oauth` read, from any public host, how to sign in to the server."""
    command: Annotated[Short, Field(min_length=1)] | None = None
    """In place of `url`: a program to run in the sandbox."""
    args: Annotated[list[Short], Field(max_length=100), AfterValidator(_command_line)] = []
    env: Annotated[dict[Variable, Short], Field(max_length=50), AfterValidator(_environment)] = {}
    hosts: Annotated[
        list[Annotated[Short, AfterValidator(_host_and_port)]], Field(max_length=20)
    ] = []
    """All that the program may reach, each as HOST or HOST:PORT."""
    folders: Annotated[dict[Folder, Literal["read", "write"]], Field(max_length=20)] = {}
    """All that it sees of this machine, besides the system's programs."""
    operations: Annotated[dict[OperationName, McpOperation], Field(max_length=MOST_OPERATIONS)] = {}

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if bool(self.url) == bool(self.command):
            raise ValueError("give either url or command")
        foreign = ("headers", "basic", "oauth", "ca", "find_oauth")
        for name in ("args", "env", "hosts", "folders") if self.url else foreign:
            if getattr(self, name):
                raise ValueError(f"{name}: only goes with {'command' if self.url else 'url'}")
        if re.search(r"[?&][^=&]*(key|token|secret)=", self.url or "", re.IGNORECASE):
            raise ValueError("url: holds a credential; give it in headers")
        return self

    def address(self) -> str:
        return self.url or ""

    def endpoints(self) -> dict[str, Endpoint]:
        if self.url:
            anywhere = {DISCOVERY: Endpoint(ANY_HOST, 443, frozenset())} if self.find_oauth else {}
            return super().endpoints() | anywhere
        # The program holds its secrets, so each must be allowed to go to all of its hosts.
        secrets, found = named_in(*self.env.values()), {}
        for target in self.hosts:
            host, _, port = target.rpartition(":")
            found[target] = Endpoint(host.strip("[]"), int(port), secrets)
        first = next((place.host for place in found.values()), "localhost")
        return {MAIN: Endpoint(first, 0, secrets), **found}

    def login_terms(self) -> object:
        return super().login_terms(), self.command, self.args, self.env, self.folders

    def tool_of(self, operation: str) -> str:
        return self.operations[operation].tool or operation

    def unpinned(self) -> list[str]:
        return [name for name, operation in self.operations.items() if operation.pinned is None]

    def pinning(self, definitions: dict[str, Definition]) -> Self:
        pinned = {
            name: self.operations[name].model_copy(update={"pinned": definition})
            for name, definition in definitions.items()
        }
        return self.model_copy(update={"operations": self.operations | pinned})

    def following(self, earlier: Settings) -> Self:
        """A change of settings keeps the pins, or it would approve what nobody has seen."""
        assert isinstance(earlier, McpSettings)
        pins = {earlier.tool_of(name): one.pinned for name, one in earlier.operations.items()}
        kept = {
            name: pin
            for name, one in self.operations.items()
            if one.pinned is None and (pin := pins.get(self.tool_of(name)))
        }
        return self.pinning(kept)
