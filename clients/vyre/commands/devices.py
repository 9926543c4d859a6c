import os
from base64 import b32encode
from hashlib import sha256
from typing import Annotated

import typer

from vyre.replies import JsonObject
from vyre.shell import calls, naming, output, team

app = typer.Typer(help="Add computers, and see and end all that can act as you.")


Whose = Annotated[
    str | None, typer.Option(help="Someone else's, for admins.", autocompletion=team.names)
]


def _name(device: JsonObject) -> str:
    return f"{device['name']} (this one)" if device["current"] else str(device["name"])


@app.command("list")
def list_(person: Whose = None) -> None:
    """List all that can act as you, the last used first."""
    found = calls.call("team.devices", person=person and team.find(person))
    rows = [
        (
            one["id"],
            _name(one),
            one["type"],
            output.when(one["used"], "never"),
        )
        for one in found["devices"]
    ]
    output.table(found, ("id", "name", "type", "last used"), rows, empty="There are none.")


@app.command()
def revoke(
    device: Annotated[
        str,
        typer.Argument(
            help="Its name or id.",
            autocompletion=calls.completer("team.devices", "devices", "name"),
        ),
    ],
    person: Whose = None,
) -> None:
    """End one at once."""
    if not naming.is_id(device):
        known = calls.call("team.devices", person=person and team.find(person))["devices"]
        device = naming.pick(device, naming.by_id(known), "device", "vyre devices list")
    calls.act("team.revoke_device", "Revoked.", id=device)


@app.command()
def add() -> None:
    """Make a code with which one computer joins as you."""
    secret = b32encode(os.urandom(20))
    code = calls.call("devices.address")["start"] + secret.decode()
    reply = calls.ask("devices.invite", sha256=sha256(secret).hexdigest())
    output.say("Once you have approved, run `vyre join` on the computer, and paste:", "", code, "")
    calls.conclude(reply, "It works for 15 minutes.", code=code)


@app.command()
def computers() -> None:
    """List the computers that have joined as you, and where your chats run."""
    found = calls.call("devices.list")
    rows = [
        (
            _name(one),
            "yes" if one["online"] else "no",
            one["problem"] or ("yes" if one["chats"] and found["chats_allowed"] else "no"),
        )
        for one in found["computers"]
    ]
    empty = "None has joined. Add one with `vyre devices add`."
    output.table(found, ("name", "connected", "runs your chats"), rows, empty=empty)


Computer = Annotated[
    str | None,
    typer.Argument(
        help="Its name or id. By default, this one.",
        autocompletion=calls.completer("devices.list", "computers", "name"),
    ),
]


def _find(name: str | None) -> str:
    computers = calls.call("devices.list")["computers"]
    if name:
        return naming.pick(name, naming.by_id(computers), "computer", "vyre devices computers")
    if not (current := [str(one["id"]) for one in computers if one["current"]]):
        output.fail("Name one of your computers. `vyre devices computers` lists them.")
    return current[0]


@app.command()
def host(computer: Computer = None) -> None:
    """Run your chats on one of your computers, whenever it is connected."""
    calls.act("devices.start_chats", "Your chats now start there.", id=_find(computer))


@app.command()
def unhost(computer: Computer = None) -> None:
    """Take your chats off a computer at once."""
    calls.act("devices.stop_chats", "Your chats run on the server.", id=_find(computer))


@app.command()
def allow(
    lease: Annotated[
        int | None, typer.Option(help="Seconds out of touch before a computer locks. 45 at first.")
    ] = None,
) -> None:
    """For admins: let people run their chats on their own computers."""
    calls.act("devices.allow_chats", "Allowed. See `vyre devices host`.", lease_seconds=lease)


@app.command()
def forbid() -> None:
    """For admins: bring every chat back to the server at once."""
    calls.act("devices.forbid_chats", "Every chat runs on the server.")
