from pathlib import Path
from typing import Annotated

import typer

from vyre.replies import JsonObject
from vyre.shell import calls, inputs, output

app = typer.Typer(help="Store secrets, which are used by name and which no agent sees.")

Name = Annotated[
    str, typer.Argument(autocompletion=calls.completer("vault.list", "secrets", "name"))
]


def _last_use(secret: JsonObject) -> str:
    return output.when(secret["last_used"], "never")


@app.command("list")
def list_() -> None:
    """List the secrets, without their values."""
    found = calls.call("vault.list")
    output.table(
        found,
        ("name", "may go to", "used by", "updated", "last used"),
        [
            (s["name"], s["hosts"], s["used_by"], output.when(s["updated"]), _last_use(s))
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
    done = f"Stored. Connections name it as {inputs.from_vault(name)}."
    calls.act("vault.put", done, name=name, value=value, hosts=hosts or known.get(name, []))


@app.command()
def remove(name: Name) -> None:
    """Erase a secret and its earlier versions."""
    calls.act("vault.remove", f"Erased {name}.", name=name)


@app.command()
def personal() -> None:
    """List the logins, keys and webhooks that people gave for their own accounts."""
    found = calls.call("vault.list")["personal"]
    rows = [(secret["name"], secret["person"], secret["hosts"]) for secret in found]
    output.table(
        {"personal": found}, ("name", "person", "may go to"), rows, empty="There are none."
    )


@app.command()
def revoke(name: str) -> None:
    """Erase a person's own secret at once."""
    calls.act("vault.revoke", f"Erased {name}.", name=name)


@app.command()
def versions(name: Name) -> None:
    """List the kept versions of a secret."""
    found = calls.call("vault.versions", name=name)
    output.table(
        found,
        ("version", "may go to", "stored", "last used"),
        [
            (v["version"], v["hosts"], output.when(v["stored"]), _last_use(v))
            for v in found["versions"]
        ],
        empty="",
    )


@app.command()
def restore(name: Name, version: int) -> None:
    """Go back to the value of an earlier version."""
    calls.act("vault.change", f"{name} has its earlier value.", name=name, version=version)


@app.command()
def hosts(name: Name, hosts: list[str]) -> None:
    """Say which hosts a secret may go to."""
    calls.act("vault.change", f"{name} may go to {', '.join(hosts)}.", name=name, hosts=hosts)


@app.command()
def reveal(name: Name) -> None:
    """Show a secret once, in the browser in which you approve it."""
    calls.act("vault.reveal", "Press Show it, on the page, within a minute.", name=name)


@app.command("import")
def import_(
    file: Annotated[Path, typer.Argument(help="A .env file, or - for standard input.")],
    names: Annotated[
        list[str] | None, typer.Option("--only", help="By default, what looks like a secret.")
    ] = None,
    hosts: Annotated[
        list[str] | None, typer.Option("--host", help="Where one may go, as NAME=HOST,HOST.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list its variables.")] = False,
) -> None:
    """Store the secrets of a .env file, with one approval."""
    text = inputs.read_text(file)
    if dry_run:
        found = calls.call("vault.read_env", text=text)
        rows = [(v["name"], v["looks_secret"], v["problem"]) for v in found["variables"]]
        output.table(found, ("name", "secret", "problem"), rows, empty="It has no variables.")
        return
    allowed = {name: listed.split(",") for name, listed in inputs.pairs("--host", hosts).items()}
    calls.act(
        "vault.import", "Stored. See `vyre vault list`.", text=text, names=names, hosts=allowed
    )
