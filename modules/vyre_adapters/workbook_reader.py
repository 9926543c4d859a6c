"""The process that `workbook.py` starts: a sheet's name and a workbook in, its rows as JSON out."""

import io
import json
import resource
import sys
import zipfile
from contextlib import suppress
from datetime import datetime, time

import python_calamine as calamine

_MEMORY_BYTES = 1 << 30
_UNPACKED_BYTES = 512 << 20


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


def _read(content: bytes, wanted: str | None) -> dict[str, object]:
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > _UNPACKED_BYTES:
                raise MemoryError
    book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
    shown = (
        one for one in book.sheets_metadata if one.visible == calamine.SheetVisibleEnum.Visible
    )
    names, chosen = [], None
    for name in (one.name for one in shown if one.typ == calamine.SheetTypeEnum.WorkSheet):
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        if sheet.height:
            names.append(name)
            if chosen is None and wanted in (None, name):
                chosen = sheet
    if chosen is None:
        return {
            "error": f"sheet: choose one of {', '.join(names)}" if names else "The file is empty."
        }
    rows = chosen.to_python(skip_empty_area=False, preserve_errors=True)
    return {"names": names, "rows": [[_cell(value) for value in row] for row in rows]}


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
    wanted = json.loads(sys.stdin.buffer.readline())
    try:
        answer = _read(sys.stdin.buffer.read(), wanted)
    except calamine.PasswordError:
        answer = {"error": "The workbook has a password. Save a copy without one."}
    except (calamine.CalamineError, zipfile.BadZipFile):
        answer = {
            "error": "The file is damaged, is no workbook, or spans too many cells. Save it as CSV."
        }
    output = json.dumps(answer, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
    if len(output) > int(sys.argv[1]):
        raise MemoryError
    sys.stdout.buffer.write(output)


if __name__ == "__main__":
    main()
