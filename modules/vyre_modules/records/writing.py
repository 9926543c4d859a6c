"""The tools that change records."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Annotated, Any

from pydantic import Field, PlainSerializer
from typing_extensions import TypedDict

from vyre_kernel.contract import (
    Call,
    Conflict,
    Content,
    Event,
    Invalid,
    JsonObject,
    Kind,
    Need,
    NotFound,
    Row,
    Work,
    to_json,
)
from vyre_modules.records import catalog, fields, sealed
from vyre_modules.records.catalog import RecordType
from vyre_modules.records.fields import Column, Stored
from vyre_modules.records.manifest import FIELDS, RECORDS, OneRecord, OneType, module
from vyre_modules.records.table import Table, among

Changes = dict[Column, Stored | None]
READS = [(Kind.READ, RECORDS)]  # A write finds its record, and its links, as a read does.


def _only_keys(values: JsonObject) -> dict[str, str]:
    """The log outlives erasing, and its readers may not see every field."""
    return dict.fromkeys(values, "(not logged)")


Values = Annotated[JsonObject, Field(max_length=FIELDS), PlainSerializer(_only_keys)]


class Saved(TypedDict):
    id: str
    version: int


def author(call: Call) -> str:
    return " ".join(dict.fromkeys((call.chain.person, call.chain.asker)))


def _checked(table: Table, values: JsonObject, record: str = "") -> Changes:
    changes: Changes = {}
    faults = []
    for named, given in values.items():
        field = table.field(named, "values")
        if field in changes:
            raise Invalid(f"values.{field.key}: is given twice")
        if field.kind == "sealed" and given == {"sealed": f"{record}.{field.key}"}:
            continue  # Its own placeholder, as it was read.
        try:
            changes[field] = fields.store(field, given)
        except ValueError as error:
            faults.append(f"values.{field.key}: {error}")
        if field.required and changes.get(field, "") is None:
            faults.append(f"values.{field.key}: required")
    if faults:
        raise Invalid("; ".join(faults))
    return changes


def require(table: Table, given: Iterable[Column], place: str) -> None:
    missing = {field for field in table.type.fields if field.required} - set(given)
    if missing - set(table.fields):
        raise Invalid(f"{table.type.name} requires a field that is not yours to fill.")
    if missing:
        raise Invalid("; ".join(sorted(f"{place}.{field.key}: required" for field in missing)))


async def taken(
    work: Work, owner: RecordType, field: Column, values: Iterable[object]
) -> list[Row]:
    """The records outside the bin, seen or not, that have one of these values."""
    test = among(field.id, values)
    same = f"SELECT id, {field.id} FROM {owner.table} WHERE {test.sql} AND binned IS NULL"
    return await work.db.rows(same, *test.parameters)


async def is_file(call: Call, file: object) -> bool:
    """By its id alone: a path would lead each reader to another file."""
    try:
        found = await call.call("files.get", {"id": file})
    except (NotFound, Invalid):
        return False
    return bool(found["id"] == file and found["type"] != "folder")


async def _check_against_others(table: Table, record: str, changes: Changes) -> None:
    for field, value in changes.items():
        place = f"values.{field.key}"
        if value is None:
            continue
        if field.kind == "link" and not await table.titles(field, [value]):
            raise Invalid(f"{place}: there is no such record to link to")
        if field.kind == "file" and not await is_file(table.call, value):
            raise Invalid(f"{place}: there is no such file. Give a file's id")
        holders = await taken(table.call, table.type, field, [value]) if field.unique else []
        if any(holder["id"] != record for holder in holders):
            raise Conflict(f"{place}: must be unique, and another record has this value")


def _write_needs(table: Table, row: dict[str, Any], changes: Changes) -> list[Need]:
    """Nobody puts a record where they could not have written it."""
    after = row | {field.id: value for field, value in changes.items()}
    states = [row, after] if "number" in row else [after]
    touched: list[Column | None] = [*changes] or [None]
    return [table.need(Kind.WRITE, state, field) for state in states for field in touched]


def _stored(call: Call, record: str, version: int, changes: Changes) -> dict[str, Stored | None]:
    return {
        field.id: sealed.close(call, record, field, version, str(value))
        if field.kind == "sealed" and value is not None
        else value
        for field, value in changes.items()
    }


def _announce(table: Table, event: str, record: str, version: int, creator: str) -> Saved:
    """An event carries no value: its readers may not see every field."""
    resource = f"{table.type.resource}/{record}"
    table.call.emit(
        event, resource, type=table.type.name, id=record, version=version, creator=creator
    )
    return {"id": record, "version": version}


async def _to_follow(work: Work, event: Event) -> Need:
    """Whoever sees the record as it is now, in any of its fields, may hear of it."""
    _, type_id, record = event.resource.split("/")
    with suppress(NotFound):
        kind = await catalog.find(work, type_id)
        find = f"SELECT {', '.join(kind.granted_by)} FROM {kind.table} WHERE id = ?"
        if row := await work.db.row(find, record):
            return Need(Kind.READ, event.resource, dict(row))
    return Need(Kind.READ, event.resource)


for _what in ("added", "changed"):
    _about = f"A record was {_what}: its `type`, `id` and `version`."
    module.announce(f"record.{_what}", RECORDS, _about, _to_follow)


def _refuse_sealed(changes: Changes) -> None:
    if any(field.kind == "sealed" for field in changes):
        raise Conflict("This change needs approval, and a request cannot hold a sealed value.")


class NewRecord(OneType):
    values: Values
    """By field key. Money is text such as "12.50", a date is 2027-01-31, a link is an id."""


class Addition(Content, NewRecord):
    values: JsonObject


async def _plan_addition(call: Call, args: NewRecord) -> tuple[Table, dict[str, Any], Changes]:
    table = await Table.open(call, args.type)
    changes = _checked(table, args.values)
    require(table, changes, "values")
    row = dict.fromkeys(table.type.granted_by)
    return (
        table,
        row | {"id": table.type.new_record_ids(1)[0], "creator": call.chain.person},
        changes,
    )


async def _may_add(call: Call, args: NewRecord) -> Sequence[Need]:
    return _write_needs(*await _plan_addition(call, args))


async def _prepare_addition(call: Call, args: NewRecord) -> Addition:
    table, _, changes = await _plan_addition(call, args)
    _refuse_sealed(changes)
    return Addition(title=f"Add to {table.type.name}", type=table.type.id, values=args.values)


@module.tool(
    kind=Kind.WRITE, resource=RECORDS, needs=_may_add, prepare=_prepare_addition, also=READS
)
async def add(call: Call, args: Addition) -> Saved:
    """Add a record."""
    table, row, changes = await _plan_addition(call, args)
    call.judge(*_write_needs(table, row, changes))
    await _check_against_others(table, row["id"], changes)
    row |= {"version": 1, "created": call.now, "updated": call.now, "batch": 0}
    row |= {"author": author(call), **_stored(call, row["id"], 1, changes)}
    marks = ", ".join("?" * len(row))
    insert = f"INSERT INTO {table.type.table} ({', '.join(row)}) VALUES ({marks})"
    await call.db.execute(insert, *row.values())
    return _announce(table, "record.added", row["id"], 1, row["creator"])


class Edit(OneRecord):
    version: int
    """The version that you read. If the record has changed since, nothing is written."""
    values: Values
    """Only the fields to change, by key. Null empties one."""


class Editing(Content, Edit):
    values: JsonObject


async def _may_update(call: Call, args: Edit) -> Sequence[Need]:
    table, row = await Table.holding(call, args.id)
    return _write_needs(table, dict(row), _checked(table, args.values, args.id))


async def _prepare_edit(call: Call, args: Edit) -> Editing:
    table, _ = await Table.holding(call, args.id)
    _refuse_sealed(_checked(table, args.values, args.id))
    return Editing(title=f"Change a record of {table.type.name}", **dict(args))


@module.tool(
    kind=Kind.WRITE, resource=RECORDS, needs=_may_update, prepare=_prepare_edit, also=READS
)
async def update(call: Call, args: Editing) -> Saved:
    """Change some of a record's fields."""
    table, row = await Table.holding(call, args.id)
    given = _checked(table, args.values, args.id)
    call.judge(*_write_needs(table, dict(row), given))
    if row["binned"] is not None:
        raise Conflict("This record is in the bin. Restore it first.")
    if row["version"] != args.version:
        raise Conflict(
            f"This record has changed, and is at version {row['version']}. Read it again."
        )
    changes = {field: value for field, value in given.items() if value != row[field.id]}
    for link in [field for field in changes if field.kind == "link" and changes[field] is None]:
        if not await table.titles(link, [row[link.id]]):
            del changes[link]  # It only looked empty, and writing back what was read loses nothing.
    if not changes:
        return {"id": args.id, "version": args.version}
    await _check_against_others(table, args.id, changes)
    for field, value in changes.items():
        await _note(table, row, field.id, _kept(field, row[field.id]), _kept(field, value))
    return await _set(
        table, row, "record.changed", _stored(call, args.id, args.version + 1, changes)
    )


