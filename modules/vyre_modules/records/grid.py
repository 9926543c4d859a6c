"""Finds the table in a CSV file or a workbook: its separator, its header and its rows."""

import asyncio
import csv
import io
import json
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice, zip_longest
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, Field

from vyre_adapters.workbook import Cell, read_sheet
from vyre_kernel.contract import Args, Invalid, TooLarge, limits
from vyre_modules.records import fields, spellings
from vyre_modules.records.manifest import Name

FILE_BYTES = 64 * limits.MIB
ROWS, COLUMNS, CELLS = 1_000_000, 500, 10_000_000

_SAMPLE = 60
_ROW_CHARACTERS = 4_000_000  # Every field of a type, each as long as it may be.
_SHEET_COLUMNS = 16_384  # A spreadsheet may save all of them, empty.
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ENCODING = re.compile(r"(utf|cp|windows|iso|latin|mac|shift|euc|gb|big|koi)[\w-]*")
_EXCEL = "Excel's plain CSV is cp1252 in Western Europe and the Americas."
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;]*\r?\n', re.IGNORECASE)
_TOTAL = re.compile(r"((grand|sub) ?)?(totals?|totale|totaal|sum|summe|gesamt)\W*", re.IGNORECASE)
_UNIT = re.compile(r"|-|[(\[][^0-9]{1,20}[)\]]")  # In a row beneath the header.
_ESCAPED = re.compile(r"'+[=+\-@]")

Line = tuple[int, list[Cell]]  # A row that is not empty, and its number in a spreadsheet.


def _encoding(name: str) -> str:
    """Python's codecs include some, such as `unicode_escape`, in which nobody saves a file."""
    if not _ENCODING.fullmatch(name.lower()):
        raise ValueError(f"is not one that Vyre knows. {_EXCEL}")
    return name.lower()


class Layout(Args):
    sheet: Name | None = None
    """Which sheet of a workbook."""
    separator: Annotated[str, Field(pattern=r'^[^"\r\n ]$')] | None = None
    encoding: Annotated[str, Field(max_length=30), AfterValidator(_encoding)] | None = None
    """Of a CSV file that is not Unicode, such as cp1252."""
    header_row: Annotated[int, Field(ge=0, lt=2**31)] | None = None
    """The row that names the columns, or 0 for none."""
    last_row: Annotated[int, Field(ge=1, lt=2**31)] | None = None


class Grid(NamedTuple):
    sheets: list[str]
    header_row: int
    numbers: list[int]  # Of the rows.
    columns: dict[str, tuple[Cell, ...]]  # By header.


async def read(content: bytes, layout: Layout, known: Collection[str]) -> Grid:
    """`known` has the keys that the header is expected to hold."""
    if not content.startswith(_WORKBOOKS):
        return await asyncio.to_thread(_table, _csv_rows(content, layout), layout, known, [])
    sheet = await read_sheet(content, layout.sheet)
    rows = ([_trimmed(cell) for cell in row] for row in sheet.rows)
    return await asyncio.to_thread(_table, rows, layout, known, sheet.names)


def _trimmed(cell: Cell) -> Cell:
    return cell.strip() if isinstance(cell, str) else cell


def _csv_rows(content: bytes, layout: Layout) -> Iterator[list[Cell]]:
    encoding = layout.encoding or json.detect_encoding(content)
    try:
        text = content.decode(encoding).removeprefix("\ufeff").removesuffix("\x1a")
    except LookupError:
        raise Invalid(f"encoding: is not one that Vyre knows. {_EXCEL}") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Invalid(
            f"encoding: line {line} is not {encoding.upper()}, and the file does not say what it"
            f" is. {_EXCEL} Choose yours and check the preview, or save the file as CSV UTF-8."
        ) from None
    declared = _SEPARATOR_LINE.match(text)
    text = text[declared.end() :] if declared else text
    separator = layout.separator or (declared[1] if declared else _separator(text[:200_000]))
    number = 0
    try:
        for row in _reader(text, separator):
            number += 1
            yield [_unescaped(cell) if cell[:1] in "'=" else cell for cell in map(str.strip, row)]
    except csv.Error as error:
        raise Invalid(
            f"Row {number + 1} has a stray quotation mark or too long a cell ({error})."
        ) from None


def _reader(text: str, separator: str) -> Iterator[list[str]]:
    """The library builds a whole row before it gives any, so a row's length is checked first."""
    room = _ROW_CHARACTERS

    def lines() -> Iterator[str]:
        nonlocal room
        raw = io.BytesIO(text.encode(errors="surrogatepass"))  # A quarter of StringIO's memory.
        for line in io.TextIOWrapper(raw, "utf-8", "surrogatepass", newline=""):
            if (room := room - len(line)) < 0:
                raise TooLarge(f"A row has at most {_ROW_CHARACTERS:,} characters.")
            yield line

    for row in csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True):
        if len(row) > _SHEET_COLUMNS:
            raise TooLarge(f"A file has at most {COLUMNS} columns.")
        room = _ROW_CHARACTERS
        yield row


