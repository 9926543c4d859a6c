"""Sealed values: kept encrypted, shown only to a person who asks, and released only for sending."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from vyre_kernel.contract import (
    Args,
    Call,
    Conflict,
    Invalid,
    JsonObject,
    Kind,
    Need,
    NotFound,
    Row,
    Seal,
)
from vyre_modules.records.fields import Column
from vyre_modules.records.manifest import RECORDS, module
from vyre_modules.records.table import Table

IN_HISTORY = '"(sealed)"'
_AT_ONCE = 1000

Reference = Annotated[str, Field(max_length=200)]


def close(call: Call, record: str, field: Column, version: int, value: str) -> str:
    """The stored form: the record's version when the value was set, and the value, encrypted."""
    sealed = call.use(Seal).close(value.encode(), f"{record}/{field.id}/{version}")
    return f"{version}:{b64encode(sealed).decode()}"


class Pin(Args):
    reference: Reference
    """The text in a record's {"sealed": ...}."""
    version: int | None = None
    """Fail unless the value is still this one."""
    label: str = ""


async def _find(call: Call, reference: str) -> tuple[Table, Row, Column]:
    record, _, key = reference.partition(".")
    table, row = await Table.holding(call, record)
    field = table.field(key, "sealed")
    if not table.shows(row, field):
        raise NotFound("the field may not be read in this record")
    if field.kind != "sealed":
        raise Invalid(f"sealed: {field.key} is not sealed, so write its value as it is")
    return table, row, field


async def _needs(call: Call, references: Sequence[str]) -> Sequence[Need]:
    found = [await _find(call, reference) for reference in references]
    return [table.need(Kind.READ, row, field) for table, row, field in found]


async def _open(call: Call, pin: Pin) -> str:
    _, row, field = await _find(call, pin.reference)
    version, _, sealed = (row[field.id] or "0:").partition(":")
    gone = not sealed or (pin.version and row["binned"] is not None)
    if gone or pin.version not in (None, int(version)):
        raise Conflict(f"The sealed value of {field.name} has changed or is gone.")
    return call.use(Seal).open(b64decode(sealed), f"{row['id']}/{field.id}/{version}").decode()


async def _one(call: Call, args: Pin) -> Sequence[Need]:
    return await _needs(call, [args.reference])


@module.tool(kind=Kind.READ, resource=RECORDS, needs=_one, person_only=True)
async def reveal(call: Call, args: Pin) -> JsonObject:
    """Show one sealed value. The log records that you looked."""
    return {"value": await _open(call, args)}


class References(Args):
    references: Annotated[list[Reference], Field(min_length=1, max_length=_AT_ONCE)]


async def _referenced(call: Call, args: References) -> Sequence[Need]:
    return await _needs(call, args.references)


@module.tool(kind=Kind.READ, resource=RECORDS, needs=_referenced, internal=True)
async def pin(call: Call, args: References) -> JsonObject:
    """Say which version of each sealed value a request would send, and what to call it."""
    pins = []
    for reference in args.references:
        table, row, field = await _find(call, reference)
        if row[field.id] is None or row["binned"] is not None:
            raise Invalid(f"sealed: {reference} is empty, or its record is in the bin")
        version = int(row[field.id].partition(":")[0])
        label = f"{field.name} of {table.title(row)}"
        pins.append(Pin(reference=reference, version=version, label=label).model_dump())
    return {"pins": pins}


class Pins(Args):
    pins: Annotated[list[Pin], Field(min_length=1, max_length=_AT_ONCE)]


async def _pinned(call: Call, args: Pins) -> Sequence[Need]:
    return await _needs(call, [one.reference for one in args.pins])


@module.tool(kind=Kind.READ, resource=RECORDS, needs=_pinned, internal=True)
async def unseal(call: Call, args: Pins) -> JsonObject:
    """Give pinned values to a module that sends them, or that seals what it makes of them."""
    return {"values": [await _open(call, one) for one in args.pins]}
