"""Erasing records in the bin for good, which a person signs."""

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
from vyre_modules.records.manifest import RECORDS, module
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
