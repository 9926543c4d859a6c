"""What an expression could cost at worst, judged from its text and its input before it runs.

The unit is the copying of one value, since the library copies where one would not expect it: a
field at each mention, and all that an inner `filter` or `map` has gathered at each item.
"""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from vyre_kernel import limits
from vyre_kernel.errors import TooLarge
from vyre_kernel.values import to_json

WORK = 25_000_000
HELD = 2_000_000  # Values in memory at once.
STEP_BYTES = limits.BODY_BYTES

_BYTES_PER_VALUE = 64
_TURN = 20  # Of a loop.
_THROUGH_PYTHON = 20  # A value's way there and back.
_COMPILING, _MATCHING = 2000, 8  # A regular expression, for each of its repeats.
_UNKNOWN_REPEATS = 300
_PATH = re.compile(r"(?<![\w.])[A-Za-z_]\w*(?:\s*\.\s*\w+)*")
_MATCHES = re.compile(r"\bmatches\s*\((\s*''\s*\))?")


class Loop(NamedTuple):
    kind: str
    variable: str
    start: int  # Of its body, in the code.
    end: int


class _Mention(NamedTuple):
    path: list[str]
    depth: int  # In loops.
    end: int


class Allowance:
    """What the expressions of one step or one rule may still use."""

    def __init__(self) -> None:
        self.work, self._bytes = WORK, STEP_BYTES

    def give(self, size: int) -> None:
        self._bytes -= size
        if self._bytes < 0:
            raise TooLarge(f"A step's expressions give at most {STEP_BYTES:,} bytes in all.")


class Cost:
    def __init__(self, source: str, code: str, loops: Sequence[Loop], *, linear: bool) -> None:
        """`linear` says that the outermost loops gather through Python."""
        self._linear = linear
        self._source, self._loops, self._sums = source, loops, code.count("+")
        self._literal_length = code.count(",") + 1
        self._own = {loop.variable for loop in loops}
        self._mentions = [
            _Mention(re.findall(r"\w+", found[0]), self.depth(found.start()), found.end())
            for found in _PATH.finditer(code)
        ]
        self._patterns = [
            (self.depth(found.start()), _repeats(source) if found[1] else _UNKNOWN_REPEATS)
            for found in _MATCHES.finditer(code)
        ]
        self._gatherings = [  # By where the loop's name ends.
            (len(code[: code.rindex("(", 0, loop.start)].rstrip()), loop)
            for loop in loops
            if loop.kind in ("filter", "map")
        ]

    def depth(self, place: int) -> int:
        return sum(loop.start <= place < loop.end for loop in self._loops)

    def charge(self, allowance: Allowance, used: Mapping[str, object], read: int) -> None:
        """`read` is the weight of all the variables."""
        work, held, longest = read * len(self._mentions) * (1 + self._sums), 0, 0
        if self._loops or self._patterns or work > WORK // 1000:  # Else it is surely cheap.
            work, held, longest = self._estimate(used)
        allowance.work -= work + 3 * read
        if allowance.work < 0 or held > HELD:
            cause = f"loops over too much: {longest:,} items" if self._loops else "reads too much"
            raise TooLarge(
                f"`{self._source[:80]}` {cause}. A step's expressions may copy {WORK:,} values, and"
                f" hold {HELD:,}. Give them less, or work it out in steps."
            )

    def _estimate(self, used: Mapping[str, object]) -> tuple[int, int, int]:
        values = {m.end: follow(used, m.path) for m in self._mentions if m.path[0] in used}
        distinct = {id(value): value for value in values.values()}
        weights = {key: weight(to_json(value)) for key, value in distinct.items()}
        each = [weights[id(value)] for value in values.values()]
        looped_over = list(distinct.values()) if self._loops else []
        longest = max(self._literal_length, _longest(looped_over))
        heaviest = max([self._literal_length, *each])
        if self._sums:  # Lists may be joined.
            lists = [value for value in values.values() if isinstance(value, list)]
            longest = max(longest, sum(map(len, lists)))
            heaviest = max(heaviest, sum(weights[id(value)] for value in lists))
        copies: dict[int, int] = {}
        made: dict[Loop, int] = {}  # The weight of each `map`'s result.

        def heaviest_at(place: int) -> int:
            return max([heaviest, *(size for loop, size in made.items() if loop.end < place)])

        for mention in self._mentions:
            if mention.path[0] in self._own and mention.depth:  # Its items add up to the list.
                copies[mention.end] = heaviest_at(mention.end) * longest ** (mention.depth - 1)
            elif mention.end in values:
                copies[mention.end] = weights[id(values[mention.end])] * longest**mention.depth
            for loop in self._loops:
                if loop.kind == "map" and loop.start <= mention.end <= loop.end:
                    made[loop] = self._made(loop, copies, longest)
        copied = sum(copies.values())
        work = copied * (1 + self._sums)
        work += sum(_TURN * longest ** self.depth(loop.start) for loop in self._loops)
        held = sum(each) + sum(made.values())
        for end, loop in self._gatherings:
            depth = self.depth(loop.start) - 1
            gathered = made.get(loop) or copies.get(end, heaviest_at(end) * longest**depth)
            work += gathered * (_THROUGH_PYTHON if self._linear and not depth else longest // 2)
        for depth, repeats in self._patterns:
            work += (
                _COMPILING * (1 + repeats) * longest**depth + _MATCHING * (10 + repeats) * copied
            )
        return work, held, longest

    def _made(self, loop: Loop, copies: Mapping[int, int], longest: int) -> int:
        """Different fields of an item add up to no more than the item."""
        size, by_field = 0, Counter[tuple[str, ...]]()
        for mention in self._mentions:
            if loop.start < mention.end <= loop.end:
                if mention.path[0] == loop.variable and len(mention.path) > 1:
                    by_field[tuple(mention.path[:2])] += copies.get(mention.end, 0)
                else:
                    size += copies.get(mention.end, 0)
        written = self._literal_length + len(self._source) // _BYTES_PER_VALUE
        rounds: int = longest ** self.depth(loop.start)
        return size + max(by_field.values(), default=0) + written * rounds


def weight(encoded: bytes) -> int:
    """About how many values this JSON holds, where long text counts as several."""
    return 1 + encoded.count(b",") + encoded.count(b'":') + len(encoded) // _BYTES_PER_VALUE


def follow(value: object, path: list[str]) -> Any:
    for name in path:
        if not isinstance(value, Mapping) or name not in value:
            break
        value = value[name]
    return value


def _repeats(source: str) -> int:
    counts = [int(count) for count in re.findall(r"(\d{1,9}),?\}", source)]
    return math.prod(filter(None, counts)) if "){" in source else sum(counts)


def _longest(value: object) -> int:
    """The most items of any list or map in the value."""
    longest = 0
    level: list[Any] = [value]
    while level := [one for one in level if isinstance(one, (dict, list))]:
        longest = max(longest, max(map(len, level)))
        level = [item for one in level for item in (one.values() if isinstance(one, dict) else one)]
    return longest
