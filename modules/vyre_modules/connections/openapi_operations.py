"""The operations of an OpenAPI file, each with a proposed name, kind and definition."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from vyre_adapters.http import FORM
from vyre_kernel.contract import (
    JsonObject,
    TooLarge,
)
from vyre_modules.connections.http_settings import PARAMETER, Operation
from vyre_modules.connections.openapi_file import Document
from vyre_modules.connections.openapi_schema import PARTS, flatten, listed, plain_text

LISTED = 5000
_METHODS = ("get", "post", "put", "patch", "delete")
_SET_ANYWAY = ("accept", "authorization", "content-type")  # Headers that Vyre sends itself.
_VERBS = {
    "delete": "delete remove destroy purge erase",
    "spend": "pay charge refund transfer buy purchase capture",
    "send": "send post publish invite notify reply",
    "change": "create update set add cancel start stop reset revoke trigger enable disable logout",
}
_NOUNS = {
    "spend": "payment charge refund transfer payout purchase order invoice subscription checkout",
    "send": "message mail email sms comment notification invitation call",
}


class Found(NamedTuple):
    method: str
    path: str
    item: JsonObject
    operation: JsonObject


def _operations(document: Document) -> Iterator[Found]:
    for path, given in document.follow(document.root.get("paths")).items():
        item = document.follow(given) if path.startswith("/") else {}
        for method in _METHODS:
            if isinstance(item.get(method), dict):
                yield Found(method.upper(), path, item, item[method])


def _words(found: Found) -> list[str]:
    named = plain_text(found.operation.get("operationId"), 200)
    named = named or f"{found.method} {found.path[:200]}"
    return re.findall("[a-z0-9]+", re.sub("(?<=[a-z0-9])(?=[A-Z])", " ", named).lower())


def by_name(document: Document, room: int) -> dict[str, Found]:
    named: dict[str, Found] = {}
    room = min(room, 48)
    for count, found in enumerate(_operations(document), 1):
        if count > LISTED:
            raise TooLarge(f"The file has more than {LISTED:,} operations.")
        name = "_".join(_words(found))
        name = (name if name[:1].isalpha() else f"{found.method.lower()}_{name}")[:room].rstrip("_")
        while name in named:
            name = f"{name[: room - 5]}_{count}"
            count += 1
        named[name] = found
    return named


def kind_of(found: Found) -> str:
    """It errs towards asking: nothing but a GET is proposed as a read, and not every GET."""
    if found.method == "DELETE":
        return "delete"
    words = _words(found)
    if (
        found.method == "GET"
        and {"get", "list", "search", "fetch"} & set(words)
        and "operationId" in found.operation
    ):
        return "read"
    # A name may begin with its method, which says nothing.
    said = set(words[1:] if words[:1] == [found.method.lower()] else words)
    said.update(re.findall("[a-z]+", found.path[-200:].lower().rpartition("/")[2]))
    by_verb = next((kind for kind, verbs in _VERBS.items() if said & set(verbs.split())), None)
    if found.method == "GET" or by_verb in ("delete", "spend", "send"):
        return by_verb or "read"
    things = {word.removesuffix("s") for word in said}
    return next((kind for kind, nouns in _NOUNS.items() if things & set(nouns.split())), "change")


def summary_of(found: Found, most: int) -> str:
    return plain_text(found.operation.get("summary") or found.operation.get("description"), most)


def define(document: Document, found: Found) -> JsonObject:
    """As `connections.add` takes it. Raises `ValueError`."""
    defined: JsonObject = {"kind": kind_of(found), "method": found.method, "path": found.path}
    if summary := summary_of(found, 1000):
        defined["description"] = summary
    arguments: JsonObject = {"type": "object", "properties": {}, "required": []}
    in_query = _add_parameters(document, found, defined, arguments)
    if found.method != "GET":
        _add_body(document, found, defined, arguments)
        if in_query and "body" not in defined:
            defined["query"] = list(dict.fromkeys(in_query))
    defined["input"] = flatten(document, arguments)
    Operation.model_validate(defined)
    return defined


def _add_parameters(
    document: Document, found: Found, defined: JsonObject, arguments: JsonObject
) -> list[str]:
    """Gives the names of those that go in the query."""
    in_query = []
    given = [*listed(found.item.get("parameters")), *listed(found.operation.get("parameters"))]
    for parameter in map(document.follow, given[: PARTS + 1]):
        name, place = plain_text(parameter.get("name"), 200), parameter.get("in")
        is_required = parameter.get("required") is True
        if place == "header" and "idempotency" in name.lower():
            defined["idempotency_header"] = name
        elif place in ("path", "query"):
            schema = document.follow(parameter.get("schema"))
            arguments["properties"][name] = {**schema, "description": parameter.get("description")}
            if is_required:
                arguments["required"].append(name)
            if place == "query":
                in_query.append(name)
            if parameter.get("style") == "deepObject" and found.method == "GET":
                defined["encoding"] = "nested_form"
        elif is_required and name.lower() not in _SET_ANYWAY:
            defined.setdefault("description", "")
            defined["description"] += f" It needs the {place!s:.10} {name} on the connection."
    return in_query


def _add_body(document: Document, found: Found, defined: JsonObject, arguments: JsonObject) -> None:
    """Its fields become arguments, unless it is no object or one of their names is taken."""
    if not (body := document.follow(found.operation.get("requestBody"))):
        return
    encoding, schema = _body(document, body)
    if encoding != "json":
        defined["encoding"] = encoding
    outline = flatten(document, schema)
    taken = {*arguments["properties"], *PARAMETER.findall(found.path)}
    is_object = outline.get("type", "object") == "object"
    if is_object and taken.isdisjoint(outline.get("properties", ())):
        arguments["allOf"] = [schema]
        return
    arguments["properties"]["request_body"], defined["body"] = schema, "request_body"
    if body.get("required") is True:
        arguments["required"].append("request_body")


def _body(document: Document, body: JsonObject) -> tuple[str, JsonObject]:
    content = document.follow(body.get("content"))
    for media_type, media in content.items():
        if re.match(r"application/json|\*/\*", media_type):
            return "json", document.follow(document.follow(media).get("schema"))
    if FORM not in content:
        raise ValueError(f"it takes {', '.join(content)[:100] or 'a body'}, not JSON or a form")
    media = document.follow(content[FORM])
    styles = map(document.follow, document.follow(media.get("encoding")).values())
    nested = any(style.get("style") == "deepObject" for style in styles)
    return "nested_form" if nested else "form", document.follow(media.get("schema"))
