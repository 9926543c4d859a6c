from pathlib import Path
from typing import Annotated

import typer

from vyre.errors import Invalid
from vyre.replies import JsonObject, Reply
from vyre.shell import calls, inputs, output

app = typer.Typer(help="Put MCP servers behind Vyre, and choose which of their tools exist.")

Name = Annotated[
    str, typer.Argument(autocompletion=calls.completer("connections.list", "connections", "name"))
]
Hosts = Annotated[list[str] | None, typer.Option("--host", help="A host that the command reaches.")]
Read = Annotated[list[str] | None, typer.Option("--read", help="A folder that it may read.")]
Write = Annotated[list[str] | None, typer.Option("--write", help="A folder that it may change.")]


def _settings(name: str) -> JsonObject:
    listed = calls.call("connections.list")["connections"]
    servers = {one["name"]: one.get("settings") for one in listed if one["type"] == "mcp"}
    return dict(servers.get(name) or output.fail(f"You manage no MCP server named {name}."))


def _folders(read: list[str] | None, write: list[str] | None) -> dict[str, str]:
    return dict.fromkeys(read or (), "read") | dict.fromkeys(write or (), "write")


@app.command()
def add(
    name: Name,
    server: Annotated[list[str], typer.Argument(help="Its URL or, after --, its command.")],
    bearer: Annotated[bool, typer.Option("--bearer", help="Ask for a token.")] = False,
    oauth: Annotated[bool, typer.Option("--oauth", help="It signs in by OAuth.")] = False,
    env: Annotated[list[str] | None, typer.Option(help="NAME=VALUE for the command.")] = None,
    secret: Annotated[list[str] | None, typer.Option(help="A variable to ask for.")] = None,
    hosts: Hosts = None,
    read: Read = None,
    write: Write = None,
    private: Annotated[bool, typer.Option("--private", help="It is on a private network.")] = False,
) -> None:
    """Add a server, with none of its tools yet."""
    remote = len(server) == 1 and "://" in server[0]
    settings: JsonObject = {"url": server[0]} if remote else {"command": server[0]}
    variables, secrets = inputs.pairs("--env", env), {}
    for variable in secret or ():
        stored = f"{name}-{variable.lower()}"
        secrets[stored] = inputs.secret(variable)
        variables[variable] = inputs.from_vault(stored)
    if bearer:
        secrets[f"{name}-token"] = inputs.secret("Token")
        settings["headers"] = {"Authorization": "Bearer " + inputs.from_vault(f"{name}-token")}
    settings |= {"args": server[1:], "env": variables, "hosts": hosts, "private": private}
    settings |= {"folders": _folders(read, write), "find_oauth": oauth, "secrets": secrets}
    done = f"Added. Next: `vyre hub {'sign-in' if oauth else 'tools'} {name}`."
    calls.act("connections.add", done, name=name, type="mcp", **settings)


@app.command()
def sign_in(
    name: Name,
    client_id: Annotated[str | None, typer.Option(help="A client registered there.")] = None,
    secret: Annotated[bool, typer.Option("--secret", help="Ask for that client's secret.")] = False,
    personal: Annotated[bool, typer.Option("--personal", help="Each person signs in.")] = False,
) -> None:
    """Find out how a server added with --oauth signs in, and register Vyre there."""
    settings = _settings(name)
    with output.progress(f"Asking {name}"):
        oauth = calls.call("connections.find_oauth", name=name, client_id=client_id)["oauth"]
    if secret:
        settings["secrets"] = {f"{name}-client": inputs.secret("Client secret")}
        oauth["client_secret"] = inputs.from_vault(f"{name}-client")
    accounts = "personal" if personal else "shared"
    settings |= {"oauth": oauth, "find_oauth": False, "accounts": accounts}
    calls.act("connections.add", "Now sign in, on the connection's page.", **settings)


def _discover(name: str) -> JsonObject:
    with output.progress(f"Asking {name} for its tools"):
        return calls.call("connections.discover", name=name)


@app.command()
def tools(name: Name) -> None:
    """List a server's tools. The kind of one that is off is only a proposal."""
    found, rows = _discover(name), []
    for tool in found["tools"]:
        about = tool["problem"] or tool["operation"].get("pinned", {}).get("description", "")
        summary = about.strip().partition("\n")[0][:80]
        rows.append((tool["name"], tool["state"], tool["operation"]["kind"], summary))
    output.table(found, ("tool", "state", "kind", "about"), rows, empty="It offers no tools.")


@app.command()
def enable(
    name: Name,
    chosen: Annotated[list[str] | None, typer.Argument(help="TOOL, or TOOL=KIND.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every usable tool.")] = False,
) -> None:
    """Turn tools on, pinned as the server describes them now."""
    if not (chosen or everything):
        raise typer.BadParameter("name a tool, or give --all")
    usable = {tool["name"]: tool for tool in _discover(name)["tools"] if not tool["problem"]}
    settings = _settings(name)
    for word in [*(usable if everything else ()), *(chosen or ())]:
        tool, _, kind = word.partition("=")
        if tool not in usable:
            raise Invalid(f"{name} has no usable tool {tool}. See `vyre hub tools {name}`.")
        settings["operations"][tool] = usable[tool]["operation"] | ({"kind": kind} if kind else {})
    calls.act("connections.add", "Those tools are on.", **settings)


@app.command()
def disable(name: Name, chosen: Annotated[list[str], typer.Argument(help="Tools.")]) -> None:
    """Turn tools off."""
    settings = _settings(name)
    for tool in chosen:
        if settings["operations"].pop(tool, None) is None:
            raise Invalid(f"{name} has no tool {tool} that is on. See `vyre hub tools {name}`.")
    calls.act("connections.add", "Those tools are off.", **settings)


@app.command()
def review(name: Name, tool: str) -> None:
    """Approve a tool that has changed, also after its request was rejected."""
    _discover(name)
    for hold in calls.client().pages("gate.list", "holds", {"state": "held"}):
        content = hold["content"] if hold["tool"] == "connections.repin" else {}
        if content and (content["connection"]["name"], content["operation"]) == (name, tool):
            calls.conclude(Reply({"held": hold}), "The tool is on again.")
            return
    calls.act("connections.repin", "The tool is on again.", name=name, operation=tool)


@app.command("import")
def import_(
    file: Path,
    server: Annotated[str | None, typer.Argument(help="Left out, they are listed.")] = None,
    name: Annotated[str | None, typer.Option(help="Its name in Vyre.")] = None,
    hosts: Hosts = None,
    read: Read = None,
    write: Write = None,
) -> None:
    """Add a server from the mcp.json of Claude, Cursor or VS Code."""
    text = inputs.read_text(file)
    found = calls.call("connections.read_mcp", text=text)
    if server is None:
        rows = [(s["server"], s["name"], s["secrets"], s["problem"]) for s in found["servers"]]
        output.table(found, ("server", "as", "to the vault", "problem"), rows, empty="")
        output.note("Add one with `vyre hub import FILE SERVER`.")
        return
    lacking = [value for s in found["servers"] if s["server"] == server for value in s["lacks"]]
    calls.act(
        "connections.import_mcp",
        "Added. Choose its tools with `vyre hub tools` and `vyre hub enable`.",
        text=text,
        server=server,
        name=name,
        values={value: inputs.secret(value) for value in lacking},
        hosts=hosts,
        folders=_folders(read, write),
    )
