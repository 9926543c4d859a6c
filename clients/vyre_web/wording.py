"""Turns values into the words that a page shows."""

import unicodedata

import regex
from markupsafe import Markup, escape

# All that draws nothing, draws as a blank or steers the text, but for the space, tab and line feed,
# and the selector that gives an emoji its colour.
_UNSEEN = regex.compile(
    r"((?:(?![ \t\n]|(?<=\p{Extended_Pictographic})\uFE0F)"
    r"[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\uFFFC])++)"
)
_NAMED_IN_A_RUN = 6
_ACRONYMS = {"url": "URL", "id": "ID", "sha256": "SHA-256", "ca": "CA", "api": "API"}


def visible(value: object) -> Markup:
    """The text, escaped, with a mark in place of each run of characters that cannot be seen."""
    parts = _UNSEEN.split(str(value))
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
