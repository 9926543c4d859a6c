"""The OpenAPI description of one caller's tools."""

from importlib.metadata import version
from typing import Any

from vyre_kernel.errors import VyreError
from vyre_kernel.kinds import ALWAYS_ASK
from vyre_kernel.tools import Download, Stream, Tool
from vyre_kernel.values import JsonObject

_TEXT = {"type": "string"}


def describe(tools: list[Tool], url: str) -> JsonObject:
    codes = sorted(error.code for error in VyreError.__subclasses__())
    held = _object(id=_TEXT, digest=_TEXT, url=_TEXT, state=_TEXT)
    schemas = {
        "Held": _object(held=held, decision=_TEXT),
        "Error": _object(error=_object(code={"enum": codes}, message=_TEXT)),
    }
    paths = {
        f"/v1/{'upload' if tool.upload else 'call'}/{tool.name}": {
            "post": _operation(tool, schemas)
        }
        for tool in tools
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Vyre", "version": version("vyre")},
        "servers": [{"url": url}],
        "security": [{"key": []}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(tool: Tool, schemas: dict[str, JsonObject]) -> JsonObject:
    def component(name: str, schema: JsonObject) -> JsonObject:
        place = f"#/components/schemas/{name}"
        schemas[name] = _rebase(schema, place)
        return {"$ref": place}

    responses = {
        "202": _response("Held for a person's approval", {"$ref": "#/components/schemas/Held"}),
        "default": _response("An error", {"$ref": "#/components/schemas/Error"}),
    }
    if tool.returns is Stream:
        responses["200"] = {"description": "Events", "content": {"text/event-stream": {}}}
    elif tool.returns is Download:
        responses["200"] = {"description": "A file", "content": {"*/*": {}}}
    elif tool.kind not in ALWAYS_ASK:
        result = component(f"{tool.flat_name}.result", tool.result_schema)
        responses["200"] = _response("The result", _object(result=result, decision=_TEXT))
    arguments = component(f"{tool.flat_name}.arguments", tool.input_schema)
    parameters: list[JsonObject] = [{"name": "Idempotency-Key", "in": "header", "schema": _TEXT}]
    content: JsonObject = {"application/json": {"schema": arguments}}
    if tool.upload:
        parameters.append({"name": "args", "in": "query", "required": True, "content": content})
        content = {"application/octet-stream": {}}
    return {
        "operationId": tool.flat_name,
        "summary": tool.description.partition("\n")[0],
        "description": tool.description,
        "tags": [tool.name.partition(".")[0]],
        "x-vyre-kind": tool.kind.value,
        "parameters": parameters,
        "requestBody": {"required": True, "content": content},
        "responses": responses,
    }


def _rebase(schema: Any, place: str) -> Any:
    """Points a schema's references to itself at its place in the document."""
    if isinstance(schema, list):
        return [_rebase(item, place) for item in schema]
    if isinstance(schema, dict):
        return {key: _rebase(value, place) for key, value in schema.items()}
    return place + schema[1:] if isinstance(schema, str) and schema.startswith("#/") else schema


def _object(**properties: JsonObject) -> JsonObject:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _response(description: str, schema: JsonObject) -> JsonObject:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
