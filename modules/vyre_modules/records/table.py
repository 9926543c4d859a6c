"""One type's records as one caller may see them. Every read and write of a record passes here."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Self

from typing_extensions import TypedDict

from vyre_kernel.contract import (
    Call,
    Invalid,
    JsonObject,
    Kind,
    Need,
    NotFound,
    Row,
    Where,
    iso_time,
    to_json,
)
from vyre_modules.records import catalog, fields
from vyre_modules.records.catalog import RecordType
from vyre_modules.records.fields import Column

NOTHING, EVERYTHING = Where("0"), Where("1")
PUBLISHED = Where("batch NOT IN (SELECT id FROM record_imports)")
LIVE, BINNED = Where("binned IS NULL"), Where("binned NOT NULL")
UNTITLED = "Untitled"
_NO_FIELD = ""  # Only a grant of all fields reaches it.


class Record(TypedDict):
    id: str
    type: str
    version: int
    title: str
    values: JsonObject  # By key. A field that the caller may not read is left out.
    created: str
    updated: str
    binned: bool


def joined(operator: str, parts: Iterable[Where]) -> Where:
    listed = list(parts)
    sql = f" {operator} ".join(part.sql for part in listed)
    return Where(f"({sql})", tuple(value for part in listed for value in part.parameters))


def among(column: str, values: Iterable[object]) -> Where:
    listed = to_json(list(values)).decode()
    return Where(f"{column} IN (SELECT value FROM json_each(?))", (listed,))


class Table:
    def __init__(self, call: Call, kind: RecordType) -> None:
        self.call, self.type = call, kind
        self._rows = kind.rows
        self.visible = call.readable(self._rows)

    @classmethod
    async def open(cls, call: Call, named: str) -> Self:
        table = cls(call, await catalog.find(call, named))
        if table.visible == NOTHING:
            raise NotFound(f"no part of {table.type.resource} may be read")
        return table

    @classmethod
    async def holding(cls, call: Call, record: str) -> tuple[Self, Row]:
        """The record, also in the bin, and its table."""
        table = await cls.open(call, catalog.type_id_of(record))
        if not (found := await table.select(Where("id = ?", (record,)))):
            raise NotFound("no such record, or it may not be read")
        return table, found[0]

    @cached_property
    def readable(self) -> dict[str, Where]:
        """For each field that can be read in any row, the rows in which it can."""
        names = [field.id for field in self.type.fields]
        if self.call.readable(self._rows, _NO_FIELD) == self.visible:
            every = dict.fromkeys(names, self.visible)
        else:
            every = {name: self.call.readable(self._rows, name) for name in names}
        return {name: where for name, where in every.items() if where != NOTHING}

    @cached_property
    def fields(self) -> list[Column]:
        return [field for field in self.type.fields if field.id in self.readable]

    @cached_property
    def _partly(self) -> dict[Where, str]:
        """Each condition under which only some visible rows show a field, and its flag's name."""
        narrower = dict.fromkeys(w for w in self.readable.values() if w != self.visible)
        return {where: f"shows_{index}" for index, where in enumerate(narrower)}

    def field(self, named: str, place: str) -> Column:
        """By key or name. A hidden field gets the same words as a missing one."""
        key = fields.key_of(named)
        by_key = (field for field in self.fields if field.key == key)
        by_name = (field for field in self.fields if fields.key_of(field.name) == key)
        if found := next(by_key, None) or next(by_name, None):
            return found
        keys = ", ".join(field.key for field in self.fields)
        raise Invalid(f"{place}: {self.type.name} has no field {named[:60]}. It has {keys}")

    def within(self, field: Column) -> Where:
        """Which of the visible rows show this field."""
        where = self.readable[field.id]
        return where if where in self._partly else EVERYTHING

    def shows(self, row: Row, field: Column) -> bool:
        flag = self._partly.get(self.readable[field.id])
        return flag is None or bool(row[flag])

    async def select(self, *conditions: Where, using: str = "", ending: str = "") -> list[Row]:
        """The visible rows that meet the conditions."""
        flags = "".join(f", {where.sql} AS {flag}" for where, flag in self._partly.items())
        given = tuple(value for where in self._partly for value in where.parameters)
        return await self.query(Where(f"*{flags}", given), conditions, using, ending)

    async def query(
        self, columns: Where, conditions: Sequence[Where], using: str = "", ending: str = ""
    ) -> list[Row]:
        where = joined("AND", (*conditions, self.visible, PUBLISHED))
        sql = f"SELECT {columns.sql} FROM {self.type.table} {using} WHERE {where.sql} {ending}"
        return await self.call.db.rows(sql, *columns.parameters, *where.parameters)

    def need(self, action: str, row: Row | Mapping[str, Any], field: Column | None = None) -> Need:
        attributes = {name: row[name] for name in self.type.granted_by}
        return Need(
            action, f"{self.type.resource}/{row['id']}", attributes, field.id if field else None
        )

    def whole(self, action: str, row: Row) -> list[Need]:
        """What an act on the whole record needs: a right to each of its fields."""
        return [self.need(action, row, field) for field in self.type.fields]

    def editable(self, row: Row) -> list[str]:
        shown = (field for field in self.fields if self.shows(row, field))
        return [field.key for field in shown if self.call.may(self.need(Kind.WRITE, row, field))]

    @cached_property
    def title_field(self) -> Column | None:
        return next(
            (field for field in self.fields if field.kind in ("text", "email")), None
        ) or next(
            (field for field in self.fields if field.kind in ("number", "date", "choice")), None
        )

    def title(self, row: Row) -> str:
        field = self.title_field
        if field is None or not self.shows(row, field) or row[field.id] is None:
            return UNTITLED
        return fields.as_text(row[field.id]).partition("\n")[0][:200]

    async def target(self, link: Column) -> "Table | None":
        with suppress(NotFound):
            return await Table.open(self.call, link.to)
        return None

    async def leads_somewhere(self, link: Column) -> Where:
        """The rows whose link points to a record that the caller may see."""
        if (target := await self.target(link)) is None:
            return NOTHING
        this = Where(f"linked.id = {self.type.table}.{link.id} COLLATE BINARY")
        where = joined("AND", (this, target.visible, LIVE))
        found = f"EXISTS (SELECT 1 FROM {target.type.table} AS linked WHERE {where.sql})"
        return Where(found, where.parameters)

    async def titles(self, link: Column, records: Iterable[object]) -> dict[object, str]:
        """The titles of those of a link's records that the caller may see."""
        if not (wanted := set(records) - {None}) or (target := await self.target(link)) is None:
            return {}
        rows = await target.select(among("id", wanted), LIVE)
        return {row["id"]: target.title(row) for row in rows}

    async def present(self, rows: Sequence[Row]) -> list[Record]:
        records = [self._bare(row) for row in rows]
        for field in self.fields:
            cells = [
                (record, row[field.id])
                for record, row in zip(records, rows, strict=True)
                if not self._partly or self.shows(row, field)
            ]
            if field.kind == "link":
                titles = await self.titles(field, (stored for _, stored in cells))
            for record, stored in cells:
                shown: object = fields.show(field, stored)
                if field.kind == "link":
                    shown = {"id": stored, "title": titles[stored]} if stored in titles else None
                elif field.kind == "sealed" and stored is not None:
                    shown = {"sealed": f"{record['id']}.{field.key}"}
                record["values"][field.key] = shown
        return records

    def _bare(self, row: Row) -> Record:
        return Record(
            id=row["id"],
            type=self.type.name,
            version=row["version"],
            title=self.title(row),
            values={},
            created=iso_time(row["created"]),
            updated=iso_time(row["updated"]),
            binned=row["binned"] is not None,
        )
