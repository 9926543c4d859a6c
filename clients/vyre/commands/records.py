import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from vyre.client import Client
from vyre.errors import VyreError
from vyre.replies import JsonObject
from vyre.shell import calls, inputs, naming, output, transfers

app = typer.Typer(help="Keep lists such as clients or invoices, and import and export them.")


def _record(context: typer.Context, given: str) -> str:
    if context.resilient_parsing:
        return given
    return naming.record(given, binned=context.command.name in ("restore", "erase"))


_types = calls.completer("records.types", "types", "name")
Type = Annotated[str, typer.Argument(autocompletion=_types)]
Record = Annotated[
    str, typer.Argument(metavar="RECORD", help="TYPE/TITLE, or its id.", callback=_record)
]
Values = Annotated[list[str] | None, typer.Argument(help="FIELD=VALUE. An empty value clears.")]
Sealed = Annotated[str | None, typer.Option(help="A field whose value comes from a hidden prompt.")]
Where = Annotated[list[str] | None, typer.Option(help="FIELD=VALUE, or with != < <= > >= or ~.")]
Search = Annotated[str | None, typer.Option("--search", "-s", help="Words to look for.")]
Sort = Annotated[str | None, typer.Option(help="A field. Put - before it for descending order.")]

_OPERATORS = {
    "!=": "ne",
    "<=": "lte",
    ">=": "gte",
    "=": "eq",
    "<": "lt",
    ">": "gt",
    "~": "contains",
}
_FIELD = (
    "NAME[:KIND[:DETAIL]]. The detail is a currency, a type to link to, or choices with commas."
)


def _filter(text: str) -> JsonObject:
    if not (signs := [sign for sign in _OPERATORS if sign in text]):
        output.fail("--where takes FIELD=VALUE, or one of != < <= > >= ~ in place of =.")
    field, sign, value = text.partition(min(signs, key=text.index))
    if not value.strip() and sign in ("=", "!="):
        return {"field": field, "op": "empty" if sign == "=" else "filled"}
    return {"field": field, "op": _OPERATORS[sign], "value": value}


def _selection(
    kind: str, where: list[str] | None, search: str | None, sort: str | None
) -> JsonObject:
    order = {"sort": sort.removeprefix("-"), "descending": sort.startswith("-")} if sort else {}
    return {"type": kind, "where": list(map(_filter, where or ())), "search": search or "", **order}


def _shown(value: object) -> object:
    if isinstance(value, dict):
        return value.get("title", "(sealed)")
    return "" if value is None else value


def _field(text: str) -> JsonObject:
    name, kind, detail = [*text.split(":", 2), "", ""][:3]
    option = {"choice": "choices", "money": "currency"}.get(kind, "to")
    details = {option: detail.split(",") if kind == "choice" else detail} if detail else {}
    return {"name": name, "kind": kind or "text", **details}


def _values(given: list[str] | None, sealed: str | None) -> JsonObject:
    hidden = {sealed: inputs.secret(f"Value of {sealed}")} if sealed else {}
    return {**inputs.pairs("A value", given), **hidden}


@app.command()
def types() -> None:
    """List the types and their fields."""
    found = calls.call("records.types")
    rows = [(one["name"], [field["key"] for field in one["fields"]]) for one in found["types"]]
    empty = "No types yet. Make one with `vyre records import FILE --new NAME`."
    output.table(found, ("name", "fields"), rows, empty=empty)


@app.command()
def define(name: str, fields: Annotated[list[str], typer.Argument(help=_FIELD)]) -> None:
    """Define a type."""
    calls.act("records.define", f"Defined {name}.", name=name, fields=list(map(_field, fields)))


@app.command("add-field")
def add_field(type: Type, field: Annotated[str, typer.Argument(help=_FIELD)]) -> None:
    """Add a field to a type."""
    calls.act("records.add_field", "Added.", type=type, **_field(field))


