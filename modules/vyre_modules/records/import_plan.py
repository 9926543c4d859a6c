"""What importing a file would do: which column fills which field, with what, and what is wrong."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from vyre_adapters.content import whole
from vyre_kernel.contract import Call, Invalid, Kind, Need, Work
from vyre_modules.records import catalog, cells, fields, grid, shaping, writing
from vyre_modules.records.catalog import RecordType
from vyre_modules.records.cells import Conventions, Problems
from vyre_modules.records.fields import Column, Stored
from vyre_modules.records.grid import Grid, Layout
from vyre_modules.records.manifest import Name
from vyre_modules.records.table import LIVE, Table, among

_AT_ONCE = 5000
_ID_AT_END = re.compile(r"\b(r_[0-9a-f]{28})\)?$")

NewKind = Literal["text", "number", "money", "date", "choice", "email", "sealed"]


class Import(Layout, Conventions):
    type: Name | None = None
    """The type to add the rows to."""
    name: Name | None = None
    """Or the name of a new type, made from the columns."""
    columns: dict[str, Name | None] = {}
    """By header: the field that a column fills, or null to leave the column out."""
    kinds: dict[str, NewKind] = {}
    """By header, for a new type: the field's kind, in place of the guess."""
    currency: Annotated[str, Field(max_length=3)] | None = None
    """Of a new type's money fields."""

    @model_validator(mode="after")
    def _one_destination(self) -> Self:
        if (self.type is None) == (self.name is None):
            raise ValueError("give `type` to add to a type, or `name` to make a new one")
        if self.type and self.kinds:
            raise ValueError("kinds: only for a new type")
        return self


@dataclass
class Plan:
    type: RecordType
    grid: Grid
    matched: dict[str, Column]  # By header.
    values: dict[Column, list[Stored | None]]
    problems: Problems


async def make(call: Call, args: Import) -> Plan:
    assert call.body
    content = await whole(call.body, grid.FILE_BYTES, "The file to import")
    table = await Table.open(call, args.type) if args.type else None
    known = {key for f in (table.fields if table else ()) for key in (f.key, fields.key_of(f.name))}
    found, problems = await grid.read(content, args, known), Problems()
    for option, headers in (("columns", args.columns), ("kinds", args.kinds)):
        for header in headers.keys() - found.columns.keys():
            raise Invalid(
                f"{option}: there is no column {header}. There are {', '.join(found.columns)}"
            )
    if len(found.sheets) > 1 and args.sheet is None:
        cause = f"The workbook has several sheets. Set sheet to one of {', '.join(found.sheets)}"
        problems.add([0], "", cause, "sheet")
    if table:
        kind, matched = table.type, _match(table, found, args, problems)
    else:
        await shaping.require_free(call, str(args.name))
        matched = await asyncio.to_thread(_invent, found, args)
        kind = RecordType(catalog.new_type_id(), str(args.name), 1, tuple(matched.values()))
    plan = Plan(kind, found, matched, {}, problems)
    await asyncio.to_thread(_convert, plan, args)
    for header, field in matched.items():
        if table and field.kind in ("link", "file"):
            await _resolve(table, plan, header, field)
        if field.unique:
            await asyncio.to_thread(_check_repeats, plan, header, field)
            for start in range(0, len(found.numbers), _AT_ONCE):
                await check_taken(call, plan, header, slice(start, start + _AT_ONCE))
    return plan


def write_needs(call: Call, kind: RecordType, filled: Sequence[Column]) -> list[Need]:
    own = {"creator": call.chain.person}
    return [Need(Kind.WRITE, kind.resource, own, field.id) for field in filled]


def _match(table: Table, found: Grid, args: Import, problems: Problems) -> dict[str, Column]:
    matched: dict[str, Column] = {}
    for header, column in found.columns.items():
        if (named := args.columns.get(header, header)) is None:
            continue
        try:
            field = table.field(named, "columns")
        except Invalid:
            if header in args.columns:
                raise
            if any(cell != "" for cell in column):
                cause = "matches no field. In columns, name its field or leave it out"
                problems.add([found.header_row], header, cause, "columns")
            continue
        if field in matched.values():
            cause = f"is a second column for {field.key}. In columns, leave one out"
            problems.add([found.header_row], header, cause, "columns")
        elif not all(map(table.call.may, write_needs(table.call, table.type, [field]))):
            problems.add([found.header_row], header, "is not yours to fill", "columns")
        else:
            matched[header] = field
    try:
        writing.require(table, matched.values(), "field")
    except Invalid as error:
        problems.add([0], "", f"No column fills a required field ({error})", "columns")
    if not matched and not problems.count:
        raise Invalid("columns: every column is left out")
    return matched


