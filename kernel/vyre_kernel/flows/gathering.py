"""Makes `filter` and `map` take a time in step with their list.

At each item, the library copies all that it has gathered. So a loop becomes an `all` that hands
each result to Python. Only outermost loops do: they run once, so a failed one leaves no remains.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

# Python has no such values, so they would come back from it as another type.
_LOST_IN_PYTHON = re.compile(
    r"(?<![\w.])(uint|type|(bool|bytes|double|int|list|map|null_type|string)(?!\s*\())\b"
    r"|\b\d[\da-fA-FxX]*[uU]\b"  # A uint, written out.
    r"|[.\[{,]\s*\?"  # An optional.
)
LOOP = re.compile(r"\.\s*(all|exists|exists_one|existsOne|filter|map)\s*\(\s*(\w*)")


class Gathering:
    """`code` is `source` with spaces in place of its strings and comments."""

    def __init__(self, source: str, code: str) -> None:
        self.source, self.count, done = "", 0, 0
        loops = [loop for loop in _outermost(code) if loop[1] in ("filter", "map")]
        conditions = [marks[1:3] for _, kind, marks in loops if kind == "filter"]
        for found in _LOST_IN_PYTHON.finditer(code):
            if not any(start <= found.start() < end for start, end in conditions):
                loops = []
        for start, kind, marks in loops:
            variable, *parts = (source[a + 1 : b] for a, b in pairwise(marks))
            if kind == "filter":
                parts.append(variable)
            test, result = ("true", *parts)[-2:]
            body = f"({test}) ? _keep{self.count}({result}) : true"
            self.source += f"{source[done:start]}.all({variable}, {body})._kept{self.count}()"
            self.count, done = self.count + 1, marks[-1] + 1
        self.source += source[done:]

    def functions(self) -> Iterable[tuple[str, Callable[[object], object]]]:
        """For one evaluation."""
        for number in range(self.count):
            gathered = _Gathered()
            yield f"_keep{number}", gathered.keep
            yield f"_kept{number}", gathered.kept


class _Gathered:
    def __init__(self) -> None:
        self._items: list[object] = []

    def keep(self, item: object) -> bool:
        self._items.append(item)
        return True

    def kept(self, _: object) -> list[object]:
        return self._items


def marks_of_call(code: str, start: int) -> list[int]:
    """The places of a call's commas and its closing bracket. `start` is inside the call."""
    depth, marks = 1, list[int]()
    for at in range(start, len(code)):
        depth += (code[at] in "([{") - (code[at] in ")]}")
        if depth == 0:
            return [*marks, at]
        if depth == 1 and code[at] == ",":
            marks.append(at)
    return [*marks, len(code)]


def _outermost(code: str) -> Iterator[tuple[int, str, list[int]]]:
    """Where each such loop starts, its kind, and the places of its brackets and commas."""
    end = 0
    while loop := LOOP.search(code, end):
        marks = [code.index("(", loop.start()), *marks_of_call(code, loop.end())]
        yield loop.start(), loop[1], marks
        end = marks[-1]