@app.command("change-field")
def change_field(
    type: Type,
    field: str,
    name: Annotated[str | None, typer.Option(help="Its new name.")] = None,
    kind: Annotated[str | None, typer.Option(help="KIND[:DETAIL], as in `define`.")] = None,
    required: Annotated[
        bool | None,
        typer.Option("--required/--optional", help="Whether each record needs a value."),
    ] = None,
    unique: Annotated[
        bool | None, typer.Option(help="Whether no two records may have the same value.")
    ] = None,
    removed: Annotated[
        bool | None, typer.Option("--remove/--bring-back", help="Hide the field, or show it again.")
    ] = None,
) -> None:
    """Change a field. A change that would lose a value is refused."""
    terms = _field(f":{kind}") if kind else {}
    terms |= {"name": name, "required": required, "unique": unique, "removed": removed}
    calls.act("records.change_field", "Changed.", type=type, field=field, **terms)


@app.command("list")
def list_(
    type: Type,
    where: Where = None,
    search: Search = None,
    sort: Sort = None,
    binned: Annotated[bool, typer.Option("--bin", help="List the bin.")] = False,
    most: inputs.Most = 50,
) -> None:
    """List a type's records."""
    asked = _selection(type, where, search, sort) | {"binned": binned, "limit": min(most, 500)}
    found = calls.listed("records.list", "records", most, **asked)
    keys = list(dict.fromkeys(key for record in found for key in record["values"]))
    rows = [(one["id"], *(_shown(one["values"].get(key)) for key in keys)) for one in found]
    output.table({"records": found}, ("id", *keys), rows, empty="No record matches.")


@app.command()
def show(id: Record) -> None:
    """Show one record."""
    record = calls.call("records.get", id=id)
    output.details(record, {key: _shown(value) for key, value in record["values"].items()})


@app.command()
def add(type: Type, values: Values = None, sealed: Sealed = None) -> None:
    """Add a record, and print its id."""
    added = calls.call("records.add", type=type, values=_values(values, sealed))
    output.answer(added, added["id"])


@app.command("set")
def set_(
    id: Record,
    values: Values = None,
    sealed: Sealed = None,
    version: Annotated[int | None, typer.Option(help="Only if it is at this version.")] = None,
) -> None:
    """Change some of a record's fields."""
    changes = _values(values, sealed)
    version = version or calls.call("records.get", id=id)["version"]
    calls.act("records.update", "Saved.", id=id, version=version, values=changes)


def _changes(by_field: JsonObject) -> list[str]:
    return [f"{key}: {_shown(one['from'])} → {_shown(one['to'])}" for key, one in by_field.items()]


@app.command()
def history(id: Record) -> None:
    """List who changed what."""
    found = calls.call("records.history", id=id)
    rows = [
        (output.when(one["time"]), one["by"], one["what"], _changes(one["changes"]))
        for one in found["history"]
    ]
    output.table(found, ("when", "by", "what", "changes"), rows, empty="No changes.")


@app.command("bin")
def bin_(id: Record) -> None:
    """Move a record to the bin."""
    calls.act("records.bin", f"In the bin. Undo it with `vyre records restore {id}`.", id=id)


@app.command()
def restore(id: Record) -> None:
    """Take a record out of the bin."""
    calls.act("records.restore", "Restored.", id=id)


@app.command()
def erase(
    context: typer.Context,
    records: Annotated[list[str], typer.Argument(help="Each as TYPE/TITLE, or by its id.")],
) -> None:
    """Erase records in the bin for good."""
    calls.act("records.erase", "Erased.", ids=[_record(context, one) for one in records])


@app.command()
def share(
    type: Type,
    to: Annotated[str, typer.Argument(help="A person, group or agent, by name or id.")],
    access: Annotated[str, typer.Option(help="view, edit or manage.")] = "view",
    where: Annotated[list[str] | None, typer.Option(help="Only where FIELD=VALUE.")] = None,
    fields: Annotated[list[str] | None, typer.Option("--field", help="Only this field.")] = None,
    record: Annotated[
        str | None, typer.Option(help="Only this record: TYPE/TITLE, or its id.")
    ] = None,
    own: Annotated[bool, typer.Option("--own", help="Only what they added.")] = False,
    days: Annotated[int | None, typer.Option(help="How long it lasts.")] = None,
) -> None:
    """Share a type's records, or some of them."""
    known = calls.call("records.shares", type=type)["recipients"]
    found = naming.pick(to, known, "person, group or agent", "vyre team list")
    terms = {
        "where": inputs.pairs("--where", where),
        "fields": fields,
        "record": record and naming.record(record),
        "own": own,
    }
    calls.act("records.share", "Shared.", type=type, to=found, access=access, days=days, **terms)


