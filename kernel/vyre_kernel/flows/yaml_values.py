"""YAML as plain values, within limits. It is built from the parser's events, since the library's
own loader recurses without a limit.

As in YAML 1.2, only what JSON would read so has a type: `no`, `007`, `01:30` and every key is text.
"""

import json
import re
from typing import TYPE_CHECKING, Any

from vyre_kernel.errors import Invalid, TooLarge

if TYPE_CHECKING:
    from yaml import NodeEvent

Place = tuple[str | int, ...]

VALUES = 2_000_000
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_HINT = "Look for a tab, a // comment, a ``` fence, or a value with `: ` that needs quotes."


class BadYaml(Invalid):
    def __init__(self, line: int, why: str) -> None:
        super().__init__(f"The file cannot be read at line {line}. {why}")
        self.line, self.why = line, why


def yaml_scalar(text: str) -> object:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    return json.loads(text) if _NUMBER.fullmatch(text) else text


def read_yaml(raw: bytes, depth: int, lines: dict[Place, int] | None = None) -> object:
    """With `lines`, it notes where everything stands, and refuses what would hide a value from
    a reader: aliases, tags, a key that is given twice and a second document."""
    import yaml

    tree = _Tree(depth, lines)
    try:
        for count, event in enumerate(yaml.parse(raw, yaml.CSafeLoader)):
            if count > VALUES:
                raise TooLarge(f"The file holds more than {VALUES:,} values.")
            if isinstance(event, yaml.CollectionEndEvent):
                tree.close()
            elif isinstance(event, yaml.ScalarEvent):
                typed = event.implicit[0] and not tree.wants_key
                tree.add(event, yaml_scalar(event.value) if typed else event.value)
            elif isinstance(event, yaml.AliasEvent):
                tree.add(event, tree.recall(event))
            elif isinstance(event, yaml.CollectionStartEvent):
                tree.open(event, {} if isinstance(event, yaml.MappingStartEvent) else [])
    except yaml.MarkedYAMLError as fault:
        line = fault.problem_mark.line + 1 if fault.problem_mark else 1
        if "nesting depth" in str(fault.problem):
            raise BadYaml(line, f"It is nested more than {depth} levels deep.") from None
        raise BadYaml(line, f"Not YAML: {fault.problem}. {_HINT}") from None
    except yaml.reader.ReaderError as fault:
        why = "It holds a control character, or is not UTF-8. Save it as plain UTF-8 text."
        raise BadYaml(raw.count(b"\n", 0, fault.position) + 1, why) from None
    return tree.documents[0] if tree.documents else None


class _Tree:
    def __init__(self, depth: int, lines: dict[Place, int] | None) -> None:
        self._depth, self._lines = depth, lines
        self.documents: list[object] = []
        self._nests: list[Any] = [self.documents]
        self._place: list[str | int] = []  # Of the innermost nest, after its document's number.
        self._key: str | None = None
        self._anchors: dict[str | None, object] = {}

    @property
    def wants_key(self) -> bool:
        return self._key is None and isinstance(self._nests[-1], dict)

    def recall(self, event: "NodeEvent") -> object:
        if self._lines is not None:
            raise BadYaml(_line(event), "Aliases are not read. Write it out, or use `run`.")
        if event.anchor not in self._anchors:
            raise BadYaml(_line(event), f"The alias *{event.anchor} has no anchor.")
        return self._anchors[event.anchor]

    def open(self, event: "NodeEvent", nest: object) -> None:
        self._place.append(self.add(event, nest))
        self._nests.append(nest)
        if len(self._place) > self._depth:
            raise BadYaml(_line(event), f"It is nested more than {self._depth} levels deep.")

    def close(self) -> None:
        del self._nests[-1], self._place[-1]

    def add(self, event: "NodeEvent", value: object) -> str | int:
        """Gives the value's key or index."""
        nest, self._anchors[event.anchor] = self._nests[-1], value
        if self.wants_key:
            if not isinstance(value, str):
                why = "A key must be text. Write an expression as ${{ ... }}, with the $."
                raise BadYaml(_line(event), why)
            self._key = value
            self._note(event, value, value in nest)
            return value
        key, self._key = self._key, None
        self._note(event, len(nest) if key is None else key, False)
        if key is None:
            nest.append(value)
            return len(nest) - 1
        if key != "<<" or self._lines is not None:
            nest[key] = value
        elif isinstance(value, dict) and 0 < len(value) <= self._depth:
            nest.update(value | nest)
        else:
            why = f"A merge key (<<) must name one mapping, of at most {self._depth} entries."
            raise BadYaml(_line(event), why)
        return key

    def _note(self, event: "NodeEvent", name: str | int, twice: bool) -> None:
        if self._lines is None:
            return
        if twice:
            raise BadYaml(_line(event), f"{name} is given twice. Remove one.")
        if getattr(event, "tag", None) or event.anchor:
            why = "Aliases are not read, nor are tags. Quote a value that starts with ! or &."
            raise BadYaml(_line(event), why)
        if self.documents and not self._place:
            raise BadYaml(_line(event), "A second document begins here. Give each its own file.")
        self._lines.setdefault((*self._place, name)[1:], _line(event))


def _line(event: "NodeEvent") -> int:
    return event.start_mark.line + 1 if event.start_mark else 1
