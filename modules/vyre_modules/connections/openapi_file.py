"""An OpenAPI file, as JSON or YAML, read into plain values within fixed limits."""

import json
import re
from typing import Any
from urllib.parse import unquote

from vyre_kernel.contract import Invalid, JsonObject, TooLarge

DEPTH = 200
VALUES = 2_000_000
_HOPS = 20
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_NO_KEY = object()


class Document:
    def __init__(self, raw: bytes) -> None:
        try:
            root = json.loads(raw)
        except RecursionError:
            raise Invalid(f"The file is nested more than {DEPTH} levels deep.") from None
        except ValueError:
            root = _yaml(raw)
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
        found: Any = self.root
        for part in unquote(reference[2:]).split("/"):
            name = part.replace("~1", "/").replace("~0", "~")
            try:
                found = found[int(name) if isinstance(found, list) else name]
            except (LookupError, TypeError, ValueError):
                raise ValueError(f"its $ref {reference[:100]} points at nothing") from None
        return found


def _yaml(raw: bytes) -> object:
    """Built from the parser's events, since the library's own loader recurses without a limit.

    OpenAPI asks for YAML 1.2, where `no` and `2024-01-01` are text and every key is text.
    """
    import yaml

    top: list[object] = []
    nests: list[Any] = [top]
    keys: list[Any] = [_NO_KEY]
    anchors: dict[str | None, object] = {}
    try:
        for count, event in enumerate(yaml.parse(raw, yaml.CSafeLoader)):
            if count > VALUES:
                raise TooLarge(f"The file holds more than {VALUES:,} values.")
            if isinstance(event, yaml.CollectionEndEvent):
                del nests[-1], keys[-1]
            if not isinstance(event, yaml.NodeEvent):
                continue
            is_key = isinstance(nests[-1], dict) and keys[-1] is _NO_KEY
            line = event.start_mark.line + 1 if event.start_mark else 0
            value: object
            if isinstance(event, yaml.ScalarEvent):
                value = scalar(event.value) if event.implicit[0] and not is_key else event.value
            elif isinstance(event, yaml.AliasEvent):
                if event.anchor not in anchors:
                    raise Invalid(f"Line {line}: the alias *{event.anchor} has no anchor.")
                value = anchors[event.anchor]
            else:
                value = {} if isinstance(event, yaml.MappingStartEvent) else []
            anchors[event.anchor] = value
            if is_key and not isinstance(value, str):
                raise Invalid(f"Line {line}: a key must be text.")
            keys[-1] = value if is_key else _put(nests[-1], keys[-1], value)
            if isinstance(event, yaml.CollectionStartEvent):
                nests.append(value)
                keys.append(_NO_KEY)
                if len(nests) > DEPTH:
                    raise Invalid(f"The file is nested more than {DEPTH} levels deep.")
    except yaml.MarkedYAMLError as fault:
        where = f" at line {fault.problem_mark.line + 1}" if fault.problem_mark else ""
        raise Invalid(
            f"The file is neither JSON nor YAML{where}: {fault.problem}."
            " Look there for a tab, a // comment or a ``` fence."
        ) from None
    except yaml.YAMLError:
        raise Invalid("The file is not text in UTF-8. Save it as UTF-8.") from None
    return top[0] if top else None


def _put(nest: Any, key: Any, value: object) -> object:
    if isinstance(nest, list):
        nest.append(value)
    elif key != "<<":
        nest[key] = value
    elif isinstance(value, dict) and 0 < len(value) <= DEPTH:
        nest.update(value | nest)
    else:
        raise Invalid(f"A merge key (<<) must name one mapping, of at most {DEPTH} entries.")
    return _NO_KEY


def scalar(text: str) -> object:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    return json.loads(text) if _NUMBER.fullmatch(text) else text
