"""An OpenAPI schema as a small JSON Schema with no references."""

import math
from contextlib import suppress

from vyre_kernel.contract import JsonObject, yaml_scalar
from vyre_modules.connections.openapi_file import Document

PARTS = 600  # For one operation. A model reads all of it, on every turn.
_DEPTHS = (6, 3, 1)
_LONGEST_ENUM = 300
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_BOUNDS = ("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems")


class _TooMany(Exception):
    pass


def plain_text(value: object, most: int) -> str:
    return " ".join(value[: 2 * most].split())[:most] if isinstance(value, str) else ""


def listed(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def flatten(document: Document, schema: object) -> JsonObject:
    """What is circular, or too deep to fit, takes any value: the service still checks it."""
    for depth in _DEPTHS:
        with suppress(_TooMany):
            return _Flattener(document).convert(schema, depth, ())
    raise ValueError(f"it has more than {PARTS} arguments")


class _Flattener:
    def __init__(self, document: Document) -> None:
        self._document, self._room = document, PARTS

    def convert(self, given: object, depth: int, within: tuple[int, ...]) -> JsonObject:
        self._room -= 1
        if self._room < 0:
            raise _TooMany
        schema = self._document.follow(given)
        flat = _facts(schema)
        if about := plain_text(isinstance(given, dict) and given.get("description"), 200):
            flat["description"] = about
        if depth == 0 or id(schema) in within or len(within) > 3 * _DEPTHS[0]:
            return flat
        within = (*within, id(schema))
        if isinstance(named := schema.get("properties"), dict):
            flat["properties"] = {
                name: self.convert(part, depth - 1, within)
                for name, part in named.items()
                if not self._document.follow(part).get("readOnly")
            }
        shown = flat.get("properties", {})
        read_only = named.keys() - shown.keys() if isinstance(named, dict) else set()
        said = [name for name in listed(schema.get("required"))[:PARTS] if isinstance(name, str)]
        if required := [name for name in said if name not in read_only]:
            flat["required"] = list(dict.fromkeys(required))
        for key in ("items", "additionalProperties"):
            if isinstance(schema.get(key), dict):
                flat[key] = self.convert(schema[key], depth - 1, within)
        # Cut short, two choices may look alike, so oneOf becomes anyOf.
        if choices := listed(schema.get("oneOf")) or listed(schema.get("anyOf")):
            flat["anyOf"] = [self.convert(choice, depth - 1, within) for choice in choices]
            if schema.get("nullable") is True:
                flat["anyOf"].append({"type": "null"})
        for part in listed(schema.get("allOf")):
            flat = _merged(flat, self.convert(part, depth, within))
        return flat


def _facts(schema: JsonObject) -> JsonObject:
    """All that a schema says without holding another."""
    flat: JsonObject = {}
    nullable = schema.get("nullable") is True
    said = listed(schema.get("type"))[: len(_TYPES)] or [schema.get("type")]
    if types := [name for name in _TYPES if name in said]:
        types += ["null"] if nullable and "null" not in types else []
        flat["type"] = types[0] if len(types) == 1 else types
    if about := plain_text(schema.get("description"), 200):
        flat["description"] = about
    values = [schema["const"]] if "const" in schema else listed(schema.get("enum"))
    if 0 < len(values) <= _LONGEST_ENUM and all(map(_is_small, values)):
        flat["enum"] = [*values, None] if nullable and None not in values else values
    for key in _BOUNDS:
        bound = yaml_scalar(schema[key]) if isinstance(schema.get(key), str) else schema.get(key)
        if type(bound) in (int, float) and _is_small(bound):
            flat[key] = bound
    return flat


def _is_small(value: object) -> bool:
    """Whether it is a scalar that can be signed exactly."""
    if isinstance(value, int | float):
        return abs(value) < 2**53 and math.isfinite(value)
    return value is None or (isinstance(value, str) and len(value) <= 200)


def _merged(first: JsonObject, second: JsonObject) -> JsonObject:
    both = second | first
    if "properties" in both:
        both["properties"] = second.get("properties", {}) | first.get("properties", {})
    if "required" in both:
        both["required"] = sorted({*first.get("required", ()), *second.get("required", ())})
    return both
