"""Turns values into the words that a page shows."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping

from markupsafe import Markup, escape

from vyre_proof import unseen

_NAMED_IN_A_RUN = 6
_TICKED = re.compile(r"`([^`\n]+)`")
_HUNK = re.compile(r"@@ -\S+ \+(\d+)")
_MODEL_KEY = re.compile(r"model\.(.+)\.[0-9a-f]{6}")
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


def secret_title(name: str) -> str:
    """Vyre itself names a model account's key, and that name means little to a person."""
    found = _MODEL_KEY.fullmatch(name)
    return f"Key of the model account “{found[1]}”" if found else name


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


def diff_halves(lines: Iterable[str], last: int) -> tuple[list[str], list[str]]:
    """A unified diff, cut after line `last` of the new text. A half with no change is empty."""
    first: list[str] = []
    second: list[str] = []
    position = 1
    for line in lines:
        if hunk := _HUNK.match(line):
            position = int(hunk[1])
        (first if position <= last else second).append(line)
        position += line.startswith((" ", "+"))
    return _if_changed(first), _if_changed(second)


def _if_changed(lines: list[str]) -> list[str]:
    return lines if any(line.startswith(("+", "-")) for line in lines) else []


def by_id(things: Iterable[Mapping[str, str]], field: str = "name") -> dict[str, str]:
    """The options of a `select`."""
    return {thing["id"]: thing[field] for thing in things}
