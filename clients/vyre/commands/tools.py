from typing import Annotated

import typer

from vyre.replies import JsonObject
from vyre.shell import calls, output

_tools = calls.completer("system.tools", "tools", "name")


def main(
    name: Annotated[
        str | None,
        typer.Argument(help="A tool, or a group such as gate.", autocompletion=_tools),
    ] = None,
) -> None:
    """List the tools that you may call, or describe one."""
    tools = calls.call("system.tools")["tools"]
    for tool in tools:
        if tool["name"] == name:
            _describe(tool)
            return
    if name and not (tools := [tool for tool in tools if tool["name"].startswith(f"{name}.")]):
        output.fail(f"You have no tool named {name}. See `vyre tools`.")
    rows = [(t["name"], t["kind"], t["description"].partition("\n")[0]) for t in tools]
    output.table({"tools": tools}, ("tool", "kind", "does"), rows, empty="You have no tools.")


def _describe(tool: JsonObject) -> None:
    if output.mode.json:
        output.print_json(tool)
        return
    output.say(f"{tool['name']} ({tool['kind']})", "", *tool["description"].split("\n"))
    whole = tool["input"]
    for choice in whole.get("oneOf", [whole]):
        schema = _resolve(choice, whole)
        rows = [
            (
                name,
                _type(field, whole),
                name in schema.get("required", ()),
                " ".join(_resolve(field, whole).get("description", "").split()),
            )
            for name, field in schema.get("properties", {}).items()
        ]
        output.say("")
        headers = ("argument", "type", "required", "meaning")
        output.table(tool, headers, rows, empty="It names no arguments.")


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