def _invent(found: Grid, args: Import) -> dict[str, Column]:
    matched: dict[str, Column] = {}
    for place, (header, column) in enumerate(found.columns.items(), 1):
        if (name := args.columns.get(header, header[:90])) is None:
            continue
        if not fields.key_of(name) or fields.key_of(name) in (one.key for one in matched.values()):
            name = f"{name} ({place})"
        key = fields.key_of(name)
        kind = args.kinds.get(header) or cells.guess_kind(key, column)
        if kind == "choice" and not matched and header not in args.kinds:
            kind = "text"  # The first column names the record.
        field = Column(
            f"f{len(matched) + 1}", key, name, kind, currency=(args.currency or "").upper()
        )
        matched[header] = shaping.sound(cells.completed(field, column), list(matched.values()), "")
    if not matched:
        raise Invalid("columns: every column is left out")
    return matched


def _convert(plan: Plan, args: Import) -> None:
    columns = {field: plan.grid.columns[header] for header, field in plan.matched.items()}
    reader = cells.Reader(args, columns)
    for header, field in plan.matched.items():
        written = (
            Column(field.id, "", "", "text", field.required) if field.kind == "link" else field
        )
        rows = plan.grid.numbers
        plan.values[field] = reader.column(written, header, columns[field], rows, plan.problems)


async def _resolve(table: Table, plan: Plan, header: str, field: Column) -> None:
    """Replaces each link or file with the id of what it names, among those the caller sees."""
    written = [str(value) for value in dict.fromkeys(plan.values[field]) if value is not None]
    meanings: dict[Stored, list[str]] = {}
    if field.kind == "file":
        meanings = {file: [file] for file in written if await writing.is_file(table.call, file)}
    elif target := await table.target(field):
        for start in range(0, len(written), _AT_ONCE):
            meanings |= await _linked(target, written[start : start + _AT_ONCE])
    for index, value in enumerate(plan.values[field]):
        found = [] if value is None else meanings.get(value, [])
        if value is not None and len(found) != 1:
            cause = "names several records. Give the id" if found else "names nothing that exists"
            plan.problems.add([plan.grid.numbers[index]], header, cause)
        plan.values[field][index] = found[0] if found else None


async def _linked(target: Table, written: list[str]) -> dict[Stored, list[str]]:
    """A link is written as a record's title, its id, or both, as in an export."""
    ids = {text: found[1] for text in written if (found := _ID_AT_END.search(text))}
    seen = {row["id"] for row in await target.select(among("id", ids.values()), LIVE)}
    by_title: dict[str, list[str]] = {}
    if title := target.title_field:
        for row in await target.select(among(title.id, written), target.within(title), LIVE):
            by_title.setdefault(str(row[title.id]).lower(), []).append(row["id"])
    by_id: dict[Stored, list[str]] = {text: [one] for text, one in ids.items() if one in seen}
    return {text: by_title.get(text.lower(), []) for text in written} | by_id


def _folded(value: object) -> object:
    """As the database compares."""
    return value.encode().lower() if isinstance(value, str) else value


def _check_repeats(plan: Plan, header: str, field: Column) -> None:
    first: dict[object, int] = {}
    for row, value in zip(plan.grid.numbers, plan.values[field], strict=True):
        if value is not None and (earlier := first.setdefault(_folded(value), row)) != row:
            plan.problems.add([row], header, f"must be unique, and is the same as in row {earlier}")


async def check_taken(work: Work, plan: Plan, header: str, part: slice) -> None:
    field = plan.matched[header]
    values = plan.values[field][part]
    taken = {_folded(row[1]) for row in await writing.taken(work, plan.type, field, values)}
    rows = zip(plan.grid.numbers[part], values, strict=True)
    clashes = [row for row, value in rows if _folded(value) in taken] if taken else []
    plan.problems.add(clashes, header, "must be unique, and a record already has this value")
