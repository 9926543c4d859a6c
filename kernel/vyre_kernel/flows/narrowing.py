"""Gives the library only the parts of its input that an expression reads.

Taking a value in costs it far more than working with it. Wherever the use of a value is not one of
the few that are known here, it gets the whole.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from vyre_kernel.flows.costs import follow
from vyre_kernel.flows.gathering import LOOP, marks_of_call

_MENTION = re.compile(r"(?<!\w)[A-Za-z_]\w*(?:\s*\.\s*\w+)*")
_NEXT_LOOP = re.compile(rf"\s*{LOOP.pattern}\s*,")
_BRACKET, _END_OF_CALL = re.compile(r"\s*\("), re.compile(r"\s*\)")
_SIZE_BEFORE = re.compile(r"(?<!\w)size\s*\(\s*\Z")
_SIZE_AFTER = re.compile(r"\s*\.\s*size\s*\(\s*\)")
_PLACE = "#"  # No field is named so.


class _Part:
    """What is read of a value: all of it, or some fields, or something of each item."""

    def __init__(self) -> None:
        self.whole = False
        self.fields: defaultdict[str, _Part] = defaultdict(_Part)
        self.items: _Part | None = None

    def at(self, path: list[str]) -> "_Part":
        return self.fields[path[0]].at(path[1:]) if path else self

    def each(self) -> "_Part":
        self.items = self.items or _Part()
        return self.items

    def fields_of(self, value: Mapping[str, object]) -> dict[str, object]:
        found = {}
        for name, part in self.fields.items():
            if name in value:
                found[name] = value[name] if part.whole else part.of(value[name])
        return found

    def of(self, value: object) -> object:
        if self.whole:
            return value
        if isinstance(value, dict) and not self.items:
            return self.fields_of(value)
        if isinstance(value, list) and self.items and not self.fields:
            return [self.items.of(item) for item in value]
        return value


class Narrowing:
    """`code` has spaces in place of the expression's strings and comments."""

    def __init__(self, code: str) -> None:
        self._code, self._variables = code, _Part()
        self._bodies: list[tuple[str, range, _Part]] = []  # A loop's variable, and what it reads.
        self._filtered: list[str] = []  # The path of the list, if the result is some of its items.
        declared = {loop.start(2) for loop in LOOP.finditer(code)}
        for mention in _MENTION.finditer(code):
            if mention.start() not in declared:
                self._note(mention)
        if self._filtered and (items := self._variables.at(self._filtered).each()).items:
            items.whole = True  # Only a map can be marked with its place.

    def narrow(self, variables: Mapping[str, object]) -> dict[str, object]:
        narrowed = self._variables.fields_of(variables)
        if self._filtered:
            for place, item in enumerate(self._stand_ins(variables, narrowed)):
                if isinstance(item, dict):
                    item[_PLACE] = place
        return narrowed

    def widen(
        self, result: Any, variables: Mapping[str, object], narrowed: Mapping[str, object]
    ) -> object:
        """The result, with whole items in place of those that stood for them."""
        if not (self._filtered and self._stand_ins(variables, narrowed)):
            return result
        items = follow(variables, self._filtered)
        return [items[item[_PLACE]] if isinstance(item, dict) else item for item in result]

    def _stand_ins(
        self, variables: Mapping[str, object], narrowed: Mapping[str, object]
    ) -> list[object]:
        if self._variables.at(self._filtered).each().whole:
            return []
        items = follow(narrowed, self._filtered)
        is_copy = isinstance(items, list) and items is not follow(variables, self._filtered)
        return items if is_copy else []

    def _note(self, mention: re.Match[str]) -> None:
        start, end = mention.span()
        if _BRACKET.match(self._code, end):  # The last name is a function's.
            end = self._code.rfind(".", start, end)
        if end < 0:
            return
        path = re.findall(r"\w+", self._code[start:end])
        parts = [self._variables.at(path)]
        for variable, body, item in self._bodies:
            if variable == path[0] and start in body:
                parts.append(item.at(path[1:]))
        for part in parts:
            self._note_use(part, path, start, end)

    def _note_use(self, part: _Part, path: list[str], start: int, end: int) -> None:
        code, filtered = self._code, False
        while loop := _NEXT_LOOP.match(code, end):
            end = marks_of_call(code, loop.end())[-1] + 1
            self._bodies.append((loop[2], range(loop.end(), end), part.each()))
            if loop[1] != "filter":
                return
            filtered = True
        in_size = _SIZE_BEFORE.search(code, 0, start) and _END_OF_CALL.match(code, end)
        if in_size or _SIZE_AFTER.match(code, end):
            part.each()
        elif filtered and not (code[:start] + code[end:]).strip():
            self._filtered = path
        else:
            part.whole = True
