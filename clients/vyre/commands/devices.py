from typing import Annotated

import typer

from vyre.shell import calls, output, team

app = typer.Typer(help="See and end sign-ins, paired CLIs and agents' keys.")


@app.command("list")
def list_(
    person: Annotated[
        str | None, typer.Option(help="Someone else's, for admins.", autocompletion=team.names)
    ] = None,
) -> None:
    """List all that can act as you, the last used first."""
    found = calls.call("team.devices", person=person and team.find(person))
    rows = [
        (
            one["id"],
            one["name"] + " (this one)" * one["current"],
            one["type"],
            output.when(one["used"]) if one["used"] else "never",
        )
        for one in found["devices"]
    ]
    output.table(found, ("id", "name", "type", "last used"), rows, empty="There are none.")


@app.command()
def revoke(
    device: Annotated[
        str, typer.Argument(autocompletion=calls.completer("team.devices", "devices", "id"))
    ],
) -> None:
    """End one at once, by its id."""
    calls.act("team.revoke_device", "Revoked.", id=device)