def _kept(field: Column, value: Stored | None) -> str | None:
    if value is None:
        return None
    return (
        sealed.IN_HISTORY if field.kind == "sealed" else to_json(fields.show(field, value)).decode()
    )


async def _note(table: Table, row: Row, what: str, earlier: str | None, later: str | None) -> None:
    call = table.call
    await call.db.execute(
        "INSERT INTO record_changes VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        *(
            table.type.id,
            row["id"],
            row["version"] + 1,
            what,
            call.now,
            author(call),
            earlier,
            later,
        ),
    )


async def _set(table: Table, row: Row, event: str, columns: dict[str, Stored | None]) -> Saved:
    version = row["version"] + 1
    columns = {**columns, "version": version, "updated": table.call.now}
    assignments = ", ".join(f"{name} = ?" for name in columns)
    change = f"UPDATE {table.type.table} SET {assignments} WHERE number = ?"
    await table.call.db.execute(change, *columns.values(), row["number"])
    return _announce(table, event, row["id"], version, row["creator"])


async def _the_whole_record(call: Call, args: OneRecord) -> Sequence[Need]:
    table, row = await Table.holding(call, args.id)
    return table.whole(Kind.WRITE, row)


async def _move(call: Call, record: str, to_bin: bool) -> Saved:
    table, row = await Table.holding(call, record)
    call.judge(*table.whole(Kind.WRITE, row))
    if (row["binned"] is not None) == to_bin:
        return {"id": record, "version": row["version"]}
    for field in table.type.fields:
        if not to_bin and field.unique and await taken(call, table.type, field, [row[field.id]]):
            raise Conflict(f"{field.name} must be unique, and another record now has this value.")
    what = "binned" if to_bin else "restored"
    await _note(table, row, what, None, None)
    return await _set(table, row, f"record.{what}", {"binned": call.now if to_bin else None})


@module.tool(kind=Kind.WRITE, resource=RECORDS, needs=_the_whole_record, also=READS)
async def bin_(call: Call, args: OneRecord) -> Saved:
    """Move a record to the bin, from where it can be restored."""
    return await _move(call, args.id, to_bin=True)


@module.tool(kind=Kind.WRITE, resource=RECORDS, needs=_the_whole_record, also=READS)
async def restore(call: Call, args: OneRecord) -> Saved:
    """Take a record out of the bin."""
    return await _move(call, args.id, to_bin=False)
