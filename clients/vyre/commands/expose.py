from pathlib import Path
from typing import Annotated

import typer

from vyre.errors import Unreachable
from vyre.replies import JsonObject
from vyre.shell import calls, inputs, output

app = typer.Typer(help="Give Vyre a public name, through a relay or on a port of its own.")

Name = Annotated[
    str, typer.Argument(autocompletion=calls.completer("expose.list", "names", "name"))
]


@app.callback(invoke_without_command=True)
def main(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        status()


@app.command()
def add(
    name: Annotated[str | None, typer.Argument(help="Such as vyre.example.com")] = None,
    relay: Annotated[str | None, typer.Option(help="The relay, as HOST or HOST:PORT.")] = None,
    port: Annotated[int | None, typer.Option(help="Listen here for TLS, not on 443.")] = None,
    http_port: Annotated[int | None, typer.Option(help="Listen here, not on 80.")] = None,
    public_port: Annotated[
        int | None,
        typer.Option(help="The port in the address: 443, or --port with no certificate."),
    ] = None,
    certificate: Annotated[bool, typer.Option(help="Without one, only devices connect.")] = True,
    authority: Annotated[
        str | None, typer.Option(help="An ACME directory other than Let's Encrypt's.")
    ] = None,
    ca: Annotated[Path | None, typer.Option(help="A root to trust for that directory.")] = None,
    private: Annotated[
        bool, typer.Option("--private", help="The relay or the authority is on your network.")
    ] = False,
) -> None:
    """Serve Vyre under a public name. Its present address goes on working."""
    calls.act(
        "expose.add",
        "Signed.",
        name=name,
        relay=relay,
        port=port,
        http_port=http_port,
        public_port=public_port or (None if certificate else port),
        certificate=certificate,
        authority=authority,
        ca=inputs.read_if_given(ca),
        private=private,
    )
    if output.at_terminal():
        status(wait=True)
    else:
        record = ", and a DNS record to add" if certificate else ""
        output.say(f"Then `vyre expose status --wait` gives the outcome{record}.")


@app.command()
def status(
    wait: Annotated[
        bool, typer.Option("--wait", help="Wait for each name, and exit 1 if one has failed.")
    ] = False,
) -> None:
    """Show each public name, its certificate, and the CAA record that protects it."""
    found = _settled() if wait else calls.call("expose.list")
    everything = [*found["names"], *found["sites"]]
    if wait and (failed := [one for one in everything if one["state"] == "failed"]):
        output.fail(f"{failed[0]['name']}: {failed[0]['error']} Then run `vyre expose retry`.")
    rows = [
        (
            one.get("url", one["name"]),
            one["state"],
            one.get("relay") or ("direct" if "url" in one else "site"),
            output.when(one["expires"]),
        )
        for one in everything
    ]
    headers = ("address", "state", "way in", "certificate until")
    output.table(
        found,
        headers,
        rows,
        empty="Vyre has no public name yet. Add one with `vyre expose add NAME`.",
    )
    for one in everything:
        if one["error"]:
            output.say("", f"{one['name']}: {one['error']}")
        if one["expires"] and (people := one.get("without_passkey")):
            output.say("", f"No passkey for {one['name']} yet: {', '.join(people)}.")
            output.say(f"Each adds one where they sign in now, such as {found['local']}/move")
    if records := [f"  {one['caa']}" for one in everything if one["caa"]]:
        output.say("", "Add to your DNS, so that nobody else gets a certificate:", *records)


def _settled() -> JsonObject:
    with output.progress("Connecting, and getting a certificate"):
        for _ in calls.client().stream("expose.watch"):
            found = calls.call("expose.list")
            if all(one["state"] != "starting" for one in (*found["names"], *found["sites"])):
                return found
    raise Unreachable("Vyre stopped. Start it, and run `vyre expose status`.")


@app.command()
def retry() -> None:
    """Try again now whatever has failed, and wait for the outcome."""
    calls.call("expose.retry")
    status(wait=True)


@app.command()
def remove(name: Name) -> None:
    """Stop serving a public name."""
    calls.act("expose.remove", f"{name} is no longer served.", name=name)


@app.command("id")
def id_(relay: Annotated[str, typer.Argument(help="The relay's host name.")]) -> None:
    """Print the id by which a relay knows this server, for its operator's list."""
    found = calls.call("expose.id", relay=relay)
    output.answer(found, found["id"])
