"""An HTTP operation's arguments: checked against its schema, and placed in its request."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote, urlencode

from vyre_kernel.contract import Invalid, JsonObject, to_json
from vyre_modules.connections import sealed
from vyre_modules.connections.http_settings import PARAMETER, Operation
from vyre_modules.connections.schema_cost import SchemaCost

if TYPE_CHECKING:
    from jsonschema_rs import Validator


class Placed(NamedTuple):
    arguments: JsonObject
    target: str  # The path and query.
    body: object


class OperationInput:
    def __init__(self, operation: Operation) -> None:
        self._operation = operation
        self._parameters = list(dict.fromkeys(PARAMETER.findall(operation.path)))

    def schema(self) -> JsonObject:
        """Raises `ValueError` if the operation's own is not usable."""
        self.validator  # noqa: B018
        return self._schema()

    def _schema(self) -> JsonObject:
        declared = self._operation.input or {}
        in_path = {name: {"type": ["string", "integer"]} for name in self._parameters}
        schema = {
            **declared,
            "type": "object",
            "properties": {**in_path, **declared.get("properties", {})},
            "required": list(dict.fromkeys([*in_path, *declared.get("required", [])])),
        }
        if self._operation.kind in ("read", "draft"):
            # Nobody reads these before they leave, so they carry only what was declared.
            schema.pop("$schema", None)
            schema["unevaluatedProperties"] = False
        return schema

    @cached_property
    def validator(self) -> "Validator":
        """Raises `ValueError` for a bad schema. It fetches nothing, and matches in linear time."""
        import jsonschema_rs

        def compiled(schema: JsonObject) -> "Validator":
            self._cost = SchemaCost(schema)
            patterns = jsonschema_rs.RegexOptions()
            return jsonschema_rs.validator_for(
                schema, offline=True, pattern_options=patterns, mask="the value"
            )

        try:
            compiled(self._operation.input or {})
            return compiled(self._schema())
        except jsonschema_rs.ReferencingError as error:
            raise ValueError(str(error)) from None

    def parse(self, arguments: JsonObject) -> Placed:
        validator = self.validator
        self._cost.check(arguments)
        faults = validator.iter_errors(arguments)
        if fault := next((one for one in faults if not sealed.is_reference(one.instance)), None):
            place = ".".join(map(str, fault.instance_path))
            raise Invalid(f"{place or 'arguments'}: {fault.message[:300]}")
        path = "/".join(_fill(part, arguments) for part in self._operation.path.split("/"))
        rest = {name: value for name, value in arguments.items() if name not in self._parameters}
        operation, body = self._operation, None
        if operation.body:
            body = rest.pop(operation.body, None)
        elif operation.method != "GET":
            body = {
                name: rest.pop(name) for name in list(rest) if name not in (operation.query or ())
            }
            body = None if operation.method == "DELETE" and not body else body
        if body is not None and operation.encoding != "json":
            form(body, operation)  # So that what cannot be encoded is refused before it is held.
        unread = operation.kind in ("read", "draft")
        if any(sealed.references_in(list((arguments if unread else rest).values()))):
            raise Invalid("A sealed value goes only in the body of a request that is approved.")
        query = form(rest, operation)
        return Placed(arguments, f"{path}?{query}" if query else path, body)

    def record(self, parsed: Placed) -> JsonObject:
        return parsed.arguments


def _fill(segment: str, arguments: JsonObject) -> str:
    def value(found: re.Match[str]) -> str:
        text = _scalar(found[1], arguments[found[1]])
        if text in ("", ".", ".."):
            raise Invalid(f"{found[1]}: must not be empty, . or ..")
        return quote(text, safe="")

    return PARAMETER.sub(value, segment)


def form(arguments: object, operation: Operation) -> str:
    """Arguments as a query or a form. A null is left out."""
    if not isinstance(arguments, dict):
        raise Invalid(f"{operation.body}: must be an object, to go in a form")
    if operation.encoding == "nested_form":
        pairs = [pair for name, value in arguments.items() for pair in _nested("", name, value)]
    else:
        pairs = [
            (name, _scalar(name, item))
            for name, value in arguments.items()
            if value is not None
            for item in (value if isinstance(value, list) else [value])
        ]
    return urlencode(pairs, quote_via=quote)


def _nested(outer: str, name: str, value: object) -> Iterator[tuple[str, str]]:
    place = f"{outer}[{name}]" if outer else name
    if not name or "[" in name or "]" in name:
        raise Invalid(f"{place[:100]}: a name must not be empty or hold a bracket")
    if isinstance(value, dict | list):
        for inner, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _nested(place, str(inner), item)
    elif value is not None:
        yield place, _scalar(place, value)


def _scalar(name: str, value: object) -> str:
    if not isinstance(value, str | int | float):
        raise Invalid(f"{name[:60]}: must be text, a number or a boolean, to go in a URL or form")
    return value if isinstance(value, str) else to_json(value).decode()