def _unescaped(cell: str) -> str:
    """Undoes the two ways to keep a spreadsheet from interpreting text: '=A1 and ="007"."""
    if _ESCAPED.match(cell):
        return cell[1:]
    return cell[2:-1] if re.fullmatch(r'="[^"]*"', cell) else cell


def _separator(sample: str) -> str:
    """The one that splits the most rows alike."""

    def evenness(separator: str) -> tuple[int, int]:
        widths = Counter[int]()
        with suppress(csv.Error, TooLarge):
            widths.update(map(len, islice(filter(None, _reader(sample, separator)), _SAMPLE)))
        alike = max(((rows, width) for width, rows in widths.items() if width > 1), default=(0, 0))
        return alike if alike[0] > 1 or widths.total() == 1 else (0, 0)

    return max(",;\t|", key=evenness)


def _lines(rows: Iterator[list[Cell]], last: int | None) -> list[Line]:
    lines, cells = [], 0
    for number, row in enumerate(islice(rows, last), 1):
        while row and row[-1] == "":
            row.pop()
        if row and not (len(row) == 1 and str(row[0]).startswith("```")):  # As a chat gives it.
            lines.append((number, row))
        cells += len(row)
        if number > ROWS + _SAMPLE or len(row) > COLUMNS or cells > CELLS:
            raise TooLarge(
                f"A file has at most {ROWS:,} rows, {COLUMNS} columns and {CELLS:,} cells."
            )
    return lines


def _filled(row: list[Cell]) -> int:
    return len(row) - row.count("")


def _header(lines: list[Line], known: Collection[str]) -> int:
    """The row with the most known names, or else the first that is as full as most rows are."""

    def matches(line: Line) -> int:
        return sum(fields.key_of(str(cell)) in known for cell in line[1])

    best = max(lines, key=matches)
    if matches(best) >= 2:
        return best[0]
    fullness = Counter(_filled(row) for _, row in lines if _filled(row) > 1) or Counter([1])
    usual = max(fullness, key=lambda count: (fullness[count], count))
    number, row = next(
        (number, row)
        for number, row in lines
        if _filled(row) >= usual or (len(row) >= usual and _filled(row) >= max(2, usual - 1))
    )
    if any(spellings.looks_like_data(cell) for cell in row):
        raise Invalid(
            f"header_row: row {number} looks like data, not like the columns' names."
            " Say which row has them, or 0 for none"
        )
    return number


def _check_end(lines: list[Line], width: int) -> None:
    """A total or a note beneath the table must not become a record unnoticed."""
    for index in range(max(1, len(lines) - 5), len(lines)):
        (before, _), (number, row) = lines[index - 1 : index + 1]
        first = next(cell for cell in row if cell != "")
        apart = number > before + 1 and all(_filled(rest) == 1 for _, rest in lines[index:])
        if _TOTAL.fullmatch(str(first)) or (apart and width > 2):
            raise Invalid(
                f"last_row: row {number} looks like a total or a note. Give {before} to leave it"
                f" out, or {lines[-1][0]} to import it"
            )


def _table(
    rows: Iterator[list[Cell]], layout: Layout, known: Collection[str], sheets: list[str]
) -> Grid:
    if not (lines := _lines(rows, layout.last_row)):
        raise Invalid("The file is empty.")
    at = _header(lines[:_SAMPLE], known) if layout.header_row is None else layout.header_row
    header = next((row for number, row in lines if number == at), [])
    if at and not header:
        raise Invalid(f"header_row: row {at} is empty")
    body = [(number, row) for number, row in lines if number > at and row != header]
    if body and all(_UNIT.fullmatch(str(cell)) for cell in body[0][1]):
        del body[0]
    if not body:
        raise Invalid(f"The file has no rows beneath its header, which is row {at}.")
    for number, row in body:
        if header and len(row) > len(header):
            raise Invalid(
                f"Row {number} has more cells than the header in row {at}. Name every column,"
                " quote a cell that holds the separator, or give header_row or separator."
            )
    if layout.last_row is None:
        _check_end(body, len(header))
    width = len(header) or max(len(row) for _, row in body)
    if width * len(body) > CELLS:
        raise TooLarge(f"A file has at most {CELLS:,} cells.")
    columns: dict[str, tuple[Cell, ...]] = {}
    table = zip_longest(header, *(row for _, row in body), fillvalue="")
    for place, (title, *cells) in enumerate(table, 1):
        name = " ".join(str(title).split())
        if name or any(cell != "" for cell in cells):
            name = name or f"Column {place}"
            columns[f"{name} ({place})" if name in columns else name] = tuple(cells)
    return Grid(sheets, at, [number for number, _ in body], columns)
