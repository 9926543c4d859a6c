"""Reads a Flow's YAML, and remembers the line of everything in it."""

from difflib import get_close_matches
from typing import NamedTuple

from pydantic import ValidationError

from vyre_kernel import limits
from vyre_kernel.errors import Invalid
from vyre_kernel.flows.definition import KINDS, BaseStep, Definition, Trigger, Webhook
from vyre_kernel.flows.yaml_values import BadYaml, Place, read_yaml
from vyre_kernel.shapes import Args

TEXT_LENGTH = 100_000
_MOST_PROBLEMS = 100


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
        self._lines: dict[Place, int] = {}
        if len(text) > TEXT_LENGTH:
            raise Unsound([Problem(1, f"A Flow has at most {TEXT_LENGTH:,} characters.")])
        try:
            value = read_yaml(text.encode(), limits.NESTING, self._lines)
        except BadYaml as fault:
            raise Unsound([Problem(fault.line, fault.why)]) from None
        if value is None:
            raise Unsound([Problem(1, "It is empty. A Flow has a name and steps.")])
        try:
            self.definition = Definition.model_validate(value)
        except ValidationError as error:
            faults = error.errors()[:_MOST_PROBLEMS]
            raise Unsound(
                [self._problem(f["loc"], f["type"], f["msg"], f["input"]) for f in faults]
            ) from None

    def line(self, place: Place) -> int:
        return self._lines.get(place) or self.line(place[:-1])

    def _problem(self, location: Place, kind: str, message: str, given: object) -> Problem:
        place = tuple(part for part in location if not str(part).startswith("<"))
        name = next((part for part in reversed(place) if isinstance(part, str)), "The Flow")
        if kind == "extra_forbidden":
            models: list[type[Args]] = [Definition, Trigger, Webhook, *BaseStep.__subclasses__()]
            fields = {f.alias or n for model in models for n, f in model.model_fields.items()}
            message = f"no such field here.{suggest(name, fields - {name})}"
        elif kind == "missing":
            message = "required."
        elif kind == "step" and isinstance(given, dict) and given.keys().isdisjoint(KINDS):
            message += f".{max((suggest(key, set(KINDS)) for key in list(given)[:10]), default='')}"
        elif kind == "string_pattern_mismatch":
            message = "use lower-case letters, digits and _, and begin with a letter."
        elif kind == "model_type":
            message = "must have fields, written as `name: value`."
        return Problem(self.line(place), f"{name[:60]}: {message.removeprefix('Value error, ')}")


def suggest(wrong: str, known: set[str]) -> str:
    close = get_close_matches(wrong[:100], sorted(known), 1)
    return f" Did you mean {close[0]}?" if close else ""
