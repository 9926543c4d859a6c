"""The process that `workbook.py` starts: a sheet's name and a workbook in, its rows as JSON out."""

import io
import json
import re
import resource
import sys
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, time
from xml.etree import ElementTree

import python_calamine as calamine

_MEMORY_BYTES = 1 << 30
_UNPACKED_BYTES = 512 << 20
_OTHER_KIND = "The file is not XLSX or CSV. Save it as one of those."
_NOTES = re.compile(r"read ?me|notes?|instructions|about|info|help|cover", re.IGNORECASE)

# A number format, by ECMA-376 part 1, 18.8.31. A mask has only digits and literal text.
_TOKEN = re.compile(r'"[^"]*"|\\.|.')
_MASK = re.compile(r'([0#\- ()+]|"[^"]*"|\\.)+')
_AT_MOST = re.compile(r"\[<=([0-9]+)\]")
_ASIDE = re.compile(r"\[[^\]]*\]|[_*].")  # A colour, a language or spacing.
_PADS = re.compile(r"(^|;)[^0#;]*0[^.,;]*[0#]")


def _cell(value: object) -> object:
    if isinstance(value, calamine.CellError):
        return [value.value]
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):  # A spreadsheet shows 15 digits, and the rest is noise.
        return int(value) if value.is_integer() and abs(value) < 1e15 else float(f"{value:.15g}")
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return value if isinstance(value, str | int) else str(value)


def _shown(number: int, code: str) -> str | int:
    """As text, if its format makes it a code such as 01234 or 01 23 45."""
    first, _, rest = code.partition(";")
    if (bound := _AT_MOST.search(first)) and number > int(bound[1]):
        return _shown(number, rest)
    if not (_MASK.fullmatch(mask := _ASIDE.sub("", first)) and _PADS.match(mask)):
        return number
    tokens, digits = _TOKEN.findall(mask), str(number)
    places = [index for index, token in enumerate(tokens) if token in "0#"]
    parts = [token[1:] if token[0] == "\\" else token.strip('"') for token in tokens]
    for index in reversed(places):
        cut = 0 if index == places[0] else -1
        parts[index], digits = digits[cut:] or tokens[index].strip("#"), digits[:cut]
    return "".join(parts).strip() if places else number


def _padded(archive: zipfile.ZipFile, sheet: str) -> Iterator[tuple[int, int, str]]:
    """The row, column and format of each cell that may show zeros which its value lacks."""

    def part(name: str) -> ElementTree.Element:
        return ElementTree.fromstring(archive.read(name))

    if "xl/styles.xml" not in archive.namelist():
        return
    styles = part("xl/styles.xml")
    formats = styles.iterfind("{*}numFmts/*")
    codes = {one.get("numFmtId"): one.get("formatCode", "") for one in formats}
    padding = {
        str(index): code
        for index, style in enumerate(styles.iterfind("{*}cellXfs/*"))
        if _PADS.search(_ASIDE.sub("", code := codes.get(style.get("numFmtId"), "")))
    }
    if not padding:
        return
    named = {one.get("name"): one for one in part("xl/workbook.xml").iterfind("{*}sheets/*")}
    (link,) = (value for key, value in named[sheet].items() if key.endswith("}id"))
    targets = {one.get("Id"): one.attrib["Target"] for one in part("xl/_rels/workbook.xml.rels")}
    path, row = targets[link].removeprefix("/").removeprefix("xl/"), 0
    for _, element in ElementTree.iterparse(archive.open(f"xl/{path}")):
        if element.tag.endswith("}row"):
            row, column = int(element.get("r", row + 1)), 0
            for cell in element.iterfind("{*}c"):
                column = _column(cell.get("r", "")) or column + 1
                if code := padding.get(cell.get("s", "0"), ""):
                    yield row - 1, column - 1, code
            element.clear()


def _column(reference: str) -> int:
    letters = reversed(reference.rstrip("0123456789"))
    return sum((int(letter, 36) - 9) * 26**place for place, letter in enumerate(letters))


def _read(content: bytes, wanted: str | None) -> dict[str, object]:
    if not content.startswith(b"PK"):  # It raises if this is an XLSX with a password.
        calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        return {"error": _OTHER_KIND}
    archive = zipfile.ZipFile(io.BytesIO(content))
    if sum(member.file_size for member in archive.infolist()) > _UNPACKED_BYTES:
        raise MemoryError
    if "xl/workbook.xml" not in archive.namelist():
        return {"error": _OTHER_KIND}
    book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
    shown = (
        one for one in book.sheets_metadata if one.visible == calamine.SheetVisibleEnum.Visible
    )
    names, chosen = list[str](), None
    every = (one.name for one in shown if one.typ == calamine.SheetTypeEnum.WorkSheet)
    for name in sorted(every, key=lambda name: bool(_NOTES.fullmatch(name))):
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        is_aside = names and name != wanted and sheet.width == 1 and _NOTES.fullmatch(name)
        if sheet.height and not is_aside:
            names.append(name)
            if chosen is None and wanted in (None, name):
                chosen = sheet
    if chosen is None:
        return {
            "error": f"sheet: choose one of {', '.join(names)}" if names else "The file is empty."
        }
    values = chosen.to_python(skip_empty_area=False, preserve_errors=True)
    rows = [[_cell(value) for value in row] for row in values]
    for row, column, code in _padded(archive, chosen.name):
        with suppress(IndexError):  # An empty cell may have a format too.
            if isinstance(number := rows[row][column], int) and number >= 0:
                rows[row][column] = _shown(number, code)
    return {"names": names, "rows": rows}


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
    wanted = json.loads(sys.stdin.buffer.readline())
    try:
        answer = _read(sys.stdin.buffer.read(), wanted)
    except calamine.PasswordError:
        answer = {"error": "The workbook has a password. Save a copy without one."}
    except (calamine.CalamineError, zipfile.BadZipFile, ElementTree.ParseError, KeyError):
        answer = {
            "error": "The file is damaged, is no workbook, or spans too many cells. Save it as CSV."
        }
    output = json.dumps(answer, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
    if len(output) > int(sys.argv[1]):
        raise MemoryError
    sys.stdout.buffer.write(output)


if __name__ == "__main__":
    main()
