from pathlib import Path
from typing import Annotated

import typer

from vyre.shell import calls, inputs, output

app = typer.Typer(help="Store secrets, which are used by name and never shown.")

Name = Annotated[
    str, typer.Argument(autocompletion=calls.completer("vault.list", "secrets", "name"))
]


@app.command("list")
def list_() -> None:
    """List the secrets, without their values."""
    found = calls.call("vault.list")
    output.table(
        found,
        ("name", "may go to", "used by", "updated"),
        [
            (s["name"], s["hosts"], s["used_by"], output.when(s["updated"]))
            for s in found["secrets"]
        ],
        empty="No secrets yet. Store one with `vyre vault put NAME --host HOST`.",
    )


# Extra words are taken, and refused below, as the usual error would print them.
@app.command(context_settings={"allow_extra_args": True})
def put(
    context: typer.Context,
    name: Name,
    hosts: Annotated[
        list[str] | None,
        typer.Option("--host", help="A host that it may go to. By default, those it has now."),
    ] = None,
    file: Annotated[Path | None, typer.Option(help="Read the value from this file.")] = None,
) -> None:
    """Store or replace a secret. Its value comes from a hidden prompt or standard input."""
    if context.args:
        output.fail(
            "A value never goes on the command line, where other programs and your shell's history"
            f" see it. Run `vyre vault put {name}`, which asks for it."
        )
    known = {secret["name"]: secret["hosts"] for secret in calls.call("vault.list")["secrets"]}
    if not hosts and name not in known:
        output.note("With no --host, this secret may be sent nowhere.")
    value = inputs.read_text(file).removesuffix("\n") if file else inputs.secret(f"Value of {name}")
    done = f"Stored. Connections name it as {{{{vault:{name}}}}}."
    calls.act("vault.put", done, name=name, value=value, hosts=hosts or known.get(name, []))


@app.command()
def remove(name: Name) -> None:
    """Erase a secret and its earlier versions."""
    calls.act("vault.remove", f"Erased {name}.", name=name)
