"""What a person says to define an HTTP connection and its operations."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from vyre_kernel.contract import Args, JsonObject, Line
from vyre_modules.connections.settings import OperationKind, OperationName
from vyre_modules.connections.web_settings import HeaderName, Url, WebSettings, without_query

PARAMETER = re.compile(r"\{([A-Za-z_][A-Za-z0-9_.-]*)\}")
MOST_OPERATIONS = 200
_PATH = re.compile(r"(/([A-Za-z0-9._~!$&'()*+,;=:@-]|%[0-9A-Fa-f]{2})*)*")


def _path(path: str) -> str:
    plain = PARAMETER.sub("x", path)
    segments = plain.lower().replace("%2e", ".").split("/")
    if not _PATH.fullmatch(plain) or {".", ".."} & set(segments):
        raise ValueError("give a path such as /orders/{id}, with no query and no dot segment")
    return path


def base_url(url: str) -> str:
    _path(urlsplit(without_query(url, "authentication goes in headers")).path)
    return url.rstrip("/")


Word = Annotated[Line, Field(min_length=1, max_length=200)]
Currency = Annotated[str, Field(pattern=r"^[A-Z]{3}$")]


class Success(Args):
    """For a service that answers 200 when it fails. A field may be a path, as in `error.code`."""

    field: Word
    equals: bool | int | Word = True
    error: Word | None = None
    """The field that says what went wrong."""
    unknown: Annotated[list[Word], Field(max_length=20)] = []
    """Errors after which it may have happened all the same."""


class Amount(Args):
    field: Word
    units: Literal["minor", "major"]
    """Whether 1250 means 12.50 (`minor`) or 1,250.00 (`major`)."""
    currency: Currency | None = None
    currency_field: Word | None = None
    decimals: dict[Currency, Annotated[int, Field(ge=0, le=8)]] = {}
    """Where the service departs from ISO 4217."""
    absent: Word | None = None
    """What it means when no amount is given."""


class Card(Args):
    """What the approver reads first. Every field that is sent is still shown below it."""

    title: Word | None = None
    amount: Amount | None = None
    to: Word | None = None
    """The argument that says who gets it."""
    text: Word | None = None
    """The argument that holds the words."""


class Operation(Args):
    kind: OperationKind
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"]
    path: Annotated[str, Field(min_length=1, max_length=1000), AfterValidator(_path)]
    description: Annotated[str, Field(max_length=2000)] | None = None
    input: JsonObject | None = None
    """A JSON Schema for its arguments."""
    encoding: Literal["json", "form", "nested_form"] = "json"
    """`form` repeats the name for a list. `nested_form` writes `items[0][price]`."""
    query: Annotated[list[Word], Field(max_length=200)] | None = None
    """Arguments that go in the query, although it has a body."""
    body: Word | None = None
    """The one argument that is the whole body. The others then go in the query."""
    success: Success | None = None
    idempotency_header: HeaderName | None = None
    """A header that carries one key on every try of the same request."""
    card: Card | None = None

    @model_validator(mode="after")
    def _kind_fits_method(self) -> Self:
        if self.kind == "read" and self.method not in ("GET", "POST"):
            raise ValueError(f"kind: a {self.method} is not a read")
        return self


class HttpSettings(WebSettings):
    family = "http"

    type: Literal["http"]
    base_url: Annotated[Url, AfterValidator(base_url)]
    operations: Annotated[
        dict[OperationName, Operation], Field(min_length=1, max_length=MOST_OPERATIONS)
    ]
    test: OperationName | None = None
    """The read that tests the connection. It needs no arguments."""

    @model_validator(mode="after")
    def _test_is_a_read(self) -> Self:
        if self.test and getattr(self.operations.get(self.test), "kind", None) != "read":
            raise ValueError("test: name one of the operations that is a read")
        return self

    def address(self) -> str:
        return self.base_url
