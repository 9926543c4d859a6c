"""What differs between two texts, as a unified diff, in bounded time."""

from collections import Counter
from difflib import Match, SequenceMatcher
from itertools import accumulate

_STEPS = 500_000  # About a tenth of a second. Unbounded, it can take the square of the lines.


class _Matcher(SequenceMatcher[str]):
    """Once its steps are spent it matches nothing more, so the rest shows as replaced."""

    def __init__(self, before: list[str], after: list[str]) -> None:
        super().__init__(None, before, after)
        # A search takes a step for each earlier line, and one for each later line that equals it.
        counts = Counter(after)
        popular = {line for line, count in counts.items() if count > len(after) // 100 + 1}
        steps = (1 if line in popular else 1 + counts[line] for line in before)
        self._steps_up_to, self._left = [0, *accumulate(steps)], _STEPS

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        self._left -= self._steps_up_to[ahi or 0] - self._steps_up_to[alo]
        if self._left < 0:
            return Match(alo, blo, 0)
        return super().find_longest_match(alo, ahi, blo, bhi)


def hunks(before: list[str], after: list[str]) -> list[str]:
    """The lines of the diff. There are none if nothing differs."""
    lines = []
    for group in _Matcher(before, after).get_grouped_opcodes():
        first, last = group[0], group[-1]
        lines.append(f"@@ -{_span(first[1], last[2])} +{_span(first[3], last[4])} @@")
        for change, old_start, old_end, new_start, new_end in group:
            if change == "equal":
                lines += [f" {line}" for line in before[old_start:old_end]]
            else:
                lines += [f"-{line}" for line in before[old_start:old_end]]
                lines += [f"+{line}" for line in after[new_start:new_end]]
    return lines


def patch(before: list[str], after: list[str], path: str = "") -> str:
    """The same as one text, under the two lines that name the file."""
    lines = hunks(before, after)
    return "\n".join([f"--- {path}", f"+++ {path}", *lines]) if lines else ""


def _span(start: int, end: int) -> str:
    if end - start == 1:
        return str(end)
    return f"{start + 1},{end - start}" if end > start else f"{start},0"
