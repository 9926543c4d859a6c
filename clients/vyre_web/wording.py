"""Turns values into the words that a page shows."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping

from markupsafe import Markup, escape

from vyre_proof import unseen

_NAMED_IN_A_RUN = 6
_TICKED = re.compile(r"`([^`\n]+)`")
_HUNK = re.compile(r"@@ -\S+ \+(\d+)")
_CHANGES = {"+": "added", "-": "removed", " ": ""}
_ACRONYMS = {"url": "URL", "id": "ID", "sha256": "SHA-256", "ca": "CA", "api": "API"}


def visible(value: object) -> Markup:
    """The text, escaped, with a mark in place of each run of characters that cannot be seen."""
    parts = unseen.runs().split(str(value))
    return Markup("".join(_mark(part) if n % 2 else escape(part) for n, part in enumerate(parts)))


def _mark(run: str) -> str:
    codes = " ".join(f"U+{ord(character):04X}" for character in run[:_NAMED_IN_A_RUN])
    if len(run) > _NAMED_IN_A_RUN:
        codes += f" and {len(run) - _NAMED_IN_A_RUN:,} more"
    name = unicodedata.name(run[0], "control character").lower()
    return f'<mark class="unseen" title="Hidden character: {name}">{codes}</mark>'


def label(name: str) -> str:
    """`base_url` becomes `Base URL`."""
    words = " ".join(_ACRONYMS.get(word, word) for word in name.split("_"))
    return words[:1].upper() + words[1:]


def ticked(text: object) -> Markup:
    """As `visible`, with what stands between backticks set as code."""
    return Markup(_TICKED.sub(r"<code>\1</code>", str(visible(text))))


def diff_lines(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    """The class and the text of each line of a unified diff. A part says at which line it is."""
    for number, line in enumerate(lines):
        if not (hunk := _HUNK.match(line)):
            yield _CHANGES.get(line[:1], "place"), line.removesuffix("\r")
        elif number or int(hunk[1]) > 1:
            yield "place", f"… line {hunk[1]}"


def by_id(things: Iterable[Mapping[str, str]], field: str = "name") -> dict[str, str]:
    """The options of a `select`."""
    return {thing["id"]: thing[field] for thing in things}
