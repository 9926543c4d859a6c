import json
import re
from pathlib import Path
from typing import Annotated

import typer

from vyre.errors import Invalid
from vyre.replies import Reply
from vyre.shell import calls, inputs, output, transfers

_tools = calls.completer("system.tools", "tools", "name")


def main(
    tool: Annotated[str, typer.Argument(help="See `vyre tools`.", autocompletion=_tools)],
    arguments: Annotated[
        str, typer.Argument(metavar="JSON", help="An object, @FILE, or - for standard input.")
    ] = "{}",
    texts: Annotated[
        list[str] | None, typer.Option("--text", "-f", help="NAME=TEXT. Repeat it for more.")
    ] = None,
    values: Annotated[
        list[str] | None,
        typer.Option("--value", "-F", help="NAME=VALUE: a number, true, false or other JSON."),
    ] = None,
    idempotency_key: Annotated[
        str | None, typer.Option(help="A repeat with the same key gives the same reply.")
    ] = None,
    upload: Annotated[Path | None, typer.Option(help="A file, for a tool that takes one.")] = None,
    file: inputs.OutputFile = None,
) -> None:
    """Call any tool, and print the reply's body."""
    output.mode.errors_as_json = True
    if re.match(r"\w+=", arguments):
        raise Invalid(f"Give it as `-f {arguments}` for text, or with -F for a number.")
    client, asked = calls.client(), inputs.json_object(arguments) | inputs.pairs("-f", texts)
    asked |= {name: _value(name, text) for name, text in inputs.pairs("-F", values).items()}
    if upload:
        with inputs.open_bytes(upload) as source:
            pieces = transfers.pieces("Uploading", source)
            _report(client.upload(tool, asked, pieces, idempotency_key=idempotency_key))
        return
    with client.open(tool, asked, idempotency_key=idempotency_key) as response:
        if response.is_file:
            transfers.save(response.chunks(), file)
        elif response.is_stream:
            for item in response.events():
                output.print_json(item, one_line=True)
        else:
            _report(Reply(response.json()))


def _value(name: str, text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise Invalid(f"-F {name} is not a number or other JSON. For text, use `-f`.") from None


def _report(reply: Reply) -> None:
    output.print_json(reply.body)
    if held := reply.held:
        calls.follow(held.id, held.url, f"Done. `vyre gate show {held.id}` has the result.")
