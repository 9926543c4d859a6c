"""Arguments for one tool: what schemathesis makes of its schema, mixed with things that exist."""

import copy
from contextlib import suppress

import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode

# Values that fit most schemas, and that databases, file systems, git and calendars dislike.
AWKWARD = {
    "string": (
        *("", " ", "\0", "a\0b", "a\nb", "-x", "--help", ".", "a/", "a//b", "a b", "²", "٣", "ß"),
        *("'\"`\\%_*?[(", "{{", "${", "\U0001f600", "\u202e", "x" * 300, "é" * 3000, "9" * 30),
        *("9" * 5000, "0", "-1", "1.5", "1e999", "NaN", "null", "{}", "[]", "[[", "a:b", "a@b"),
        *("0001-01-01", "9999-12-31", "9999-12-31T23:59:59-23:59", "0001-01-01T00:00:00+23:59"),
        *("2026-02-30", "0000-00", "9999-99", "http://[", "http://localhost:99999", "utf-16"),
    ),
    "integer": (0, -1, 1, 2**31, 2**53 + 1, 2**63 - 1, 2**63, -(2**63) - 1, 10**30),
    "number": (0, -1, 1e-320, 1e308, 10**400),
    "array": ([], [""], ["\0"], [None], [{}], [[]], ["a", "a"]),
    "object": ({}, {"": ""}, {"\0": "\0"}, {"a": None}, {"a": {"b": []}}, {"a": 10**30}),
    "boolean": (True, False),
}


class Operations:
    def __init__(self, document):
        document = copy.deepcopy(document)
        self.paths = {path.rpartition("/")[2]: path for path in document["paths"]}
        self._schemas = document["components"]["schemas"]
        self._names = {}
        for tool, path in self.paths.items():
            post = document["paths"][path]["post"]
            self._names[tool] = f"{post['operationId']}.arguments"
            if path.startswith("/v1/upload/"):  # Its arguments are made as any others are.
                post["requestBody"]["content"] = post["parameters"].pop()["content"]
            post["parameters"] = []
        self._api = schemathesis.openapi.from_dict(document)

    def generated(self, tool, valid, count, number):
        mode = GenerationMode.POSITIVE if valid else GenerationMode.NEGATIVE
        made = []

        @seed(number)
        @settings(
            max_examples=count,
            phases=[Phase.generate],
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        )
        @given(self._api[self.paths[tool]]["POST"].as_strategy(generation_mode=mode))
        def collect(case):
            made.append(case.body)

        with suppress(Unsatisfiable):
            collect()
        return made

    def fields(self, tool):
        """The JSON types of each field, and the fields that must be given."""
        schema = self._schemas[self._names[tool]]
        types = {}
        for name, field in schema.get("properties", {}).items():
            types[name] = [one.get("type", "object") for one in field.get("anyOf", [field])]
        return types, schema.get("required", [])


def variations(value, types=None):
    """`value` with one part, at any depth, made awkward. `types` adds fields that it lacks."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from ({**value, name: varied} for varied in variations(inner))
        for name in sorted((types or {}).keys() - value.keys()):
            for kind in types[name]:
                yield from ({**value, name: awkward} for awkward in AWKWARD.get(kind, ()))
    elif isinstance(value, list) and value:
        yield from ([varied, *value[1:]] for varied in variations(value[0]))
        yield value * 2
    kinds = {str: "string", int: "integer", list: "array", dict: "object", bool: "boolean"}
    if types is None:
        yield from AWKWARD.get(kinds.get(type(value)), ())


def confined(value, folder):
    """With no path that leads out of `folder`, and no command but one that does nothing."""
    if isinstance(value, str):
        value = value.replace("..", "._")
        return f"{folder}/{value}" if value.startswith(("/", "~")) else value
    if isinstance(value, list):
        return [confined(item, folder) for item in value]
    if isinstance(value, dict):
        value = {confined(name, folder): confined(item, folder) for name, item in value.items()}
        if value.get("command"):
            value["command"] = ["true"] if isinstance(value["command"], list) else "true"
    return value
