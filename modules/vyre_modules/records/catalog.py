"""Types, and the tables that hold their records.

Each type has a table with an indexed column for each field, and a full-text index that triggers
keep in step. Table and column names are made here from ids, never from what people type.
"""

import os
from contextlib import suppress
from typing import NamedTuple

import msgspec

from vyre_kernel.contract import Gateway, NotFound, Row, Rows, Where, Work, to_json
from vyre_modules.records.fields import GRANTED_BY, SEARCHED, Column
from vyre_modules.records.manifest import FIELDS, RECORDS

_PUBLISHED = "id NOT IN (SELECT type FROM record_imports WHERE makes_type)"
_decode = msgspec.json.Decoder(tuple[Column, ...]).decode


class RecordType(NamedTuple):
    id: str
    name: str
    version: int
    columns: tuple[Column, ...]  # With those that were removed.

    @property
    def fields(self) -> list[Column]:
        return [column for column in self.columns if not column.removed]

    @property
    def table(self) -> str:
        return f"records_{self.id}"

    @property
    def resource(self) -> str:
        return f"{RECORDS}/{self.id}"

    @property
    def granted_by(self) -> list[str]:
        """The columns that a grant's conditions are compared with."""
        return ["creator", *(field.id for field in self.fields if field.kind in GRANTED_BY)]

    @property
    def rows(self) -> Rows:
        # The first test uses the index, which ignores case. Grants do not.
        exact = {name: f"({name} = ? AND {name} = ? COLLATE BINARY)" for name in self.granted_by}
        return Rows(self.resource, f"'{self.resource}/' || id", exact, key="id")

    def fixed_by(self, visible: Where) -> str | None:
        """A column that has one value in all the rows that a caller's grants reach."""
        tests = {} if " OR " in visible.sql else self.rows.attributes
        return next((name for name, test in tests.items() if test in visible.sql), None)

    def index_name(self, *columns: str) -> str:
        return "_".join((self.table, *columns))

    def new_record_ids(self, count: int) -> list[str]:
        """In order, so that an import writes each page of their index once."""
        return sorted(f"r_{self.id[2:]}{os.urandom(8).hex()}" for _ in range(count))


def new_type_id() -> str:
    return f"t_{os.urandom(6).hex()}"


def type_id_of(record: str) -> str:
    return f"t_{record[2:14]}"


def _type(row: Row) -> RecordType:
    return RecordType(row["id"], row["name"], row["version"], _decode(row["fields"]))


async def find(work: Work, named: str) -> RecordType:
    known = f"SELECT * FROM record_types WHERE (id = ?1 OR name = ?1) AND {_PUBLISHED}"
    if (row := await work.db.row(f"{known} ORDER BY id != ?1", named)) is None:
        raise NotFound("no such type")
    return _type(row)


async def every(work: Work) -> list[RecordType]:
    rows = await work.db.rows(f"SELECT * FROM record_types WHERE {_PUBLISHED} ORDER BY name")
    return [_type(row) for row in rows]


async def create(work: Work, made: RecordType, *, indexed: bool = True) -> None:
    table, every_column = made.table, ", ".join(f"f{n}" for n in range(1, FIELDS + 1))
    for statement in (
        f"""CREATE TABLE {table} (
                number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, version INTEGER NOT NULL,
                created INTEGER NOT NULL, updated INTEGER NOT NULL, creator TEXT NOT NULL,
                author TEXT NOT NULL, binned INTEGER, batch INTEGER NOT NULL)""",
        f"CREATE INDEX {table}_creator ON {table} (creator)",
        f"CREATE INDEX {table}_bin ON {table} (binned) WHERE binned NOT NULL",
        f"""CREATE VIRTUAL TABLE {table}_words USING fts5(
                {every_column}, content='', columnsize=0, tokenize='unicode61 remove_diacritics 2')
        """,
    ):
        await work.db.execute(statement)
    for column in made.columns:
        await add_column(work, made, column, indexed=indexed)
    await save(work, made)


async def add_column(
    work: Work, owner: RecordType, column: Column, *, indexed: bool = True
) -> None:
    await work.db.execute(f"ALTER TABLE {owner.table} ADD COLUMN {column.id} COLLATE NOCASE")
    if indexed:
        await add_index(work, owner, column.id)


async def add_index(work: Work, owner: RecordType, *columns: str) -> None:
    place = f"{owner.table} ({', '.join(columns)})"
    await work.db.execute(f"CREATE INDEX IF NOT EXISTS {owner.index_name(*columns)} ON {place}")


async def index_later(gateway: Gateway, owner: RecordType, *columns: str) -> None:
    with suppress(NotFound):
        async with gateway.work() as work:
            await add_index(work, await find(work, owner.id), *columns)


async def save(work: Work, changed: RecordType) -> None:
    row = (changed.id, changed.name, changed.version, to_json(changed.columns).decode())
    await work.db.execute("REPLACE INTO record_types VALUES (?, ?, ?, ?)", *row)
    await stop_indexing(work, changed)
    words, names = f"{changed.table}_words", _searched(changed)
    listed = ", ".join(["rowid", *names])
    new, old = (", ".join(f"{age}.{name}" for name in ["number", *names]) for age in ("new", "old"))
    add = f"INSERT INTO {words} ({listed}) VALUES ({new});"
    remove = f"INSERT INTO {words} ({words}, {listed}) VALUES ('delete', {old});"
    for event, body in (("INSERT", add), ("UPDATE", remove + add), ("DELETE", remove)):
        trigger = f"{words}_{event} AFTER {event} ON {changed.table}"
        await work.db.execute(f"CREATE TRIGGER {trigger} BEGIN {body} END")


async def stop_indexing(work: Work, owner: RecordType) -> None:
    for event in ("INSERT", "UPDATE", "DELETE"):
        await work.db.execute(f"DROP TRIGGER IF EXISTS {owner.table}_words_{event}")


async def index_again(work: Work, owner: RecordType) -> None:
    words, names = f"{owner.table}_words", "".join(f", {name}" for name in _searched(owner))
    await work.db.execute(f"INSERT INTO {words} ({words}) VALUES ('delete-all')")
    await work.db.execute(
        f"INSERT INTO {words} (rowid{names}) SELECT number{names} FROM {owner.table}"
    )


async def drop(work: Work, gone: RecordType) -> None:
    await work.db.execute(f"DROP TABLE {gone.table}")
    await work.db.execute(f"DROP TABLE {gone.table}_words")
    await work.db.execute("DELETE FROM record_changes WHERE type = ?", gone.id)
    await work.db.execute("DELETE FROM record_types WHERE id = ?", gone.id)


def _searched(owner: RecordType) -> list[str]:
    return [column.id for column in owner.columns if column.kind in SEARCHED]