@app.command()
def shares(type: Type) -> None:
    """List who has been given what."""
    found = calls.call("records.shares", type=type)
    rows = [
        (s["id"], s["to"]["name"], s["access"], s["records"], s["fields"]) for s in found["shares"]
    ]
    empty = "Not shared. Share it with `vyre records share`."
    output.table(found, ("id", "with", "access", "records", "fields"), rows, empty=empty)


@app.command()
def unshare(id: str) -> None:
    """Take a share back."""
    calls.act("records.unshare", "Taken back.", id=id)


def _follow(report: Callable[[str], None]) -> None:
    with suppress(VyreError):
        for step in filter(None, Client().stream("records.progress")):
            report(f"{step['done']:,} of {step['rows']:,} rows")


@app.command("import")
def import_(
    file: Path,
    into: Annotated[
        str | None, typer.Option(help="The type to add the rows to.", autocompletion=_types)
    ] = None,
    new: Annotated[
        str | None, typer.Option(help="The new type's name. By default, the file's.")
    ] = None,
    preview: Annotated[
        bool, typer.Option("--preview", help="Only show what would happen.")
    ] = False,
    column: Annotated[
        list[str] | None, typer.Option(help="HEADER=FIELD, or HEADER= to skip.")
    ] = None,
    kind: Annotated[list[str] | None, typer.Option(help="HEADER=KIND, for a new type.")] = None,
    date_order: Annotated[str | None, typer.Option(help="dmy or mdy.")] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark: . or ,")] = None,
    currency: Annotated[str | None, typer.Option(help="What $ stands for, as CAD.")] = None,
    round_money: Annotated[
        bool, typer.Option("--round-money", help="Round to the currency's decimals.")
    ] = False,
    sheet: Annotated[str | None, typer.Option(help="The name of a workbook's sheet.")] = None,
    header_row: Annotated[int | None, typer.Option(help="Its number, or 0 for none.")] = None,
    last_row: Annotated[int | None, typer.Option(help="Leave out the rows after it.")] = None,
    separator: Annotated[str | None, typer.Option(help="The mark between cells.")] = None,
    encoding: Annotated[
        str | None, typer.Option(help="cp1252 for Excel's plain CSV in the West.")
    ] = None,
) -> None:
    """Import a CSV or XLSX file: every row, or none."""
    options = calls.given(
        {
            "type": into,
            "name": new or (None if into else file.stem),
            "columns": {
                name: key or None for name, key in inputs.pairs("--column", column).items()
            },
            "kinds": inputs.pairs("--kind", kind),
            "date_order": date_order,
            "decimal": decimal,
            "currency": currency,
            "round_money": round_money,
            "sheet": sheet,
            "header_row": header_row,
            "last_row": last_row,
            "separator": separator,
            "encoding": encoding,
        }
    )
    with file.open("rb") as content, output.progress(f"Reading {file.name}") as report:
        if output.at_terminal() and not preview:
            threading.Thread(target=_follow, args=(report,), daemon=True).start()
        tool = "records.preview" if preview else "records.import"
        result = calls.client().upload(tool, options, content).result
    if not preview:
        output.answer(result, f"Imported {result['rows']:,} rows into {result['name']}.")
        return
    rows = [
        (
            one["header"],
            one["field"] or "(left out)",
            one["kind"] or "",
            list(map(_shown, one["sample"])),
        )
        for one in result["columns"]
    ]
    output.table(result, ("column", "field", "kind", "first values"), rows, empty="")
    output.say(f"{result['rows']:,} rows.", *(problem["message"] for problem in result["problems"]))
    if result["problem_count"]:
        output.fail(
            f"Problems to settle first: {result['problem_count']:,}. See `--help` for options."
        )


@app.command()
def export(
    type: Type,
    file: inputs.OutputFile = None,
    where: Where = None,
    search: Search = None,
    sort: Sort = None,
) -> None:
    """Export records as CSV, or as XLSX to a file that ends in .xlsx."""
    form = "xlsx" if file and file.suffix.lower() == ".xlsx" else "csv"
    transfers.download("records.export", file, format=form, **_selection(type, where, search, sort))
