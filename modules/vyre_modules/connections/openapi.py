"""`connections.read_openapi`: proposes a connection from an OpenAPI 3 file. It adds nothing."""

import asyncio
import re
from typing import Annotated

from pydantic import Field, ValidationError

from vyre_adapters.content import whole
from vyre_kernel.contract import (
    Args,
    Call,
    Invalid,
    JsonObject,
    Kind,
    invalid,
    limits,
    placeholder,
    to_json,
)
from vyre_modules.connections.http_settings import MOST_OPERATIONS, PARAMETER
from vyre_modules.connections.manifest import module
from vyre_modules.connections.openapi_file import Document
from vyre_modules.connections.openapi_operations import by_name, define, kind_of, summary_of
from vyre_modules.connections.openapi_schema import listed, plain_text
from vyre_modules.connections.settings import TOOL_NAME_LENGTH, Name

FILE_BYTES = 24 * limits.MIB  # The largest public descriptions are about half of this.


class Choice(Args):
    name: Name
    """The name that the connection will have."""
    pick: Annotated[
        list[Annotated[str, Field(max_length=100)]], Field(max_length=MOST_OPERATIONS)
    ] = []
    """Operations, by the names in the listing, to give in full."""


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
        found = by_name(document, TOOL_NAME_LENGTH - len(f"{args.name}."))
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
            settings["operations"][name] = define(document, found[name])
        except ValidationError as fault:
            raise Invalid(f"pick: {name} cannot be used: {invalid(fault)}") from None
        except ValueError as fault:
            raise Invalid(f"pick: {name} cannot be used: {fault}.") from None
    listing = [
        {
            "name": name,
            "kind": kind_of(one),
            "method": one.method,
            "path": one.path[:1000],
            "summary": summary_of(one, 200),
        }
        for name, one in found.items()
    ]
    proposal = {"title": title, "operations": listing, "settings": settings}
    try:
        to_json(proposal)
    except UnicodeError:
        raise Invalid("The file holds an escape that is half of a character.") from None
    return proposal


def _server(document: Document) -> JsonObject:
    server = document.follow(next(iter(listed(document.root.get("servers"))), None))
    variables = document.follow(server.get("variables"))

    def default(found: re.Match[str]) -> str:
        return plain_text(document.follow(variables.get(found[1])).get("default"), 200) or found[0]

    return {"base_url": PARAMETER.sub(default, plain_text(server.get("url"), 2000)).rstrip("/")}


def _login(document: Document, name: str) -> JsonObject:
    """The first way of signing in that the file offers and Vyre has."""
    components = document.follow(document.root.get("components"))
    schemes = document.follow(components.get("securitySchemes"))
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
