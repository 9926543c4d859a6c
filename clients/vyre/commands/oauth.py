from typing import Annotated

import typer

from vyre.shell import agent_keys, calls, output

app = typer.Typer(help="Manage which outside AI may ask for consent by OAuth.")


@app.command()
def status() -> None:
    """Show the address to give a client, and how clients may ask."""
    found = calls.call("oauth.status")
    ways = {"Dynamic registration": found["dynamic"], "Metadata documents": found["documents"]}
    output.details(found, {"Address": found["url"], **ways})


@app.command("list")
def list_() -> None:
    """List the registered clients."""
    clients = calls.call("oauth.status")["clients"]
    output.table(
        {"clients": clients},
        ("name", "client id", "redirects to"),
        [(one["client_name"], one["client_id"], one["redirect_uris"]) for one in clients],
        empty="No registered clients. Add one with `vyre oauth register NAME --redirect URL`.",
    )


@app.command()
def configure(
    dynamic: Annotated[bool | None, typer.Option(help="Let clients register themselves.")] = None,
    documents: Annotated[bool | None, typer.Option(help="Fetch clients' documents.")] = None,
) -> None:
    """Turn dynamic registration, and client ID metadata documents, on or off."""
    calls.act("oauth.configure", "Saved.", dynamic=dynamic, documents=documents)


@app.command()
def register(
    name: str,
    redirect: Annotated[list[str], typer.Option(help="An address that it gets answers at.")],
    secret: Annotated[bool, typer.Option("--secret", help="Make a client secret.")] = False,
) -> None:
    """Register a client that cannot register itself."""
    done = "Registered. `vyre oauth list` shows its client id."
    terms = {"client_name": name, "redirect_uris": redirect}
    if not secret:
        calls.act("oauth.register", done, **terms)
        return
    made = agent_keys.new_key()
    reply = calls.ask("oauth.register", secret_sha256=made.sha256, **terms)
    output.say("Its client secret, shown only now:", f"  {made.text}")
    calls.conclude(reply, done, client_secret=made.text)


@app.command()
def remove(client_id: str) -> None:
    """Remove a registered client, and end at once what everyone has granted it."""
    calls.act("oauth.unregister", "Removed.", client_id=client_id)
