from typing import Annotated, Literal

import typer

from vyre.shell import calls, inputs, output

app = typer.Typer(help="Be told by mail, Slack or webhook that something needs you.")

Id = Annotated[str, typer.Argument(autocompletion=calls.completer("notices.list", "notices", "id"))]


@app.command("list")
def list_() -> None:
    """List your notices."""
    found = calls.call("notices.list")
    output.table(
        found,
        ("id", "by", "to", "last", "error"),
        [
            (
                n["id"],
                n["kind"],
                n["to"],
                output.when(n["last_tried"]),
                n["error"],
            )
            for n in found["notices"]
        ],
        empty="No notices. Add one with `vyre notices add`.",
    )


@app.command()
def add(
    kind: Literal["mail", "slack", "webhook"],
    to: Annotated[str | None, typer.Option(help="For mail: your address.")] = None,
    via: Annotated[str | None, typer.Option(help="For mail: the connection to use.")] = None,
    quiet_minutes: Annotated[int | None, typer.Option(help="Between two. By default 15.")] = None,
) -> None:
    """Add a notice. A webhook's address comes from a hidden prompt or standard input."""
    url = None if kind == "mail" else inputs.secret("Address of the webhook")
    done = "Added. See `vyre notices list`."
    calls.act("notices.add", done, kind=kind, to=to, via=via, url=url, quiet_minutes=quiet_minutes)


@app.command()
def test(id: Id) -> None:
    """Send a notice now."""
    calls.act("notices.test", "Sent.", id=id)


@app.command()
def remove(id: Id) -> None:
    """Stop a notice."""
    calls.act("notices.remove", "Removed.", id=id)
