"""Turns a file's columns into fields' values, and says which cells stand in the way."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from decimal import ROUND_HALF_UP, Decimal
from typing import Literal

from msgspec.structs import replace

from vyre_adapters.workbook import Cell
from vyre_kernel.contract import Args, JsonObject
from vyre_modules.records import fields, spellings
from vyre_modules.records.fields import Column, FieldKind, Stored
from vyre_modules.records.manifest import CHOICES
from vyre_modules.records.spellings import Readings

_SAMPLE = 500
_MOSTLY = 0.75  # In such a column the other cells are mistakes, and no reason to call it text.
_FEW_CHOICES = 12
_SEALED = re.compile(r"(^|_)(iban|ssn|bank_account|(account|card|passport)_(number|no))($|_)")
_CODES = re.compile(r"(^|_)(id|zip|postcode|postal|plz|phone|tel|mobile|fax|sku|code)($|_)")
_DATES = re.compile(
    r"(^|_)(date|datum|birthday|deadline)($|_)|_(on|at)$"
    r"|^(due|day|dob|born|created|updated|joined|start|end|since|until|expires|expiry)$"
)
_READERS: dict[str, tuple[str, Callable[[Cell], Readings]]] = {
    "number": ("decimal", spellings.numbers),
    "money": ("decimal", spellings.numbers),
    "date": ("date_order", spellings.dates),
}
_HINTS = {"decimal": '"." or ","', "date_order": "dmy or mdy"}


class Conventions(Args):
    date_order: Literal["dmy", "mdy"] | None = None
    """Whether 01/02/2027 has the day or the month first, if the file does not show it."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, if the file does not show it."""
    round_money: bool = False
    """Round amounts that have more decimals than their currency, instead of refusing them."""


class Problems:
    """The first few, and how many there are."""

    def __init__(self) -> None:
        self.count = 0
        self.first: list[JsonObject] = []

    def add(self, rows: Sequence[int], column: str, cause: str, option: str | None = None) -> None:
        self.count += len(rows)
        if rows and sum(one["column"] == column for one in self.first) < 5:
            self.first.append({"row": rows[0], "column": column, "cause": cause, "option": option})
            self.first.sort(key=lambda one: one["row"])


def _is_blank(cell: Cell) -> bool:
    return str(cell[0] if isinstance(cell, tuple) else cell).lower() in spellings.BLANKS


def _is_email(cell: Cell) -> bool:
    return "@" in str(cell) and " " not in str(cell)


