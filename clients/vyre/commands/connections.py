import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from vyre.errors import Invalid
from vyre.replies import JsonObject
from vyre.shell import calls, inputs, output

app = typer.Typer(help="Manage the mail servers and services that agents may ask to use.")
add = typer.Typer(help="Add a connection, or change the one of that name.")
app.add_typer(add, name="add")

_names = calls.completer("connections.list", "connections", "name")
_PLACEHOLDER = re.compile(r"\{\{vault:([^{}]+)\}\}")

Name = Annotated[str, typer.Argument(autocompletion=_names)]
Sender = Annotated[str, typer.Option("--from", help="The sender, as Name <name@example.com>.")]
Authority = Annotated[
    Path | None, typer.Option("--ca", help="A PEM file to trust in place of the system's.")
]


@app.command("list")
def list_() -> None:
    """List the connections that you may use."""
    found = calls.call("connections.list")
    output.table(
        found,
        ("name", "type", "from", "tools"),
        [(c["name"], c["type"], c.get("sender"), c["tools"]) for c in found["connections"]],
        empty="No connections. Add one with `vyre connections add`.",
    )


@app.command()
def show(name: Name) -> None:
    """Show a connection's settings."""
    for connection in calls.call("connections.list")["connections"]:
        if connection["name"] == name:
            rest = {field: value for field, value in connection.items() if field != "settings"}
            output.details(connection, {**rest, **connection.get("settings", {})})
            return
    output.fail(f"You have no connection named {name}. See `vyre connections list`.")


@add.command()
def smtp(
    name: Name,
    host: Annotated[str, typer.Option(help="The mail server.")],
    sender: Sender,
    port: Annotated[int | None, typer.Option(help="587, or 465 with tls.")] = None,
    security: Annotated[
        Literal["starttls", "tls", "none"] | None,
        typer.Option(help="By default starttls, or tls on port 465."),
    ] = None,
    username: Annotated[
        str | None, typer.Option(help="Its password comes from a prompt or standard input.")
    ] = None,
    secret: Annotated[
        str | None, typer.Option(help="Take the password from this secret in the vault.")
    ] = None,
    ca: Authority = None,
) -> None:
    """Send mail through an SMTP server."""
    authority = inputs.read_text(ca) if ca else None
    asks = username is not None and secret is None
    calls.act(
        "connections.add",
        f"Added {name}. Try it with `vyre connections test {name}`.",
        **{"type": "smtp", "name": name, "from": sender, "ca": authority},
        host=host,
        port=port,
        security=security,
        username=username,
        password=f"{{{{vault:{secret or name}}}}}" if username or secret else None,
        secrets={name: inputs.secret(f"Password of {username}")} if asks else None,
    )


@add.command()
def http(
    name: Name,
    base_url: Annotated[str, typer.Option(help="As https://api.example.com/v1.")],
    operations: Annotated[
        list[str] | None,
        typer.Option(
            "--operation",
            help="'NAME KIND METHOD PATH', as 'orders read GET /shops/{id}/orders?status&page'."
            " KIND is read, draft, change, send, spend or delete. Repeat it for more.",
        ),
    ] = None,
    operations_file: Annotated[
        Path | None, typer.Option(help="More operations, as JSON, each with its own schema.")
    ] = None,
    bearer: Annotated[
        bool, typer.Option("--bearer", help="Send a token, read from a prompt or standard input.")
    ] = False,
    headers: Annotated[
        list[str] | None,
        typer.Option("--header", help="As 'X-Key: {{vault:NAME}}'. A new secret is asked for."),
    ] = None,
    agents: Annotated[
        list[str] | None,
        typer.Option("--agent", help="Offer it only to these, not to all with the default tools."),
    ] = None,
    ca: Authority = None,
) -> None:
    """Turn operations of an HTTP API into tools."""
    declared = inputs.json_object(f"@{operations_file}") if operations_file else {}
    for called, operation in map(_operation, operations or ()):
        if called in declared:
            raise Invalid(f"--operation: {called} is given twice")
        declared[called] = operation
    if not declared:
        raise typer.BadParameter("give at least one --operation")
    authority = inputs.read_text(ca) if ca else None
    sent = {field: value.strip() for field, value in inputs.pairs("--header", headers, ":").items()}
    stored = {secret["name"] for secret in calls.call("vault.list")["secrets"]}
    new = set(_PLACEHOLDER.findall(" ".join(sent.values()))) - stored
    if bearer:
        sent["Authorization"] = f"Bearer {{{{vault:{name}}}}}"
        new.add(name)
    calls.act(
        "connections.add",
        f"Added {name}. See its tools with `vyre tools {name}`.",
        type="http",
        name=name,
        ca=authority,
        agents=agents,
        base_url=base_url,
        headers=sent,
        operations=declared,
        secrets={secret: inputs.secret(f"Value of {secret}") for secret in sorted(new)},
    )


def _operation(text: str) -> tuple[str, JsonObject]:
    if len(words := text.split()) != 4:
        raise Invalid(f"--operation: {text!r} is not like 'refund spend POST /refunds'")
    name, kind, method, target = words
    path, _, query = target.partition("?")
    operation: JsonObject = {"kind": kind.lower(), "method": method.upper(), "path": path}
    if "=" in query:
        raise Invalid(f"--operation: after the ? in {name}, give only names, as ?status&page")
    if query:
        field = {"type": ["string", "number", "boolean"], "maxLength": 200}
        operation["input"] = {"properties": dict.fromkeys(query.split("&"), field)}
    return name, operation


@add.command()
def mailbox(name: Name, sender: Sender) -> None:
    """Deliver to the built-in mailbox as another sender."""
    calls.act("connections.add", f"Added {name}.", type="mailbox", name=name, **{"from": sender})


@app.command()
def test(name: Name) -> None:
    """Sign in to a mail server, without sending anything."""
    with output.progress(f"Connecting to {name}"):
        result = calls.call("connections.test", name=name)
    output.answer(result, f"{name} works.")


@app.command()
def remove(name: Name) -> None:
    """Remove a connection. Its secrets stay in the vault."""
    calls.act("connections.remove", f"Removed {name}.", name=name)
