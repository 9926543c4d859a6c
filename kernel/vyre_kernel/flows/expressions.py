"""CEL, within limits. The library counts no cost, so what could be costly is refused beforehand."""

import re
from collections.abc import Mapping
from functools import lru_cache

from vyre_kernel import limits
from vyre_kernel.errors import Invalid, TooLarge
from vyre_kernel.flows.costs import Allowance, Cost, Loop, weight
from vyre_kernel.flows.gathering import LOOP, Gathering, marks_of_call
from vyre_kernel.flows.narrowing import Narrowing
from vyre_kernel.values import from_json, to_json

LENGTH = 1000
LOOPS, LOOP_NESTING, MAPS, SUMS_WITH_MAP = 4, 2, 2, 10
INPUT_BYTES = 8 * limits.MIB

_STRING = (
    r"""[rR]'''.*?'''|[rR]\""".*?\"""|[rR]'[^']*'|[rR]"[^"]*"|('''|\"""|'|")(?:\\.|[^\\])*?\1"""
)
_NOT_CODE = re.compile(_STRING + r"|//[^\n]*", re.DOTALL)
_TYPES = {"bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"}
_FUNCTIONS = _TYPES | {
    *("contains", "duration", "dyn", "endsWith", "matches", "size", "startsWith", "timestamp"),
    *("getDate", "getDayOfMonth", "getDayOfWeek", "getDayOfYear", "getFullYear", "getHours"),
    *("getMilliseconds", "getMinutes", "getMonth", "getSeconds"),
}


def _substring(text: str, start: int, end: int | None = None) -> str:
    return text[start:end]


def _join(items: list[str], between: str = "") -> str:
    if len(between) > 10:
        raise ValueError("join puts at most 10 characters between items")
    return between.join(items)


# From CEL's strings extension: those that cannot make much more than they are given.
_FOR_TEXT = {
    "join": _join,
    "lowerAscii": lambda text: text.encode().lower().decode(),
    "substring": _substring,
    "trim": lambda text: text.strip(),
    "upperAscii": lambda text: text.encode().upper().decode(),
}


class Expression:
    def __init__(self, source: str) -> None:
        import cel

        if len(source) > LENGTH:
            raise Invalid(f"An expression has at most {LENGTH:,} characters.")
        try:
            self._program = cel.compile(source)
        except ValueError as error:
            place = re.search(r"<input>:\d+:(\d+)", str(error))
            near = f" at character {place[1]}" if place else ""
            raise Invalid(f"`{source[:80]}` is not valid CEL{near}.") from None
        self.source = source
        # Without its strings and comments.
        self.code = _NOT_CODE.sub(lambda text: " " if text[0].startswith("//") else "''", source)
        loops = list(LOOP.finditer(self.code))
        if not all(loop[2] for loop in loops):  # Its cost could not be told.
            raise Invalid(f"`{source[:80]}`: a loop's variable is a plain name, as in all(x, ...).")
        own = _TYPES | {loop[2] for loop in loops}
        self.variables = {name for name in self._program.variables() if name.isidentifier()} - own
        called = {name for name in self._program.functions() if name[0].isalpha()}
        self._functions = {name: _FOR_TEXT[name] for name in called & _FOR_TEXT.keys()}
        if unknown := called - _FUNCTIONS - _FOR_TEXT.keys():
            raise Invalid(f"`{source[:80]}`: there is no function {min(unknown)}.")

        blanked = _NOT_CODE.sub(lambda text: " " * len(text[0]), source)
        self._gathering, self._narrowing = Gathering(source, blanked), Narrowing(blanked)
        if self._gathering.count:
            self._program = cel.compile(self._gathering.source)
        bodies = [
            Loop(at[1], at[2], at.end(), marks_of_call(self.code, at.end())[-1]) for at in loops
        ]
        self._cost = Cost(source, self.code, bodies, linear=self._gathering.count > 0)
        nesting = max((self._cost.depth(loop.start) for loop in bodies), default=0)
        maps = [loop for loop in bodies if loop.kind == "map"]
        if len(loops) > LOOPS or nesting > LOOP_NESTING or len(maps) > MAPS:
            raise Invalid(
                f"An expression has at most {LOOPS} loops, {MAPS} of them `map`, nested"
                f" {LOOP_NESTING} deep. Work it out in steps."
            )
        if maps and self.code.count("+") > SUMS_WITH_MAP:
            raise Invalid(f"An expression with `map` has at most {SUMS_WITH_MAP} of `+`.")

    def value(self, variables: Mapping[str, object], allowance: Allowance | None = None) -> object:
        """Its value as JSON. Raises `Invalid` or `TooLarge`, and says why."""
        allowance = allowance or Allowance()
        result = self._run(variables, allowance)
        try:
            if isinstance(result, float) and result - result != 0:
                raise ValueError("the result is not a finite number")
            encoded = to_json(result)
        except Exception as error:
            raise self._fault(str(error)) from None
        if len(encoded) > INPUT_BYTES:
            raise TooLarge(f"An expression gives at most {INPUT_BYTES:,} bytes.")
        allowance.give(len(encoded))
        return from_json(encoded)

    def holds(self, variables: Mapping[str, object]) -> bool:
        if not isinstance(result := self._run(variables, Allowance()), bool):
            raise Invalid(f"`{self.source[:80]}` must give true or false.")
        return result

    def _run(self, variables: Mapping[str, object], allowance: Allowance) -> object:
        used = self._narrowing.narrow(variables)
        encoded = to_json(used)
        if len(encoded) > INPUT_BYTES:
            raise TooLarge(f"An expression reads at most {INPUT_BYTES:,} bytes.")
        self._cost.charge(allowance, used, weight(encoded))
        context = used | self._functions
        if self._gathering.count:
            context.update(self._gathering.functions())
        try:
            result = self._program.execute(context)
        except KeyError as error:
            raise self._fault(f"there is no field {error}. Test for it with has(...).") from None
        except BaseException as error:  # A panic in the library is no `Exception`.
            raise self._fault(str(error)) from None
        return self._narrowing.widen(result, variables, used)

    def _fault(self, why: str) -> Invalid:
        return Invalid(f"`{self.source[:80]}`: {why[:300]}")


@lru_cache(maxsize=4096)
def expression(source: str) -> Expression:
    return Expression(source)
