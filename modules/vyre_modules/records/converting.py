"""Carries a field's values over when the field changes, or names the rows that stand in the way."""

from collections.abc import Sequence

from vyre_kernel.contract import Conflict, Invalid, Row, Where, to_json
from vyre_modules.records import catalog, fields, sealed
from vyre_modules.records.fields import Column, Stored
from vyre_modules.records.manifest import CHOICES, NAMED_ROWS
from vyre_modules.records.table import LIVE, Table

_BATCH = 2000


def _refusal(table: Table, rows: Sequence[Row], why: str) -> Conflict:
    named = [
        f"{table.title(row)} ({row['id']}{', in the bin' if row['binned'] else ''})"
        for row in rows[:NAMED_ROWS]
    ]
    more = " and more" if len(rows) > NAMED_ROWS else ""
    return Conflict(f"Nothing was changed. {why}. See {', '.join(named)}{more}.")


async def check(table: Table, field: Column) -> None:
    """Refuses a field that is required or unique while records outside the bin say otherwise."""
    some = f"LIMIT {NAMED_ROWS + 1}"
    empty = Where(f"{field.id} IS NULL")
    if field.required and (rows := await table.select(empty, LIVE, ending=some)):
        raise _refusal(table, rows, f"{field.name} is empty in some records")
    repeated = Where(
        f"""{field.id} IN (SELECT {field.id} FROM {table.type.table} WHERE binned IS NULL
                           GROUP BY {field.id} HAVING count(*) > 1)"""
    )
    if field.unique and (rows := await table.select(repeated, LIVE, ending=some)):
        raise _refusal(table, rows, f"Some records have the same {field.name}")


async def values_as_choices(table: Table, field: Column) -> tuple[str, ...]:
    filled, ending = Where(f"{field.id} NOT NULL"), f"ORDER BY 1 LIMIT {CHOICES + 1}"
    rows = await table.query(Where(f"DISTINCT {field.id}"), [filled], ending=ending)
    if len(rows) > CHOICES:
        raise Invalid(f"choices: {field.name} has more than {CHOICES} different values")
    return tuple(_text(field, row[0]) for row in rows)


def _text(field: Column, stored: Stored) -> str:
    return fields.as_text(fields.show(field, stored) or stored)


def _converted(table: Table, row: Row, old: Column, new: Column) -> Stored | None:
    if old.kind == "sealed":
        raise ValueError("is sealed, and a sealed value stays sealed")
    if {old.kind, new.kind} & {"link", "file"}:
        raise ValueError("cannot become, or stop being, a link or a file")
    text = _text(old, row[old.id])
    if new.kind == "sealed":
        return sealed.close(table.call, row["id"], new, row["version"], text)
    if new.kind in ("number", "money") and text[0] == "0" and text[1:2].isdigit():
        raise ValueError("would lose its leading zeros")
    return fields.store(new, text)


async def convert(table: Table, old: Column, new: Column) -> None:
    """The caller builds the search index again afterwards."""
    db, name, last = table.call.db, table.type.table, 0
    await catalog.stop_indexing(table.call, table.type)
    stuck: dict[Row, str] = {}
    while len(stuck) <= NAMED_ROWS and (
        rows := await table.select(
            Where(f"{old.id} NOT NULL AND number > ?", (last,)),
            using="NOT INDEXED",
            ending=f"ORDER BY number LIMIT {_BATCH}",
        )
    ):
        pairs, last = [], rows[-1]["number"]
        for row in rows:
            try:
                pairs.append((row["number"], _converted(table, row, old, new)))
            except ValueError as error:
                stuck[row] = str(error)
        await db.execute(
            f"""UPDATE {name} SET {old.id} = value ->> 1 FROM json_each(?)
                WHERE number = value ->> 0""",
            to_json(pairs).decode(),
        )
    if stuck:
        raise _refusal(table, list(stuck), f"A value of {old.name} {next(iter(stuck.values()))}")
    if new.kind == "sealed" or old.kind == "link":
        await db.execute(
            """UPDATE record_changes SET earlier = iif(earlier NOT NULL, ?1, NULL),
               later = iif(later NOT NULL, ?1, NULL) WHERE type = ?2 AND what = ?3""",
            *(sealed.IN_HISTORY if new.kind == "sealed" else None, table.type.id, old.id),
        )
