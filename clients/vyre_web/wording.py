"""Turns values into the words that a page shows."""

import unicodedata

from markupsafe import Markup, escape

from vyre_proof import unseen

_NAMED_IN_A_RUN = 6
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
