"""Bounds the work of checking against a JSON Schema, which each level of `$ref` can double.

It follows every branch that the validator might, so it errs towards counting too much.
"""

from collections.abc import Iterator

from vyre_kernel.contract import JsonObject, TooLarge
from vyre_modules.connections.openapi_file import pointed_at

CHECKS_OF_ONE_VALUE = 2000
CHECKS = 100_000

_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_NAMES = {"$id", "$anchor", "$dynamicAnchor"}
_OF_THE_SAME = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")
_OF_ANY_PART = (
    *("additionalItems", "additionalProperties", "contains", "items", "prefixItems"),
    *("propertyNames", "unevaluatedItems", "unevaluatedProperties"),
)


class SchemaCost:
    def __init__(self, schema: JsonObject) -> None:
        """Raises `ValueError` for a schema that is too costly whatever it is given."""
        self._root, parts = schema, list(_objects(schema))
        self._named = [part for part in parts if _NAMES & part.keys()]
        self._refers = any(name in part for part in parts for name in _REFERENCES)
        left = CHECKS
        for part in parts if self._refers else ():
            checks = self._count(part, None, CHECKS_OF_ONE_VALUE)
            if checks > CHECKS_OF_ONE_VALUE or (left := left - checks) < 0:
                raise ValueError(f"its $ref makes over {CHECKS_OF_ONE_VALUE:,} checks of one value")

    def check(self, arguments: JsonObject) -> None:
        if self._refers and self._count(self._root, arguments, CHECKS) > CHECKS:
            raise TooLarge(f"The schema would make over {CHECKS:,} checks of these arguments.")

    def _count(self, schema: JsonObject, value: object, most: int) -> int:
        count, waiting = 1, [(schema, value)]
        while waiting:
            for further in self._further(*waiting.pop()):
                if (count := count + 1) > most:
                    return count
                waiting.append(further)
        return count

    def _further(self, schema: JsonObject, value: object) -> Iterator[tuple[JsonObject, object]]:
        same = [schema.get(name) for name in _OF_THE_SAME]
        same += [self._targets(schema[name]) for name in _REFERENCES if name in schema]
        same += [*_entries(schema, "dependentSchemas"), *_entries(schema, "dependencies")]
        yield from ((each, value) for each in _schemas(same))
        if not isinstance(value, dict | list):
            return
        of_any = [*map(schema.get, _OF_ANY_PART), *_entries(schema, "patternProperties")]
        parts = value.values() if isinstance(value, dict) else value
        yield from ((each, part) for each in _schemas(of_any) for part in parts)
        if isinstance(value, dict) and isinstance(named := schema.get("properties"), dict):
            for name in named.keys() & value.keys():
                yield from ((each, value[name]) for each in _schemas([named[name]]))

    def _targets(self, reference: object) -> list[object]:
        if not isinstance(reference, str):
            return []
        address, _, pointer = reference.partition("#")
        if address or pointer[:1] not in ("", "/"):
            return [self._root, *self._named] if address else [*self._named]
        try:
            return [pointed_at(self._root, pointer)]
        except ValueError:
            return []


def _entries(schema: JsonObject, name: str) -> list[object]:
    return list(found.values()) if isinstance(found := schema.get(name), dict) else []


def _schemas(given: list[object]) -> Iterator[JsonObject]:
    for each in given:
        if isinstance(each, dict):
            yield each
        elif isinstance(each, list):
            yield from _schemas(each)


def _objects(value: object) -> Iterator[JsonObject]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _objects(part)
