"""Streams records as CSV or XLSX, in forms that import back and that never become formulas."""

import asyncio
import csv
import io
import re
import zipfile
from collections.abc import AsyncIterator
from datetime import date
from html import escape
from typing import Literal

from vyre_kernel.contract import Call, Conflict, Download, Kind, TooLarge, Where, filtered
from vyre_modules.records import fields
from vyre_modules.records.fields import Column
from vyre_modules.records.manifest import RECORDS, module
from vyre_modules.records.query import Ordered, Query
from vyre_modules.records.table import Record, Table

Pages = AsyncIterator[list[list[str]]]

_PAGE = 1000
_SHEET_ROWS = 1_048_575
_FORMULA = re.compile(r"'*[=+\-@]")
_DAY_ZERO, _FIRST_SAFE_DAY = date(1899, 12, 30), "1900-03-01"
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_RELATED = f"{_SCHEMAS}/officeDocument/2006/relationships"
_SPREADSHEET = "application/vnd.openxmlformats-officedocument.spreadsheetml"


class Export(Ordered):
    format: Literal["csv", "xlsx"] = "csv"


@module.tool(kind=Kind.READ, resource=RECORDS, needs=filtered)
async def export(call: Call, args: Export) -> Download:
    """Download the records that match, oldest first unless sorted. Sealed fields are left out."""
    table = await Table.open(call, args.type)
    query = await Query.of(table, args)
    query.order(args.sort, args.descending, newest_first=False)
    columns = [field for field in table.fields if field.kind != "sealed"]

    async def pages() -> Pages:
        after, more = None, True
        while more:
            rows, after = await query.page(after, _PAGE)
            records, more = await table.present(rows), after is not None
            yield [[_written(field, record) for field in columns] for record in records]
            if Table(call, table.type).readable != table.readable:
                raise Conflict("What you may read has changed. Export again.")

    name = f"{re.sub(r'[/:]', ' ', table.type.name)}.{args.format}"
    if args.format == "csv":
        return Download(name, "text/csv; charset=utf-8", _csv(call, columns, pages()))
    if (await table.query(Where("count(*)"), query.conditions))[0][0] > _SHEET_ROWS:
        raise TooLarge(f"format: a sheet holds {_SHEET_ROWS:,} rows. Export CSV, or filter.")
    return Download(name, f"{_SPREADSHEET}.sheet", _xlsx(call, columns, pages()))


def _written(field: Column, record: Record) -> str:
    value = record["values"].get(field.key)
    if isinstance(value, dict):
        return f"{value['title']} ({value['id']})"
    return "" if value is None else fields.as_text(value)


def _csv_text(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def _csv_cell(field: Column, text: str) -> str:
    if field.kind in ("number", "money"):
        return f"{text}0" if text[-4:-3] == "." else text  # 1.234 could be read as 1,234.
    return _csv_text(text)


async def _csv(call: Call, columns: list[Column], pages: Pages) -> AsyncIterator[bytes]:
    def encoded(rows: list[list[str]]) -> bytes:
        # Quoted, a cell stays whole also where a spreadsheet splits at semicolons.
        out = io.StringIO()
        csv.writer(out, quoting=csv.QUOTE_ALL).writerows(rows)
        return call.scrubber.text(out.getvalue()).encode()

    yield b"\xef\xbb\xbf" + encoded([[_csv_text(field.name) for field in columns]])
    async for page in pages:
        yield encoded([list(map(_csv_cell, columns, row)) for row in page])


def _xlsx_text(text: str) -> str:
    literal = re.sub(r"_(?=x[0-9A-Fa-f]{4}_)", "_x005F_", escape(text, quote=False))
    return f'<c t="inlineStr"><is><t xml:space="preserve">{literal}</t></is></c>'


def _xlsx_cell(field: Column, text: str) -> str:
    if not text:
        return "<c/>"
    if field.kind == "date" and text >= _FIRST_SAFE_DAY:
        return f'<c s="1"><v>{(date.fromisoformat(text) - _DAY_ZERO).days}</v></c>'
    if field.kind in ("number", "money"):
        style = 2 if field.kind == "money" and fields.decimals(field.currency) == 2 else 0
        return f'<c s="{style}"><v>{text}</v></c>'
    return _xlsx_text(text)


def _relations(*targets: tuple[str, str]) -> str:
    listed = "".join(
        f'<Relationship Id="{kind}" Type="{_RELATED}/{kind}" Target="{path}"/>'
        for kind, path in targets
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{listed}</Relationships>'


_PARTS = {
    "[Content_Types].xml": f"""<Types xmlns="{_SCHEMAS}/package/2006/content-types">
        <Default Extension="rels"
            ContentType="application/vnd.openxmlformats-package.relationships+xml"/>
        <Override PartName="/xl/workbook.xml" ContentType="{_SPREADSHEET}.sheet.main+xml"/>
        <Override PartName="/xl/styles.xml" ContentType="{_SPREADSHEET}.styles+xml"/>
        <Override PartName="/xl/worksheets/sheet1.xml" ContentType="{_SPREADSHEET}.worksheet+xml"/>
        </Types>""",
    "_rels/.rels": _relations(("officeDocument", "xl/workbook.xml")),
    "xl/_rels/workbook.xml.rels": _relations(
        ("worksheet", "worksheets/sheet1.xml"), ("styles", "styles.xml")
    ),
    "xl/workbook.xml": f"""<workbook {_MAIN} xmlns:r="{_RELATED}">
        <sheets><sheet name="Records" sheetId="1" r:id="worksheet"/></sheets></workbook>""",
    "xl/styles.xml": f"""<styleSheet {_MAIN}>
        <fonts><font><sz val="11"/><name val="Calibri"/></font></fonts>
        <fills><fill><patternFill patternType="none"/></fill></fills><borders><border/></borders>
        <cellStyleXfs><xf/></cellStyleXfs>
        <cellXfs><xf numFmtId="0"/><xf numFmtId="14" applyNumberFormat="1"/>
            <xf numFmtId="4" applyNumberFormat="1"/></cellXfs>
        <cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>""",
}


class _Outlet(io.RawIOBase):
    """Collects what an archive writes. It cannot seek, so the archive never goes back."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, piece: bytes) -> int:  # type: ignore[override]
        self._pieces.append(bytes(piece))
        return len(piece)

    def take(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)


async def _xlsx(call: Call, columns: list[Column], pages: Pages) -> AsyncIterator[bytes]:
    def encoded(page: list[list[str]]) -> bytes:
        rows = (f"<row>{''.join(map(_xlsx_cell, columns, row))}</row>" for row in page)
        return call.scrubber.text("".join(rows)).encode()

    outlet, header = _Outlet(), "".join(_xlsx_text(field.name) for field in columns)
    with zipfile.ZipFile(outlet, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, part in _PARTS.items():
            archive.writestr(name, part)
        with archive.open("xl/worksheets/sheet1.xml", "w") as sheet:
            widths = '<sheetFormatPr defaultColWidth="18" defaultRowHeight="15"/>'
            sheet.write(f"<worksheet {_MAIN}>{widths}<sheetData><row>{header}</row>".encode())
            async for page in pages:
                sheet.write(await asyncio.to_thread(encoded, page))
                yield outlet.take()
            sheet.write(b"</sheetData></worksheet>")
    yield outlet.take()
