import re
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from vyre.errors import Invalid, Upstream
from vyre.replies import JsonObject
from vyre.shell import calls, inputs, naming, output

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


People = Annotated[
    list[str] | None,
    typer.Option("--for", help="A person or group who may use it, or members. Repeat it for more."),
]
Private = Annotated[bool, typer.Option("--private", help="It is on a private network.")]
Watch = Annotated[bool, typer.Option("--watch", help="Log new mail, for Flows to start on.")]


@app.command("list")
def list_() -> None:
    """List the connections that you may use."""
    found = calls.call("connections.list")
    output.table(
        found,
        ("name", "type", "status", "from", "tools"),
        [
            (c["name"], c["type"], c["status"], c.get("sender"), c["tools"])
            for c in found["connections"]
        ],
        empty="No connections. Add one with `vyre connections add`.",
    )


def _find(name: str, listed: str = "list", field: str = "connections") -> JsonObject:
    known = {one["name"]: one for one in calls.call(f"connections.{listed}")[field]}
    if name not in known:
        near = naming.suggestion(name, known)
        output.fail(f"You have none named {name}.{near} See `vyre connections {listed}`.")
    return dict(known[name])


@app.command()
def show(name: Name) -> None:
    """Show a connection's settings."""
    connection = _find(name)
    rest = {field: value for field, value in connection.items() if field != "settings"}
    output.details(connection, {**rest, **connection.get("settings", {})})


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
    imap: Annotated[str | None, typer.Option(help="An IMAP server, to read mail over TLS.")] = None,
    imap_port: Annotated[int, typer.Option(help="With 143 it uses STARTTLS.")] = 993,
    watch: Watch = False,
    people: People = None,
    private: Private = False,
    ca: Authority = None,
) -> None:
    """Send mail through an SMTP server."""
    authority = inputs.read_if_given(ca)
    asks = username is not None and secret is None
    calls.act(
        "connections.add",
        f"Added {name}. Try it with `vyre connections test {name}`.",
        **{"type": "smtp", "name": name, "from": sender, "ca": authority},
        host=host,
        imap={"host": imap, "port": imap_port, "watch": watch, "ca": authority} if imap else None,
        people=people,
        private=private,
        port=port,
        security=security,
        username=username,
        password=inputs.from_vault(secret or name) if username or secret else None,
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
    openapi: Annotated[Path | None, typer.Option(help="An OpenAPI 3 file to pick from.")] = None,
    picks: Annotated[
        list[str] | None,
        typer.Option("--pick", help="NAME or NAME=KIND, from `vyre connections openapi FILE`."),
    ] = None,
    basic: Annotated[
        str | None, typer.Option(help="A user name. Its password is asked for.")
    ] = None,
    test: Annotated[
        str | None, typer.Option(help="The read that `vyre connections test` calls.")
    ] = None,
    people: People = None,
    private: Private = False,
    ca: Authority = None,
) -> None:
    """Turn operations of an HTTP API into tools."""
    declared = inputs.json_object(f"@{operations_file}") if operations_file else {}
    if openapi:
        kinds = {pick.partition("=")[0]: pick.partition("=")[2] for pick in picks or ()}
        picked = _read_openapi(openapi, name, list(kinds))["settings"]["operations"]
        declared |= {n: {**one, "kind": kinds[n] or one["kind"]} for n, one in picked.items()}
    for called, operation in map(_operation, operations or ()):
        if called in declared:
            raise Invalid(f"--operation: {called} is given twice")
        declared[called] = operation
    if not declared:
        raise typer.BadParameter("give at least one --operation or --pick")
    authority = inputs.read_if_given(ca)
    sent = {field: value.strip() for field, value in inputs.pairs("--header", headers, ":").items()}
    stored = {secret["name"] for secret in calls.call("vault.list")["secrets"]}
    new = set(_PLACEHOLDER.findall(" ".join(sent.values()))) - stored
    prompts = {secret: f"Value of {secret}" for secret in sorted(new)}
    if bearer:
        sent["Authorization"] = f"Bearer {inputs.from_vault(name)}"
    if bearer or basic:
        prompts[name] = f"Password of {basic}" if basic else f"Token for {name}"
    calls.act(
        "connections.add",
        f"Added {name}. See its tools with `vyre tools {name}`.",
        type="http",
        name=name,
        ca=authority,
        agents=agents,
        people=people,
        private=private,
        basic={"username": basic, "password": inputs.from_vault(name)} if basic else None,
        base_url=base_url,
        headers=sent,
        operations=declared,
        test=test,
        secrets={secret: inputs.secret(prompt) for secret, prompt in prompts.items()},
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


def _read_openapi(file: Path, name: str, pick: list[str]) -> JsonObject:
    with file.open("rb") as content, output.progress(f"Reading {file}"):
        arguments = {"name": name, "pick": pick}
        return calls.client().upload("connections.read_openapi", arguments, content).result


@app.command()
def openapi(
    file: Path,
    name: Annotated[
        str, typer.Option(help="The connection's name, which long ones make room for.")
    ] = "api",
    search: Annotated[str, typer.Option(help="Only operations with these words.")] = "",
) -> None:
    """List the operations of an OpenAPI 3 file, each with a proposed kind."""
    listed = _read_openapi(file, name, [])["operations"]
    found = [one for one in listed if search.lower() in " ".join(one.values()).lower()]
    columns = ("name", "kind", "method", "path", "summary")
    rows = [[one[column] for column in columns] for one in found]
    output.table({"operations": found}, columns, rows, empty="No operation has those words.")


@app.command()
def presets(preset: Annotated[str | None, typer.Argument()] = None) -> None:
    """List the ready-made connections, or show how to set one up."""
    if preset:
        found = _preset(preset)
        steps = (f"{number}. {step}" for number, step in enumerate(found["guide"], 1))
        output.answer(found, *steps, f"Then run `vyre connections add preset {preset}`.")
        return
    listed = calls.call("connections.presets")
    rows = [(one["name"], one["title"], one["about"]) for one in listed["presets"]]
    output.table(listed, ("name", "service", "for"), rows, empty="")


def _preset(name: str) -> JsonObject:
    return _find(name, "presets", "presets")


@add.command()
def preset(
    preset: str,
    name: Annotated[str | None, typer.Option(help="By default the preset's.")] = None,
    accounts: Annotated[
        Literal["shared", "personal"] | None,
        typer.Option(help="One login for all, or each person links their own."),
    ] = None,
    answers: Annotated[list[str] | None, typer.Option("--answer", help="As NAME=VALUE.")] = None,
    people: People = None,
) -> None:
    """Add a ready-made connection. It asks for what it needs."""
    found, given = _preset(preset), inputs.pairs("--answer", answers)
    personal = (accounts or found["accounts"][0]) == "personal"
    asked = {one["name"]: one for one in found["questions"] if not (personal and one["personal"])}
    for field, question in asked.items():
        if not question["secret"] and field not in given and sys.stdin.isatty():
            given[field] = typer.prompt(question["label"], err=True)
    made = calls.call(
        "connections.from_preset", preset=preset, name=name, accounts=accounts, answers=given
    )
    secrets = {n: inputs.secret(asked[field]["label"]) for field, n in made["secrets"].items()}
    verb = "link" if personal or "oauth" in made["settings"] else "test"
    done = f"Added. Next: `vyre connections {verb} {name or preset}`."
    calls.act("connections.add", done, **made["settings"], secrets=secrets, people=people)


@app.command()
def share(name: Name, people: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """Say which people and groups may use a connection, or `members`. Owners and admins may."""
    calls.act("connections.share", f"Changed who may use {name}.", name=name, people=people or [])


@app.command()
def link(
    name: Name,
    sender: Annotated[str | None, typer.Option("--from", help="For mail: your address.")] = None,
    username: Annotated[str | None, typer.Option(help="For mail, by default your address.")] = None,
    watch: Watch = False,
) -> None:
    """Link your own account to a connection, or reconnect one whose login has expired."""
    wanted = _find(name).get("link", {})
    secrets = {secret: inputs.secret(f"Your {secret}") for secret in wanted.get("secrets", ())}
    done = "Now press Sign in, on the page." if wanted.get("oauth") else f"Linked to {name}."
    details = {"from": sender, "username": username, "watch": watch or None}
    calls.act("connections.link", done, name=name, secrets=secrets, **details)


@app.command()
def unlink(name: Name) -> None:
    """Unlink your own account, and erase its login."""
    calls.act("connections.unlink", f"Unlinked from {name}.", name=name)


def _mending(connection: JsonObject, error: Upstream) -> str:
    name, secrets = connection["name"], connection.get("secrets")
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return (
            "Check the host's name. If it has a private authority, add it again with `--ca FILE`."
        )
    if connection["accounts"] == "personal":
        return f"To give your login again: `vyre connections link {name}`."
    again = f", or replace its secret with `vyre vault put {secrets[0]}`" if secrets else ""
    return f"Check it with `vyre connections show {name}`{again}."


@app.command()
def test(name: Name) -> None:
    """Connect and sign in, without sending anything."""
    try:
        with output.progress(f"Connecting to {name}"):
            result = calls.call("connections.test", name=name)
    except Upstream as error:
        raise Upstream(f"{str(error).rstrip('.')}. {_mending(_find(name), error)}") from None
    output.answer(result, f"{name} works.")


@app.command()
def remove(name: Name) -> None:
    """Remove a connection. Its secrets stay in the vault."""
    calls.act("connections.remove", f"Removed {name}.", name=name)
