"""`connections.read_openapi`: proposes a connection from an OpenAPI 3 file. It adds nothing."""

import asyncio
import re
from collections.abc import Iterator
from typing import Annotated, NamedTuple

from pydantic import Field, ValidationError

from vyre_adapters.content import whole
from vyre_adapters.http import FORM
from vyre_kernel.contract import (
    Args,
    Call,
    Invalid,
    JsonObject,
    Kind,
    TooLarge,
    invalid,
    limits,
    placeholder,
    to_json,
)
from vyre_modules.connections.http_settings import MOST_OPERATIONS, PARAMETER, Operation
from vyre_modules.connections.manifest import module
from vyre_modules.connections.openapi_file import Document
from vyre_modules.connections.openapi_schema import PARTS, flatten, listed, plain_text
from vyre_modules.connections.settings import Name

FILE_BYTES = 24 * limits.MIB  # The largest public descriptions are about half of this.
LISTED = 5000
_METHODS = ("get", "post", "put", "patch", "delete")
_TOOL_NAME = 50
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


class Choice(Args):
    name: Name
    """The name that the connection will have."""
    pick: Annotated[
        list[Annotated[str, Field(max_length=100)]], Field(max_length=MOST_OPERATIONS)
    ] = []
    """Operations, by the names in the listing, to give in full."""


class _Found(NamedTuple):
    method: str
    path: str
    item: JsonObject
    operation: JsonObject


@module.tool(kind=Kind.READ, resource="connections", upload=True, person_only=True)
async def read_openapi(call: Call, args: Choice) -> JsonObject:
    """List the operations of an OpenAPI 3 file, each with a proposed kind.

    `settings` holds the picked ones, as connections.add takes them once a person has checked them.
    """
    assert call.body
    raw = await whole(call.body, FILE_BYTES, "The OpenAPI file")
    return await asyncio.to_thread(_propose, raw, args)


def _propose(raw: bytes, args: Choice) -> JsonObject:
    document = Document(raw)
    try:
        found = _named(_operations(document), _TOOL_NAME - len(args.name) - 1)
        title = plain_text(document.follow(document.root.get("info")).get("title"), 200)
        settings = {
            "name": args.name,
            "type": "http",
            **_server(document),
            **_login(document, args.name),
        }
    except ValueError as fault:
        raise Invalid(f"The file cannot be used: {fault}.") from None
    if not found:
        raise Invalid("The file describes no operations under `paths`.")
    settings["operations"] = {}
    for name in args.pick:
        if name not in found:
            raise Invalid(f"pick: the file has no operation {name}")
        try:
            settings["operations"][name] = _define(document, found[name])
        except ValidationError as fault:
            raise Invalid(f"pick: {name} cannot be used: {invalid(fault)}") from None
        except ValueError as fault:
            raise Invalid(f"pick: {name} cannot be used: {fault}.") from None
    listing = [
        {
            "name": name,
            "kind": _kind(one),
            "method": one.method,
            "path": one.path[:1000],
            "summary": _summary(one, 200),
        }
        for name, one in found.items()
    ]
    proposal = {"title": title, "operations": listing, "settings": settings}
    try:
        to_json(proposal)
    except UnicodeError:
        raise Invalid("The file holds an escape that is half of a character.") from None
    return proposal


def _operations(document: Document) -> Iterator[_Found]:
    for path, given in document.follow(document.root.get("paths")).items():
        item = document.follow(given) if path.startswith("/") else {}
        for method in _METHODS:
            if isinstance(item.get(method), dict):
                yield _Found(method.upper(), path, item, item[method])


def _words(found: _Found) -> list[str]:
    named = (
        plain_text(found.operation.get("operationId"), 200) or f"{found.method} {found.path[:200]}"
    )
    return re.findall("[a-z0-9]+", re.sub("(?<=[a-z0-9])(?=[A-Z])", " ", named).lower())


