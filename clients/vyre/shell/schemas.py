"""A tool's input schema, in words."""

from collections.abc import Iterator

from vyre.replies import JsonObject


def argument_lists(whole: JsonObject) -> Iterator[list[tuple[str, str, bool, str]]]:
    """For each form that the arguments can take: name, type, whether required, and meaning."""
    for choice in whole.get("oneOf", [whole]):
        schema = _resolve(choice, whole)
        yield [
            (
                name,
                _type(field, whole),
                name in schema.get("required", ()),
                " ".join(_resolve(field, whole).get("description", "").split()),
            )
            for name, field in schema.get("properties", {}).items()
        ]


def _resolve(schema: JsonObject | bool, whole: JsonObject) -> JsonObject:
    if isinstance(schema, bool):
        return {}
    defined: JsonObject | bool = whole.get("$defs", {}).get(
        schema.get("$ref", "").removeprefix("#/$defs/"), {}
    )
    return schema if isinstance(defined, bool) else {**defined, **schema}


def _type(field: JsonObject | bool, whole: JsonObject, depth: int = 3) -> str:
    schema = _resolve(field, whole)
    if depth and (choices := schema.get("anyOf")):
        kinds = (_type(choice, whole, depth - 1) for choice in choices)
        return " or ".join(kind for kind in kinds if kind != "null")
    if "const" in schema or "enum" in schema:
        return "|".join(map(str, schema.get("enum") or [schema.get("const")]))
    if depth and schema.get("type") == "array":
        return f"list of {_type(schema.get('items', {}), whole, depth - 1)}"
    kind = schema.get("type", "any")
    return kind if isinstance(kind, str) else " or ".join(kind)
