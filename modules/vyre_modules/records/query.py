"""Filters, search, order and pages, as SQL that an index answers."""

import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterator
from typing import Annotated, Literal, NamedTuple, Self

from cryptography.exceptions import InvalidTag
from pydantic import Field

from vyre_kernel.contract import Args, Gateway, Invalid, Row, Seal, Where, from_json, to_json
from vyre_modules.records import catalog, fields
from vyre_modules.records.fields import Column, Stored
from vyre_modules.records.manifest import Name, OneType
from vyre_modules.records.table import BINNED, EVERYTHING, LIVE, NOTHING, Table, among, joined

_FEW = 1000  # Up to this many rows, sorting them is quicker than walking an index in order.
_SOME = 16_000  # Up to this many, the walk checks a list of them and reads no other row.
_WORDS = 12
_SIGNS = {"eq": "=", "lt": "<", "lte": "<=", "gt": ">", "gte": ">="}


class Filter(Args):
    field: Name
    """A field's key."""
    op: Literal["eq", "ne", "lt", "lte", "gt", "gte", "in", "contains", "empty", "filled"] = "eq"
    value: str | int | float | Annotated[list[str | int | float], Field(max_length=500)] | None = (
        None
    )
    """A date is written 2027-01-31, and a link is a record's id. `in` takes a list."""


class Selection(OneType):
    where: Annotated[list[Filter], Field(max_length=20)] = []
    """All of these must hold."""
    search: Annotated[str, Field(max_length=500)] = ""
    """Words, or their beginnings, that must all occur in text, email or choice fields."""
    binned: bool = False
    """Look in the bin instead."""


class Ordered(Selection):
    sort: Name | None = None
    """A field's key. Empty values come last. With none, the newest record comes first."""
    descending: bool = False


class Position(NamedTuple):
    """The last row of a page."""

    value: Stored | None
    number: int


