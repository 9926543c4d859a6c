"""The tools that read records."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from vyre_kernel.contract import (
    Args,
    Call,
    Identity,
    Invalid,
    JsonObject,
    Kind,
    Need,
    Row,
    Where,
    filtered,
    from_json,
    iso_time,
)
from vyre_modules.records import catalog, fields
from vyre_modules.records.fields import Column
from vyre_modules.records.manifest import PAGE, RECORDS, Name, OneRecord, module
from vyre_modules.records.query import Ordered, Query, Selection, comparable
from vyre_modules.records.table import NOTHING, Record, Table

_VERSIONS = 100


class TypeView(TypedDict):
    id: str
    name: str
    version: int
    fields: list[JsonObject]
    removed: list[JsonObject]  # Only for whoever manages it.
    may: list[str]  # What the caller may do to the type as a whole.


class Types(TypedDict):
    types: list[TypeView]


def _field_view(field: Column) -> JsonObject:
    view = {"key": field.key, "name": field.name, "kind": field.kind}
    details = {"choices": list(field.choices), "currency": field.currency, "to": field.to}
    marks = {"required": field.required, "unique": field.unique}
    return {**view, **marks, **{name: value for name, value in details.items() if value}}


def type_view(table: Table) -> TypeView:
    kind, call = table.type, table.call
    actions = (Kind.WRITE, Kind.DELETE, Kind.ADMIN)
    may = [str(action) for action in actions if call.may(Need(action, kind.resource))]
    removed = [field for field in kind.columns if field.removed and Kind.ADMIN in may]
    return TypeView(
        id=kind.id,
        name=kind.name,
        version=kind.version,
        fields=[_field_view(field) for field in table.fields],
        removed=[_field_view(field) for field in removed],
        may=may,
    )


class WhichTypes(Args):
    type: Name | None = None
    """Only this one, by name or id."""


@module.tool(kind=Kind.READ, resource=RECORDS, needs=filtered)
async def types(call: Call, args: WhichTypes) -> Types:
    """List the types of record, such as clients or invoices, with their fields. Start here."""
    if args.type:
        return {"types": [type_view(await Table.open(call, args.type))]}
    tables = [Table(call, kind) for kind in await catalog.every(call)]
    return {"types": [type_view(table) for table in tables if table.visible != NOTHING]}


class Listing(Ordered):
    limit: Annotated[int, Field(ge=1, le=PAGE)] = 50
    cursor: Annotated[str, Field(max_length=200_000)] | None = None
    """From the page before."""


class Page(TypedDict):
    records: list[Record]
    cursor: str | None


@module.tool(kind=Kind.READ, resource=RECORDS, needs=filtered)
async def list_(call: Call, args: Listing) -> Page:
    """Find records of one type: filter, search and sort. If there is a cursor, more follow.

    A sealed value comes as {"sealed": REFERENCE}. To send it, put that very object into a request.
    """
    table = await Table.open(call, args.type)
    query = await Query.of(table, args)
    query.order(args.sort, args.descending)
    rows, last = await query.page(query.position(args.cursor) if args.cursor else None, args.limit)
    return {"records": await table.present(rows), "cursor": query.cursor(last) if last else None}


class Counting(Selection):
    by: Name | None = None
    """A choice field, to count each of its values apart."""
    total: Name | None = None
    """A number or money field to add up."""


@module.tool(kind=Kind.READ, resource=RECORDS, needs=filtered)
async def count(call: Call, args: Counting) -> JsonObject:
    """Count the records that match, and add up one of their fields."""
    table = await Table.open(call, args.type)
    by = comparable(table, args.by, "by") if args.by else None
    summed = comparable(table, args.total, "total") if args.total else None
    if by and by.kind != "choice":
        raise Invalid("by: must be a choice field")
    if summed and summed.kind not in ("number", "money"):
        raise Invalid("total: must be a number or money field")
    group, amount = _where_shown(table, by), _where_shown(table, summed)
    columns = Where(
        f"{group.sql} AS grouped, count(*), coalesce(sum({amount.sql}), 0)",
        group.parameters + amount.parameters,
    )
    ending = "GROUP BY grouped" if by else ""
    query = await Query.of(table, args)
    rows = await table.query(columns, query.conditions, ending=ending)

    def tally(part: Sequence[Row]) -> JsonObject:
        total = summed and {"total": fields.show(summed, sum(row[2] for row in part))}
        return {"count": sum(row[1] for row in part), **(total or {})}

    groups = {"groups": [{"value": row[0], **tally([row])} for row in rows]} if by else {}
    return {**tally(rows), **groups}


def _where_shown(table: Table, field: Column | None) -> Where:
    if field is None:
        return Where("NULL")
    shown = table.within(field)
    return Where(f"iif({shown.sql}, {field.id}, NULL)", shown.parameters)


async def the_record(call: Call, args: OneRecord) -> Sequence[Need]:
    table, row = await Table.holding(call, args.id)
    return [table.need(Kind.READ, row)]


class Detail(Record):
    type_id: str
    editable: list[str]  # The keys of the fields that the caller may change.


@module.tool(kind=Kind.READ, resource=RECORDS, needs=the_record)
async def get(call: Call, args: OneRecord) -> Detail:
    """Read one record."""
    table, row = await Table.holding(call, args.id)
    (record,) = await table.present([row])
    return Detail(**record, type_id=table.type.id, editable=table.editable(row))


class Since(OneRecord):
    before: Annotated[int, Field(ge=1, le=2**62)] | None = None
    """Only versions before this one."""


class History(TypedDict):
    history: list[JsonObject]
    before: int | None  # Pass it on for earlier versions.


@module.tool(kind=Kind.READ, resource=RECORDS, needs=the_record)
async def history(call: Call, args: Since) -> History:
    """List who changed what in a record, newest first."""
    table, row = await Table.holding(call, args.id)
    shown = {field.id: field for field in table.fields if table.shows(row, field)}
    newest = min(args.before or 2**62, row["version"] + 1)
    changes = await call.db.rows(
        """SELECT * FROM record_changes WHERE type = ? AND record = ? AND version < ?
           AND version >= ? ORDER BY version DESC""",
        *(table.type.id, args.id, newest, newest - _VERSIONS),
    )
    versions: dict[int, JsonObject] = {}

    def entry(version: int, what: str, time: int, author: str) -> JsonObject:
        by = [one["name"] for one in call.use(Identity).describe(author.split())]
        made = {"version": version, "what": what, "time": iso_time(time), "by": by, "changes": {}}
        return versions.setdefault(version, made)

    for change in changes:
        facts = change["time"], change["author"]
        if change["what"] in ("binned", "restored"):
            entry(change["version"], change["what"], *facts)
        elif field := shown.get(change["what"]):
            values = [await _past(table, field, change[age]) for age in ("earlier", "later")]
            changed = entry(change["version"], "changed", *facts)["changes"]
            changed[field.key] = dict(zip(("from", "to"), values, strict=True))
    if newest > _VERSIONS + 1:
        return {"history": list(versions.values()), "before": newest - _VERSIONS}
    entry(1, "imported" if row["batch"] else "added", row["created"], row["author"])
    return {"history": list(versions.values()), "before": None}


async def _past(table: Table, field: Column, kept: str | None) -> object:
    value = kept and from_json(kept)
    if field.kind == "link":
        titles = await table.titles(field, [value])
        return {"id": value, "title": titles[value]} if titles else None
    return value