def guess_kind(key: str, cells: Sequence[Cell]) -> FieldKind:
    if _SEALED.search(key):
        return "sealed"
    distinct = dict.fromkeys(cells)
    filled = [cell for cell in cells if not _is_blank(cell)]
    sample = filled[:: len(filled) // _SAMPLE + 1]

    def mostly(test: Callable[[Cell], object]) -> bool:
        return bool(sample) and sum(bool(test(cell)) for cell in sample) >= _MOSTLY * len(sample)

    if mostly(_is_email):
        return "email"
    if _CODES.search(key):
        return "text"
    if mostly(lambda cell: not str(cell).isdigit() and spellings.dates(cell)):
        return "date"
    if _DATES.search(key) and mostly(spellings.is_day_number):
        return "date"
    if mostly(spellings.numbers):
        if any(map(spellings.is_code, distinct)):
            return "text"
        return "money" if any(map(spellings.currencies, sample)) else "number"
    repeats = 1 < len(distinct) <= min(_FEW_CHOICES, len(filled) / 3)
    return "choice" if repeats and all(len(str(cell)) <= 40 for cell in distinct) else "text"


def completed(field: Column, cells: Sequence[Cell]) -> Column:
    """A new field, with the choices or the currency that its cells show."""
    if field.kind == "choice":
        named = sorted(str(cell) for cell in set(cells) if cell != "")
        return replace(field, choices=tuple(named[:CHOICES]))
    if field.kind == "money" and not field.currency:
        signs = filter(None, map(spellings.currencies, cells))
        return replace(field, currency=next(signs, [""])[0])
    return field


class Reader:
    """Reads one file. What one column shows of its conventions settles the others'."""

    def __init__(self, given: Conventions, columns: Mapping[Column, Sequence[Cell]]) -> None:
        self._given = given
        self._readings: dict[Column, dict[Cell, Readings]] = {}
        self._shown: dict[Column, set[str]] = {}
        for field, cells in columns.items():
            if field.kind in _READERS:
                read = _READERS[field.kind][1]
                self._readings[field] = found = {cell: read(cell) for cell in dict.fromkeys(cells)}
                self._shown[field] = {next(iter(one)) for one in found.values() if len(one) == 1}

    def _convention(self, field: Column) -> str | None:
        option = _READERS[field.kind][0]
        alike = (shown for one, shown in self._shown.items() if _READERS[one.kind][0] == option)
        shown: Collection[str] = self._shown[field] or set().union(*alike)
        return getattr(self._given, option) or (next(iter(shown)) if len(shown) == 1 else None)

    def column(
        self,
        field: Column,
        header: str,
        cells: Sequence[Cell],
        rows: Sequence[int],
        problems: Problems,
    ) -> list[Stored | None]:
        convention = self._convention(field) if field.kind in _READERS else None
        values: dict[Cell, Stored | None] = {}
        faults: dict[Cell, tuple[object, ...]] = {}
        for cell in dict.fromkeys(cells):
            try:
                values[cell] = self._value(field, cell, convention)
                if values[cell] is None and field.required:
                    raise ValueError("is required")
            except ValueError as error:
                faults[cell] = error.args
        places: dict[Cell, list[int]] = {cell: [] for cell in faults}
        for row, cell in zip(rows, cells, strict=True):
            if cell in places:
                places[cell].append(row)
        for cell, (cause, *option) in faults.items():
            # Errors are logged, so only numbers and dates are quoted.
            quoted = (
                f"{str(cell)[:40]} " if field.kind in _READERS and option and cell != "" else ""
            )
            problems.add(places[cell], header, f"{quoted}{cause}", *map(str, option))
        return [values.get(cell) for cell in cells]

    def _value(self, field: Column, cell: Cell, convention: str | None) -> Stored | None:
        if field.kind not in ("text", "choice", "sealed") and _is_blank(cell):
            return None
        if isinstance(cell, tuple):
            raise ValueError(f"holds the error {cell[0]}")
        if field.kind not in _READERS:
            if isinstance(cell, float) and abs(cell) >= 10**fields.DIGITS:
                raise ValueError("is a number too long for the spreadsheet to have kept its digits")
            return fields.store(field, fields.as_text(cell))
        option, readings = _READERS[field.kind][0], self._readings[field][cell]
        if field.kind == "date" and spellings.is_day_number(cell):
            raise ValueError(
                "looks like a spreadsheet's day number. Format the column as dates there,"
                " or import it as numbers"
            )
        if not readings:
            what = "a date, with no time of day" if field.kind == "date" else "a number"
            raise ValueError(f"is not {what}. Correct it, or import the column as text")
        if convention is None and len(set(readings.values())) > 1:
            either = " or ".join(map(str, readings.values()))
            raise ValueError(f"could be {either}. Set {option} to {_HINTS[option]}", option)
        if (value := readings.get(convention or next(iter(readings)))) is None:
            raise ValueError(f'does not fit {option} "{convention}"', option)
        if isinstance(value, Decimal):
            value = self._amount(field, cell, value)
        return fields.store(field, value)

    def _amount(self, field: Column, cell: Cell, value: Decimal) -> Decimal:
        signs = spellings.currencies(cell)
        if field.kind == "number":
            if spellings.is_code(cell):
                raise ValueError(
                    "would lose digits or a sign as a number. Import the column as text"
                )
            return value
        if signs and field.currency not in signs:
            raise ValueError(f"is not in {field.currency}", "currency")
        if abs(value) >= 10**fields.DIGITS:
            return value
        rounded = value.quantize(Decimal(1).scaleb(-fields.decimals(field.currency)), ROUND_HALF_UP)
        if rounded != value and not self._given.round_money:
            cause = f"has more decimals than {field.currency}. Set round_money to round it"
            raise ValueError(cause, "round_money")
        return rounded