class Query:
    def __init__(self, table: Table, binned: bool) -> None:
        self._table = table
        self.conditions = [BINNED if binned else LIVE]
        self._indexed = [BINNED] if binned else []  # Those that an index can count quickly.
        self._ranged = False
        self._sort: Column | None = None
        self._descending = True
        if table.visible != EVERYTHING:
            self._indexed.append(table.visible)

    @classmethod
    async def of(cls, table: Table, asked: Selection) -> Self:
        query = cls(table, asked.binned)
        for index, one in enumerate(asked.where):
            await query._filter(one, f"where[{index}]")
        if asked.search.strip():
            query._search(asked.search)
        return query

    def order(self, sort: str | None, descending: bool, newest_first: bool = True) -> None:
        self._descending = newest_first
        if sort:
            self._sort, self._descending = comparable(self._table, sort, "sort"), descending
            if self._sort.kind in ("link", "file"):
                raise Invalid(f"sort: a {self._sort.kind} has no order")

    async def page(self, after: Position | None, most: int) -> tuple[list[Row], Position | None]:
        paired = await self._paired_index()
        counted = [one for one in self._indexed if not (paired and one is self._table.visible)]
        (narrow, count), rows = await self._narrowest(counted), list[Row]()
        direction = "DESC" if self._descending else "ASC"
        for conditions, column, index in self._stretches(after, paired):
            if narrow:
                inner = f"IN (SELECT number FROM {self._table.type.table} WHERE {narrow.sql})"
                if count < _FEW:
                    index = "NOT INDEXED"
                # The plus keeps SQLite from looking the rows up by their numbers.
                listed = Where(f"{'' if count < _FEW else '+'}number {inner}", narrow.parameters)
                conditions = [listed, *conditions]
            order = f"{column} {direction}, " if column else ""
            ending = f"ORDER BY {order}number {direction} LIMIT {most + 1 - len(rows)}"
            rows += await self._table.select(
                *conditions, *self.conditions, using=index, ending=ending
            )
            if len(rows) > most:
                last, sort = rows[most - 1], self._sort
                value = last[sort.id] if sort and self._table.shows(last, sort) else None
                return rows[:most], Position(value, last["number"])
        return rows, None

    def cursor(self, position: Position) -> str:
        """Sealed, since the gaps between row numbers would count hidden rows."""
        sealed = self._table.call.use(Seal).close(to_json(position), self._place)
        return urlsafe_b64encode(sealed).decode()

    def position(self, cursor: str) -> Position:
        try:
            plain = self._table.call.use(Seal).open(urlsafe_b64decode(cursor), self._place)
        except (InvalidTag, ValueError):
            raise Invalid("cursor: not from a list of this type in this order") from None
        return Position(*from_json(plain))

    @property
    def _place(self) -> str:
        sort = self._sort and (self._sort.id, self._sort.kind)
        return f"cursor {self._table.type.id} {sort} {self._descending}"

    def _stretches(
        self, after: Position | None, paired: str | None
    ) -> Iterator[tuple[list[Where], str, str]]:
        """What follows `after`, in parts that are each one run of an index.

        Each has its conditions, the column that orders it before the row number, and its index.
        """
        sign, sort = "<" if self._descending else ">", self._sort
        later = [Where(f"number {sign} ?", (after.number,))] if after else []
        if sort is None:
            yield later, "", "NOT INDEXED" if self._ranged else ""
            return
        shown = self._table.within(sort)
        index = f"INDEXED BY {paired or self._table.type.index_name(sort.id)}"
        if after is None:
            yield [Where(f"{sort.id} NOT NULL"), shown], sort.id, index
        elif after.value is not None:
            yield [_compare(sort, "=", after.value), shown, *later], "", index
            yield [_compare(sort, sign, after.value), shown], sort.id, index
        later = later if after and after.value is None else []
        if shown == EVERYTHING:
            yield [Where(f"{sort.id} IS NULL"), *later], "", index
        else:  # A value that the caller may not read counts as empty.
            empty = Where(f"({sort.id} IS NULL OR ({shown.sql}) IS NOT 1)", shown.parameters)
            yield [empty, *later], "", ""

    async def _paired_index(self) -> str | None:
        """The index that has just the caller's rows in this order, if there is one.

        Most pairs of fields never need one, so the first page that would gain has it made.
        """
        kind, call = self._table.type, self._table.call
        if self._sort is None or (shared_by := kind.fixed_by(self._table.visible)) is None:
            return None
        name = kind.index_name(shared_by, self._sort.id)
        ((exists, size),) = await call.db.rows(
            f"""SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = ?),
                       (SELECT coalesce(max(number), 0) FROM {kind.table})""",
            name,
        )
        if not exists and size >= _SOME:
            gateway = call.use(Gateway)
            gateway.start(catalog.index_later(gateway, kind, shared_by, self._sort.id))
        return name if exists else None

    async def _narrowest(self, indexed: list[Where]) -> tuple[Where | None, int]:
        """A condition that few rows meet, if any, and how many. SQLite keeps no such counts."""
        if not indexed:
            return None, 0
        table, most = self._table.type.table, _SOME if self._sort else _FEW
        counts = [
            f"(SELECT count(*) FROM (SELECT 1 FROM {table} WHERE {where.sql} LIMIT {most}))"
            for where in indexed
        ]
        parameters = joined("AND", indexed).parameters
        (row,) = await self._table.call.db.rows(f"SELECT {', '.join(counts)}", *parameters)
        found = list(row)
        return indexed[found.index(min(found))] if min(found) < most else None, min(found)

    async def _filter(self, one: Filter, place: str) -> None:
        field = comparable(self._table, one.field, f"{place}.field")
        try:
            test = _test(field, one)
        except ValueError as error:
            raise Invalid(f"{place}.value: for {field.key}, it {error}") from None
        indexed = one.op not in ("ne", "contains")
        if field.kind == "link":  # A link to a hidden record counts as empty.
            seen = await self._table.leads_somewhere(field)
            if one.op in ("empty", "ne"):
                unseen = Where(f"NOT {seen.sql}", seen.parameters)
                test, indexed = joined("OR", (test, unseen)), False
            else:
                self.conditions.append(seen)
        self.conditions += [test, self._table.within(field)]
        if indexed:
            self._indexed.append(test)
        self._ranged |= one.op not in ("eq", "empty", "ne", "contains")

    def _search(self, text: str) -> None:
        words = [
            f'"{word}"*' for word in re.findall(r"[^\s\"\0]+", text) if re.search(r"[^\W_]", word)
        ]
        if len(words) > _WORDS:
            raise Invalid(f"search: at most {_WORDS} words")
        groups: dict[Where, list[str]] = {}
        for field in self._table.fields:
            if field.kind in fields.SEARCHED:
                groups.setdefault(self._table.within(field), []).append(field.id)
        if not groups or not words:
            self.conditions.append(NOTHING)
            return
        index = f"{self._table.type.table}_words"
        matching = f"number IN (SELECT rowid FROM {index} WHERE {index} MATCH ?)"
        for wanted in [" AND ".join(words)] if len(groups) == 1 else words:
            places = [
                joined("AND", [Where(matching, (f"{{{' '.join(names)}}} : ({wanted})",)), shown])
                for shown, names in groups.items()
            ]
            self.conditions.append(joined("OR", places))


def comparable(table: Table, named: str, place: str) -> Column:
    field = table.field(named, place)
    if field.kind == "sealed":
        raise Invalid(f"{place}: {field.key} is sealed, so nothing can be found or ordered by it")
    return field


def _compare(field: Column, sign: str, value: Stored) -> Where:
    return Where(f"{field.id} {sign} json_extract(?, '$')", (to_json(value).decode(),))


def _test(field: Column, one: Filter) -> Where:
    if one.op in ("empty", "filled"):
        return Where(f"{field.id} {'IS' if one.op == 'empty' else 'NOT'} NULL")
    if one.op == "contains":
        if field.kind not in fields.SEARCHED or not isinstance(one.value, str):
            raise ValueError("must be text, in a field of text, to use `contains`")
        return Where(f"instr(lower({field.id}), lower(?))", (one.value,))
    if (one.op == "in") != isinstance(one.value, list):
        raise ValueError("must be a list with `in`, and one value otherwise")
    if isinstance(one.value, list):
        return among(field.id, [fields.store(field, value) for value in one.value])
    if (value := fields.store(field, one.value)) is None:
        raise ValueError("is required. To find records with no value, use the op `empty`")
    if field.kind in ("link", "file") and one.op not in ("eq", "ne"):
        raise ValueError("has no order. Use `eq`, `ne` or `in`")
    return _compare(field, "IS NOT" if one.op == "ne" else _SIGNS[one.op], value)
