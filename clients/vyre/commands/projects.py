from pathlib import Path
from typing import IO, Annotated

import typer

from vyre.errors import VyreError
from vyre.replies import JsonObject
from vyre.shell import calls, inputs, output, team, transfers, work

app = typer.Typer(help="Keep the folders and repositories that chats work in.")

_NAMES = calls.completer("projects.list", "projects", "name")
Name = Annotated[str, typer.Argument(metavar="PROJECT", autocompletion=_NAMES)]
Token = Annotated[str | None, typer.Option(help="The name of a vault secret to sign in with.")]
Username = Annotated[str | None, typer.Option(help="The user name that goes with the token.")]
Authority = Annotated[Path | None, typer.Option("--ca", help="An authority to trust, in PEM.")]
Private = Annotated[bool, typer.Option("--private", help="The host is on a private network.")]
Who = Annotated[str, typer.Argument(help="A person or a group.")]


@app.command("list")
def list_() -> None:
    """List the projects in which you have a seat."""
    found = calls.call("projects.list")
    output.table(
        found,
        ("name", "remote", "description"),
        [(p["name"], p["remote"] or "", p["description"]) for p in found["projects"]],
        empty="No projects yet. Start one with `vyre projects add NAME`.",
    )


@app.command()
def show(name: Name) -> None:
    """Describe a project."""
    project = calls.call("projects.get", project=work.project_id(name))
    seats = calls.call("team.shares", resource=f"projects/{project['id']}")["shares"]
    shown = ("name", "description", "id", "branch", "remote", "fetch_error", "hosts")
    fields = {field: project[field] for field in shown}
    fields["members"] = [f"{seat['to']['name']} ({seat['access']})" for seat in seats]
    fields["latest"] = [c["message"].partition("\n")[0] for c in project["commits"][:1]]
    output.details({**project, "seats": seats}, fields)


@app.command()
def add(
    name: Annotated[str | None, typer.Argument(help="By default, the folder's.")] = None,
    folder: Annotated[
        Path | None,
        typer.Option("--from", exists=True, file_okay=False, help="Upload this folder into it."),
    ] = None,
    history: Annotated[bool, typer.Option(help="Upload a git repository's commits too.")] = True,
    description: Annotated[str | None, typer.Option(help="What the project is for.")] = None,
) -> None:
    """Start a project, empty or from a folder. What .gitignore lists is left out."""
    if (name := name or (folder.resolve().name if folder else None)) is None:
        output.fail("Give a name, or a folder with `--from`.")
    project = calls.call("projects.add", name=name, description=description)
    if folder:
        try:
            _upload(project["id"], folder, history)
        except VyreError as fault:
            output.fail(f"{fault} The project exists: fill it with `vyre projects upload`.")
    output.answer(project, f"Added {project['name']}. Only you and admins see it.")


@app.command()
def upload(
    name: Name,
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False)],
    history: Annotated[bool, typer.Option(help="Merge a git repository's commits first.")] = True,
    yes: inputs.Yes = False,
) -> None:
    """Make a project's files those of a folder. Its earlier commits stay."""
    project = work.project_id(name)
    if calls.call("projects.get", project=project)["commits"]:
        inputs.confirm(f"Replace the files of {name} with those in {folder}?", yes)
    output.answer(_upload(project, folder, history), "Uploaded.")


def _upload(project: str, folder: Path, history: bool) -> JsonObject:
    from tempfile import TemporaryFile

    from vyre.shell import folders

    def send(file: IO[bytes], form: str) -> JsonObject:
        file.seek(0)
        place = {"project": project, "branch": folders.branch(folder)}
        return transfers.upload("Uploading", "projects.upload", file, format=form, **place)

    with TemporaryFile() as bundle, TemporaryFile() as archive:
        folders.write_files(folder, archive)
        if history and folders.write_history(folder, bundle):
            send(bundle, "bundle")
        return send(archive, "tar")


def _remote(token: str | None, username: str | None, ca: Path | None) -> JsonObject:
    pem = inputs.read_if_given(ca)
    return {"token": token and inputs.from_vault(token), "username": username, "ca": pem}


