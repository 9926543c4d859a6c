"""Erasing for good, of records in the bin or of a whole type, which a person signs."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from vyre_kernel.contract import (
    Access,
    Args,
    Call,
    Conflict,
    Content,
    Id,
    JsonObject,
    Kind,
    Need,
)
from vyre_modules.records import catalog
from vyre_modules.records.manifest import RECORDS, OneType, module
from vyre_modules.records.shaping import at_rest, managed
from vyre_modules.records.table import Table
from vyre_modules.records.writing import READS


class Doomed(Args):
    ids: Annotated[list[Id], Field(min_length=1, max_length=200)]
    """Records that are in the bin."""


class Pinned(Args):
    id: str
    version: int


class Erasure(Content):
    """It names no value, since a request stays in the log."""

    records: list[Pinned]


async def _may_erase(call: Call, args: Doomed) -> Sequence[Need]:
    """Without attributes, which are values: a hold keeps its needs after the record is gone."""
    held = [await Table.holding(call, record) for record in args.ids]
    needs = (need for table, row in held for need in table.whole(Kind.DELETE, row))
    return [need._replace(attributes={}) for need in needs]


async def _prepare_erasure(call: Call, args: Doomed) -> Erasure:
    held = [await Table.holding(call, record) for record in dict.fromkeys(args.ids)]
    for _, row in held:
        if row["binned"] is None:
            raise Conflict(f"ids: {row['id']} is not in the bin. Move it there first.")
    names = ", ".join(dict.fromkeys(table.type.name for table, _ in held))
    many = f"{len(held)} records" if len(held) > 1 else "a record"
    pinned = [Pinned(id=row["id"], version=row["version"]) for _, row in held]
    return Erasure(title=f"Erase {many} of {names} for good", records=pinned)


@module.tool(
    kind=Kind.DELETE,
    resource=RECORDS,
    needs=_may_erase,
    prepare=_prepare_erasure,
    local=True,
    also=READS,
)
async def erase(call: Call, erasure: Erasure) -> JsonObject:
    """Ask to erase records in the bin for good, with their history."""
    indexes = set()
    for pinned in erasure.records:
        table, row = await Table.holding(call, pinned.id)
        if row["version"] != pinned.version:
            raise Conflict(f"{pinned.id} has changed since this was asked.")
        kind, resource = table.type, f"{table.type.resource}/{pinned.id}"
        await call.db.execute(f"DELETE FROM {kind.table} WHERE id = ?", pinned.id)
        past = "DELETE FROM record_changes WHERE type = ? AND record = ?"
        await call.db.execute(past, kind.id, pinned.id)
        await call.use(Access).revoke_under(call, resource)
        call.emit("record.erased", resource, type=kind.name, id=pinned.id)
        indexes.add(f"{kind.table}_words")
    for index in indexes:  # Until it is merged, the index keeps the words of deleted rows.
        await call.db.execute(f"INSERT INTO {index} ({index}) VALUES ('optimize')")
    return {"erased": len(erasure.records)}


class TypeErasure(Content):
    type: str
    records: int


async def _may_erase_type(call: Call, args: OneType) -> Sequence[Need]:
    needs = await managed(call, args)
    return [*needs, Need(Kind.DELETE, needs[0].resource)]


async def _prepare_type_erasure(call: Call, args: OneType) -> TypeErasure:
    kind = await at_rest(call, args.type)
    for other in await catalog.every(call):
        if other.id != kind.id and any(field.to == kind.id for field in other.fields):
            raise Conflict(f"Another type links to {kind.name}. Remove that field first.")
    ((count,),) = await call.db.rows(f"SELECT count(*) FROM {kind.table}")
    title = f"Erase {kind.name} and all its records for good"
    return TypeErasure(title=title, type=kind.id, records=count)


@module.tool(
    kind=Kind.DELETE,
    resource=RECORDS,
    needs=_may_erase_type,
    prepare=_prepare_type_erasure,
    local=True,
    person_only=True,
)
async def erase_type(call: Call, erasure: TypeErasure) -> JsonObject:
    """Erase a type for good, with its records and their history."""
    if await _prepare_type_erasure(call, OneType(type=erasure.type)) != erasure:
        raise Conflict("The type's name or its number of records has changed since this was asked.")
    kind = await catalog.find(call, erasure.type)
    await catalog.drop(call, kind)
    await call.use(Access).revoke_under(call, kind.resource)
    call.emit("record_type.erased", kind.resource, name=kind.name)
    return {}
