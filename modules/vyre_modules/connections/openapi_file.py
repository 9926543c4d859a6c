"""An OpenAPI file, as JSON or YAML, read into plain values within fixed limits."""

import json
from typing import Any
from urllib.parse import unquote

from vyre_adapters.untrusted_json import refuse_many_values
from vyre_kernel.contract import Invalid, JsonObject, read_yaml

DEPTH, VALUES = 200, 2_000_000
_HOPS = 20


class Document:
    def __init__(self, raw: bytes) -> None:
        refuse_many_values(raw, VALUES)
        try:
            root = json.loads(raw)
        except RecursionError:
            raise Invalid(f"The file is nested more than {DEPTH} levels deep.") from None
        except ValueError:
            root = read_yaml(raw, DEPTH)
        if isinstance(root, dict) and "swagger" in root:
            raise Invalid("This is a Swagger 2 file. Convert it to OpenAPI 3 first.")
        if not isinstance(root, dict) or not str(root.get("openapi")).startswith("3"):
            raise Invalid("This is not an OpenAPI 3 file: it has no `openapi: 3.x` at the top.")
        self.root: JsonObject = root

    def follow(self, value: object) -> JsonObject:
        """The object that `value` is, or refers to. Raises `ValueError`."""
        for _ in range(_HOPS):
            if not isinstance(value, dict):
                return {}
            if not isinstance(reference := value.get("$ref"), str):
                return value
            value = self._target(reference)
        raise ValueError("its $ref leads round in a circle")

    def _target(self, reference: str) -> object:
        if not reference.startswith("#/"):
            raise ValueError(
                f"its $ref {reference[:100]} points outside the file, and Vyre fetches nothing."
                " Bundle the description into one file"
            )
        return pointed_at(self.root, reference[1:])


def pointed_at(found: Any, pointer: str) -> object:
    """Follows what comes after the # of a `$ref`. Raises `ValueError`."""
    for part in unquote(pointer).split("/")[1:]:
        name = part.replace("~1", "/").replace("~0", "~")
        try:
            found = found[int(name) if isinstance(found, list) else name]
        except (LookupError, TypeError, ValueError):
            raise ValueError(f"its $ref #{pointer[:99]} points at nothing") from None
    return found
