from typing import Annotated

import typer

from vyre.replies import JsonObject
from vyre.shell import calls, output
from vyre.shell.schemas import argument_lists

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
    for rows in argument_lists(tool["input"]):
        output.say("")
        headers = ("argument", "type", "required", "meaning")
        output.table(tool, headers, rows, empty="It names no arguments.")