def _named(operations: Iterator[_Found], room: int) -> dict[str, _Found]:
    named: dict[str, _Found] = {}
    room = min(room, 48)
    for count, found in enumerate(operations, 1):
        if count > LISTED:
            raise TooLarge(f"The file has more than {LISTED:,} operations.")
        name = "_".join(_words(found))
        name = (name if name[:1].isalpha() else f"{found.method.lower()}_{name}")[:room].rstrip("_")
        while name in named:
            name = f"{name[: room - 5]}_{count}"
            count += 1
        named[name] = found
    return named


def _kind(found: _Found) -> str:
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


def _summary(found: _Found, most: int) -> str:
    return plain_text(found.operation.get("summary") or found.operation.get("description"), most)


def _define(document: Document, found: _Found) -> JsonObject:
    defined: JsonObject = {"kind": _kind(found), "method": found.method, "path": found.path}
    if summary := _summary(found, 1000):
        defined["description"] = summary
    named, required, query = dict[str, object](), list[str](), list[str]()
    given = [*listed(found.item.get("parameters")), *listed(found.operation.get("parameters"))]
    for parameter in map(document.follow, given[: PARTS + 1]):
        name, place = plain_text(parameter.get("name"), 200), parameter.get("in")
        if place == "header" and "idempotency" in name.lower():
            defined["idempotency_header"] = name
        elif place in ("path", "query"):
            schema = document.follow(parameter.get("schema"))
            named[name] = {**schema, "description": parameter.get("description")}
            required += [name] if parameter.get("required") is True else []
            query += [name] if place == "query" else []
            if parameter.get("style") == "deepObject" and found.method == "GET":
                defined["encoding"] = "nested_form"
        elif parameter.get("required") is True and name.lower() not in (
            "accept",
            "authorization",
            "content-type",
        ):
            defined.setdefault("description", "")
            defined["description"] += f" It needs the {place!s:.10} {name} on the connection."
    arguments: JsonObject = {"type": "object", "properties": named, "required": required}
    if found.method != "GET" and (body := document.follow(found.operation.get("requestBody"))):
        encoding, schema = _body(document, body)
        defined |= {"encoding": encoding} if encoding != "json" else {}
        outline = flatten(document, schema)
        taken = {*named, *PARAMETER.findall(found.path)}
        if outline.get("type", "object") == "object" and not taken & {
            *outline.get("properties", ())
        }:
            arguments["allOf"] = [schema]
        else:
            named["request_body"], defined["body"] = schema, "request_body"
            required += ["request_body"] if body.get("required") is True else []
    if query and found.method != "GET" and "body" not in defined:
        defined["query"] = list(dict.fromkeys(query))
    defined["input"] = flatten(document, arguments)
    Operation.model_validate(defined)
    return defined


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


def _server(document: Document) -> JsonObject:
    server = document.follow(next(iter(listed(document.root.get("servers"))), None))
    variables = document.follow(server.get("variables"))

    def default(found: re.Match[str]) -> str:
        return plain_text(document.follow(variables.get(found[1])).get("default"), 200) or found[0]

    return {"base_url": PARAMETER.sub(default, plain_text(server.get("url"), 2000)).rstrip("/")}


def _login(document: Document, name: str) -> JsonObject:
    """The first way of signing in that the file offers and Vyre has."""
    schemes = document.follow(
        document.follow(document.root.get("components")).get("securitySchemes")
    )
    secret = placeholder(name)
    for scheme in map(document.follow, schemes.values()):
        kind = scheme.get("type"), plain_text(scheme.get("scheme") or scheme.get("in"), 20).lower()
        flow = document.follow(document.follow(scheme.get("flows")).get("authorizationCode"))
        if kind == ("http", "bearer"):
            return {"headers": {"Authorization": f"Bearer {secret}"}}
        if kind == ("apiKey", "header"):
            return {"headers": {plain_text(scheme.get("name"), 100): secret}}
        if kind == ("http", "basic"):
            return {"basic": {"password": secret}}
        if flow:
            urls = {"authorize_url": "authorizationUrl", "token_url": "tokenUrl"}
            oauth = {ours: plain_text(flow.get(theirs), 2000) for ours, theirs in urls.items()}
            return {"oauth": {**oauth, "client_secret": secret}}
    return {}
