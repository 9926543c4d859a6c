"""Characters that a reader cannot see. Whatever shows somebody's words shows these by this rule."""

import re
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import regex

# Text without any of these is plain, and spares the CLI the time to load `regex`.
_DOUBTFUL = re.compile(r"[^\w\t\n -~]|[\u115f\u1160\u3164\uffa0]")


@cache
def runs() -> "regex.Pattern[str]":
    """All that draws nothing, draws as a blank or steers the text, but for the space, tab and line
    feed, and the selector that gives an emoji its colour."""
    import regex

    return regex.compile(
        r"((?:(?![ \t\n]|(?<=\p{Extended_Pictographic})\uFE0F)"
        r"[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\uFFFC])++)"
    )


def replaced(text: str, spell: Callable[[str], str]) -> str:
    """With what `spell` gives in place of each such character."""
    if not _DOUBTFUL.search(text):
        return text
    return runs().sub(lambda run: "".join(map(spell, run[0])), text)


def spelled_out(text: str) -> str:
    """One line, with each such character, tab and line feed written as in <U+001B>."""
    return replaced(text, _code).replace("\t", _code("\t")).replace("\n", _code("\n"))


def _code(character: str) -> str:
    return f"<U+{ord(character):04X}>"
