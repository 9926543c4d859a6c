"""The base models for what a tool takes, and for what a person signs."""

import ipaddress
import re
from typing import Annotated

import idna
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
)

from vyre_kernel.errors import Invalid
from vyre_kernel.limits import KIB, SECRET_MIN_LENGTH

ANY_HOST = "*"
_SHOWN_FAULTS = 5


class Args(BaseModel):
    """A tool's arguments. Nothing is coerced, and an unknown field is an error."""

    model_config = ConfigDict(
        strict=True,
        extra="forbid",
        frozen=True,
        defer_build=True,
        hide_input_in_errors=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
    )


class Route(Args):
    """Where an act goes, and which secrets go with it: by version, or None for the newest."""

    host: str  # A channel may have ANY_HOST, and then carries no secret.
    port: int
    secrets: dict[str, int | None] = {}
    private: bool = False  # Whether a name may resolve to an address that is not public.


class Content(Args):
    """Everything that an act will do, resolved. It is shown, signed, and run from alone."""

    title: str
    route: Route | None = None
    channels: dict[str, Route] | None = None  # What an admin act opens, by id.

    @classmethod
    def __pydantic_init_subclass__(cls, **options: object) -> None:
        if {"tool", "salt"} & {field.alias or name for name, field in cls.model_fields.items()}:
            raise TypeError(f"{cls.__name__}: the kernel signs its own `tool` and `salt`")


def _host(text: str) -> str:
    try:
        return str(ipaddress.ip_address(text.strip().removeprefix("[").removesuffix("]")))
    except ValueError:
        pass
    try:
        name = idna.encode(text.strip().removesuffix("."), uts46=True).decode()
    except idna.IDNAError:
        name = ""
    # A last label that is a number would be read as an address, in some other spelling.
    if not name or re.search(r"(^|\.)(\d+|0x[0-9a-f]*)$", name):
        raise ValueError("give a host name or address, with no scheme, port, path or wildcard")
    return name


def _one_line(text: str) -> str:
    if re.search("[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029]", text):
        raise ValueError("must be one line, with no line break or control character")
    return text


def _long_enough(value: str) -> str:
    if len(value.strip()) < SECRET_MIN_LENGTH:
        raise ValueError(f"a secret needs {SECRET_MIN_LENGTH} characters, or it cannot be scrubbed")
    return value


# On an argument: the log gets these words in place of its value.
MASKED = PlainSerializer(lambda value: "(secret)", return_type=str)

Id = Annotated[str, Field(min_length=1, max_length=100)]
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
# The SHA-256 of a secret, as the client that keeps the secret worked it out.
Fingerprint = Annotated[str, Field(pattern=r"^[0-9a-fA-F]{64}$"), AfterValidator(str.lower)]
AgentName = Annotated[str, Field(pattern=r"^[A-Za-z0-9]([A-Za-z0-9_. -]{0,62}[A-Za-z0-9])?$")]
Host = Annotated[str, Field(max_length=260), AfterValidator(_host)]
Line = Annotated[str, AfterValidator(_one_line)]
Secret = Annotated[
    str,
    Field(max_length=16 * KIB, json_schema_extra={"writeOnly": True}),
    AfterValidator(_long_enough),
    MASKED,
]


def invalid(error: ValidationError) -> Invalid:
    """Says which fields are wrong and why, and repeats none of their values."""
    faults = error.errors(include_url=False, include_input=False, include_context=False)
    lines = []
    for fault in faults[:_SHOWN_FAULTS]:
        place = "".join(f"[{p}]" if isinstance(p, int) else f".{p[:60]}" for p in fault["loc"])
        why = {"missing": "required", "extra_forbidden": "no such field"}.get(fault["type"])
        why = why or fault["msg"].removeprefix("Value error, ")[:300]
        lines.append(f"{place.removeprefix('.')}: {why}" if place else why)
    if len(faults) > _SHOWN_FAULTS:
        lines.append(f"and {len(faults) - _SHOWN_FAULTS} more")
    return Invalid("; ".join(lines))
