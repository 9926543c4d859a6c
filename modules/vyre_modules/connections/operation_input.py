"""An HTTP operation's arguments: checked against its schema, and placed in its request."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple
from urllib.parse import quote, urlencode

from vyre_kernel.contract import Invalid, JsonObject, to_json
from vyre_modules.connections import sealed
from vyre_modules.connections.http_settings import PARAMETER, Operation
from vyre_modules.connections.validating import Validator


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
        self._validator  # noqa: B018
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
    def _validator(self) -> Validator:
        Validator(self._operation.input or {})  # `_schema` relies on its form.
        return Validator(self._schema())

    def parse(self, arguments: JsonObject) -> Placed:
        self._validator.check(arguments, excused=sealed.is_reference)
        operation = self._operation
        path = "/".join(_fill(part, arguments) for part in operation.path.split("/"))
        in_query, body = self._apart(arguments)
        if body is not None and operation.encoding != "json":
            form(body, operation)  # So that what cannot be encoded is refused before it is held.
        unread = operation.kind in ("read", "draft")
        unapproved = arguments if unread else in_query
        if any(sealed.references_in(list(unapproved.values()))):
            raise Invalid("A sealed value goes only in the body of a request that is approved.")
        query = form(in_query, operation)
        return Placed(arguments, f"{path}?{query}" if query else path, body)

    def _apart(self, arguments: JsonObject) -> tuple[JsonObject, object]:
        """Of the arguments that are not in the path: those of the query, and the body if any."""
        operation = self._operation
        rest = {name: value for name, value in arguments.items() if name not in self._parameters}
        if operation.body:
            whole = rest.pop(operation.body, None)
            return rest, whole
        if operation.method == "GET":
            return rest, None
        in_query = {name: value for name, value in rest.items() if name in (operation.query or ())}
        body = {name: value for name, value in rest.items() if name not in in_query}
        return in_query, None if operation.method == "DELETE" and not body else body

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
