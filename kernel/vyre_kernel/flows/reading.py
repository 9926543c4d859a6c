"""Reads a Flow's YAML, and remembers the line of everything in it."""

import re
from difflib import get_close_matches
from typing import TYPE_CHECKING, NamedTuple

from pydantic import ValidationError

from vyre_kernel import limits
from vyre_kernel.errors import Invalid
from vyre_kernel.flows.definition import BaseStep, Definition, Trigger, Webhook
from vyre_kernel.flows.templates import Place
from vyre_kernel.shapes import Args
from vyre_kernel.values import from_json

if TYPE_CHECKING:
    from yaml import Node

TEXT_LENGTH = 100_000

# Only what JSON would read so has a type. `no`, `007` and `01:30` stay text, as they were typed.
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")


class Problem(NamedTuple):
    line: int
    message: str


class Unsound(Invalid):
    def __init__(self, problems: list[Problem]) -> None:
        self.problems = sorted(set(problems))
        shown = [f"line {line}: {message}" for line, message in self.problems[:5]]
        more = [f"and {len(self.problems) - 5} more"] if len(self.problems) > 5 else []
        super().__init__("; ".join(shown + more))


class Source:
    def __init__(self, text: str) -> None:
        self.text = text
        self._lines: dict[Place, int] = {(): 1}
        self._seen: set[int] = set()
        try:
            self.definition = Definition.model_validate(self._value(_compose(text), ()))
        except ValidationError as error:
            raise Unsound(
                [self._problem(f["loc"], f["type"], f["msg"]) for f in error.errors()]
            ) from None

    def line(self, place: Place) -> int:
        return self._lines.get(place) or self.line(place[:-1])

    def _value(self, node: "Node", place: Place) -> object:
        line = self._lines.setdefault(place, node.start_mark.line + 1)
        if id(node) in self._seen:
            raise Unsound([Problem(line, "Aliases are not read. Write it out, or use `run`.")])
        if len(place) > limits.NESTING:
            raise Unsound([Problem(line, f"It is nested more than {limits.NESTING} levels deep.")])
        self._seen.add(id(node))
        if isinstance(node.value, str):
            if getattr(node, "style", None):
                return node.value
            if _NUMBER.fullmatch(node.value):
                return from_json(node.value)
            return _WORDS.get(node.value.lower(), node.value)
        if getattr(node, "id", "") == "sequence":
            return [self._value(item, (*place, index)) for index, item in enumerate(node.value)]
        found: dict[str, object] = {}
        for key, item in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key.value, str):
                raise Unsound([Problem(line, "Write an expression as ${{ ... }}, with the $.")])
            if key.value in found:
                raise Unsound([Problem(line, f"{key.value} is given twice. Remove one.")])
            self._lines[*place, key.value] = line
            found[key.value] = self._value(item, (*place, key.value))
        return found

    def _problem(self, location: Place, kind: str, message: str) -> Problem:
        place = tuple(part for part in location if not str(part).startswith("<"))
        name = next((part for part in reversed(place) if isinstance(part, str)), "The Flow")
        if kind == "extra_forbidden":
            models: list[type[Args]] = [Definition, Trigger, Webhook, *BaseStep.__subclasses__()]
            fields = {f.alias or n for model in models for n, f in model.model_fields.items()}
            message = f"no such field here.{suggest(name, fields - {name})}"
        elif kind == "missing":
            message = "required."
        elif kind == "model_type":
            message = "must have fields, written as `name: value`."
        return Problem(self.line(place), f"{name[:60]}: {message.removeprefix('Value error, ')}")


def suggest(wrong: str, known: set[str]) -> str:
    close = get_close_matches(wrong[:100], sorted(known), 1)
    return f" Did you mean {close[0]}?" if close else ""


def _compose(text: str) -> "Node":
    import yaml

    if len(text) > TEXT_LENGTH:
        raise Unsound([Problem(1, f"A Flow has at most {TEXT_LENGTH:,} characters.")])
    try:
        node: Node | None = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line, why = error.problem_mark.line + 1 if error.problem_mark else 1, error.problem or ""
        fix = (
            "Indent with spaces."
            if "\\t" in why
            else "Check the indentation, and quote a value that holds `: ` or braces."
        )
        raise Unsound([Problem(line, f"Not YAML: {why}. {fix}")]) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise Unsound([Problem(line, "It holds a control character. Remove it.")]) from None
    except RecursionError:
        raise Unsound([Problem(1, f"It is nested more than {limits.NESTING} deep.")]) from None
    if node is None:
        raise Unsound([Problem(1, "It is empty. A Flow has a name and steps.")])
    return node
