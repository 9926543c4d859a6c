"""Tables as files, in which whatever people and agents wrote stays text."""

import csv
import io
import re
from collections.abc import Mapping, Sequence

from vyre_kernel.contract import spelled_out

Parts = Mapping[str, Sequence[Mapping[str, object]]]

# Also after a semicolon or a tab, where a spreadsheet set to another locale begins a new cell.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~!#$]|:(?=//)|(?<=www)\.")


def _text(value: object) -> str:
    """One line, with what cannot be seen spelled out."""
    text = "" if value is None else spelled_out(str(value))
    return _FORMULA.sub(r"\1'", text)


def as_csv(parts: Parts) -> str:
    """One table, whose first column names the part. The mark tells Excel that it is UTF-8."""
    columns = dict.fromkeys(name for rows in parts.values() for row in rows[:1] for name in row)
    file = io.StringIO()
    writer = csv.writer(file, quoting=csv.QUOTE_ALL)
    writer.writerow(["part", *columns])
    for part, rows in parts.items():
        writer.writerows([part, *(_text(row.get(name)) for name in columns)] for row in rows)
    return "\ufeff" + file.getvalue()


def as_markdown(title: str, parts: Parts) -> str:
    lines = [f"# {title}"]
    for part, rows in parts.items():
        lines += ["", f"## {part}", ""]
        if not rows:
            lines.append("Nothing.")
            continue
        headers = [name.replace("_", " ").capitalize() for name in rows[0]]
        cells = ([_MARKUP.sub(r"\\\g<0>", _text(value)) for value in row.values()] for row in rows)
        lines += [f"| {' | '.join(row)} |" for row in (headers, ["---"] * len(headers), *cells)]
    return "\n".join(lines) + "\n"
