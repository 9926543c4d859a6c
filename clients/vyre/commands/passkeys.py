from typing import Annotated

import typer

from vyre.shell import calls, output, team

app = typer.Typer(help="Manage your passkeys and your recovery code.")

Whose = Annotated[
    str | None, typer.Option(help="Someone else's, for owners.", autocompletion=team.names)
]


@app.command("list")
def list_(person: Whose = None) -> None:
    """List your passkeys."""
    found = calls.call("passkeys.list", person=person and team.find(person))
    rows = [
        (
            one["id"],
            one["made_in"],
            one["host"],
            one["synced"],
            output.when(one["created"]),
            output.when(one["used"], "never"),
        )
        for one in found["passkeys"]
    ]
    headers = ("id", "made in", "host", "synced", "created", "last used")
    output.table(found, headers, rows, empty="Add one with `vyre passkeys add`.")


@app.command()
def add(
    moving: Annotated[
        bool,
        typer.Option("--moving", help="Make a code for the host name that Vyre is moving to."),
    ] = False,
) -> None:
    """Make a link that adds a passkey on any device. You sign for it with one that you have."""
    about = "Open this link where the new passkey will live, within 15 minutes."
    if moving:
        about = "Within seven days, enter this code at the new address, under /join."
    team.act_with_code(
        "passkeys.add", about, "It works now.", None if moving else "join", moving=moving
    )


# An id is base64url, so it may begin with a dash.
@app.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
def remove(
    passkey: Annotated[
        str, typer.Argument(autocompletion=calls.completer("passkeys.list", "passkeys", "id"))
    ],
    person: Whose = None,
) -> None:
    """Remove a passkey, by its id."""
    whose = person and team.find(person)
    calls.act("passkeys.remove", "Removed the passkey.", id=passkey, person=whose)


@app.command()
def renew_code() -> None:
    """Replace your recovery code."""
    about = "Keep this recovery code where no agent can read it."
    team.act_with_code("passkeys.renew_code", about, "The old code no longer works.", None)