@app.command()
def clone(
    url: str,
    name: Annotated[str | None, typer.Argument(help="By default, the repository's.")] = None,
    token: Token = None,
    username: Username = None,
    ca: Authority = None,
    private: Private = False,
) -> None:
    """Start a project from a git repository's https address."""
    done, login = "Cloning. Follow it with `vyre projects show`.", _remote(token, username, ca)
    calls.act("projects.clone", done, url=url, name=name, private=private, **login)


@app.command()
def connect(
    name: Name,
    url: str,
    token: Token = None,
    username: Username = None,
    ca: Authority = None,
    private: Private = False,
) -> None:
    """Set the repository that a project fetches from and pushes to."""
    login = _remote(token, username, ca)
    calls.act(
        "projects.connect",
        "Connected.",
        project=work.project_id(name),
        url=url,
        private=private,
        **login,
    )


@app.command()
def fetch(name: Name) -> None:
    """Bring in the remote's new commits."""
    with output.progress("Fetching"):
        result = calls.call("projects.fetch", project=work.project_id(name))
    if result["conflicts"]:
        output.fail(calls.call("projects.get", project=work.project_id(name))["fetch_error"])
    output.answer(result, "Fetched new commits." if result["changed"] else "It is up to date.")


@app.command()
def push(
    name: Name,
    branch: Annotated[str | None, typer.Option(help="By default, the project's.")] = None,
    force: Annotated[bool, typer.Option("--force", help="The branch may lose commits.")] = False,
) -> None:
    """Ask to push what was merged into a project."""
    calls.act("projects.push", "Pushed.", project=work.project_id(name), branch=branch, force=force)


@app.command()
def instruct(name: Name, file: Annotated[Path, typer.Argument(help="Or - to pipe it.")]) -> None:
    """Set a project's AGENTS.md."""
    calls.act(
        "projects.instruct", "Saved.", project=work.project_id(name), text=inputs.read_text(file)
    )


@app.command()
def allow(
    name: Name,
    hosts: Annotated[list[str], typer.Argument(help="Host names, or pip or npm for theirs.")],
    ca: Authority = None,
    private: Private = False,
) -> None:
    """Approve hosts that a project's commands may download from."""
    presets = [host for host in hosts if host in ("pip", "npm")]
    calls.act(
        "projects.approve_hosts",
        "Approved.",
        project=work.project_id(name),
        hosts=[host for host in hosts if host not in presets],
        presets=presets,
        ca=inputs.read_if_given(ca),
        private=private,
    )


@app.command()
def revoke(name: Name, hosts: list[str]) -> None:
    """Take approved hosts away."""
    calls.act("projects.revoke_hosts", "Revoked.", project=work.project_id(name), hosts=hosts)


@app.command()
def share(
    name: Name,
    who: Who,
    access: Annotated[str, typer.Option(help="view, edit, use or manage.")] = "use",
) -> None:
    """Give a person or a group a seat."""
    seat = {"resource": f"projects/{work.project_id(name)}", "to": team.find(who), "access": access}
    calls.act("team.share", f"{who} has a seat.", label=name, **seat)


@app.command()
def unshare(name: Name, who: Who) -> None:
    """Take a seat away."""
    if not (own := team.own_shares(f"projects/{work.project_id(name)}", who)):
        output.fail(f"{who} has no seat of their own. See `vyre projects show`.")
    calls.act("team.unshare", f"{who} has lost that seat.", id=own[0]["id"])


@app.command()
def rename(name: Name, new_name: str) -> None:
    """Rename a project."""
    calls.act("projects.update", "Renamed.", project=work.project_id(name), name=new_name)


@app.command()
def export(name: Name, file: inputs.OutputFile = None) -> None:
    """Download a project as a bundle, which `git clone` reads."""
    transfers.download("projects.export", file, project=work.project_id(name))


@app.command()
def remove(name: Name) -> None:
    """Erase a project, with its history and its chats' files."""
    calls.act("projects.remove", f"Erased {name}.", project=work.project_id(name))
