"""Values with `${{ expression }}` in them. Only the Flow's own text is ever read as a template."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from vyre_kernel.errors import Invalid
from vyre_kernel.flows.costs import Allowance
from vyre_kernel.flows.expressions import Expression, expression
from vyre_kernel.flows.yaml_values import Place
from vyre_kernel.values import JsonObject, to_json

_SLOT = re.compile(r"\$\{\{(.*?)\}\}(?!\})", re.DOTALL)
_STEP = re.compile(r"(?<![\w.])steps\b(?:\s*\.\s*(\w+))?")


def bare(source: str) -> Expression:
    """A field that is an expression. The marks around it are optional."""
    slot = _whole(source.strip())
    return expression((slot[1] if slot else source).strip())


def in_text(text: str) -> list[Expression]:
    # The first test spares the second a search to the text's end from each `${{`.
    if text.count("${{", text.rfind("}}") + 1) or "${{" in _SLOT.sub("", text):
        raise Invalid("A `${{` is not closed. End the expression with `}}`.")
    return [expression(slot[1].strip()) for slot in _SLOT.finditer(text)]


def texts(value: object, place: Place) -> Iterator[tuple[str, Place]]:
    if isinstance(value, str):
        yield value, place
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from texts(item, (*place, key))


def steps_named(found: Expression) -> list[str]:
    """The ids after `steps.`, and an empty one for any other use of `steps`."""
    return _STEP.findall(found.code)


class Scope:
    """What a step's expressions can read."""

    def __init__(self, variables: Mapping[str, object], steps: JsonObject) -> None:
        self.variables, self.steps = variables, steps

    def branch(self, **more: object) -> "Scope":
        return Scope({**self.variables, **more}, dict(self.steps))

    def seen_by(self, found: Expression, now: int) -> dict[str, object]:
        steps = {name: self.steps[name] for name in steps_named(found) if name in self.steps}
        return {**self.variables, "steps": steps, "now": datetime.fromtimestamp(now / 1000, UTC)}

    def value(self, found: Expression, now: int, allowance: Allowance | None = None) -> object:
        return found.value(self.seen_by(found, now), allowance)

    def fill(self, template: object, now: int) -> Any:
        """A text that is one slot takes the value's type. Within other text it is written out."""
        return self._fill(template, now, Allowance())

    def _fill(self, template: object, now: int, allowance: Allowance) -> object:
        if isinstance(template, dict):
            return {key: self._fill(item, now, allowance) for key, item in template.items()}
        if isinstance(template, list):
            return [self._fill(item, now, allowance) for item in template]
        if not isinstance(template, str) or "${{" not in template:
            return template
        if _whole(template):
            return self.value(bare(template), now, allowance)
        return _SLOT.sub(lambda slot: self._words(slot[1].strip(), now, allowance), template)

    def _words(self, source: str, now: int, allowance: Allowance) -> str:
        value = self.value(expression(source), now, allowance)
        if value is None:
            raise Invalid(f"`{source[:80]}` is null, which would leave a gap in the text.")
        return value if isinstance(value, str) else to_json(value).decode()


def _whole(text: str) -> re.Match[str] | None:
    slot = _SLOT.match(text)
    return slot if slot and slot.end() == len(text) else None
