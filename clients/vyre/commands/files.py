from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from vyre.replies import JsonObject
from vyre.shell import calls, inputs, output, private_files, transfers

app = typer.Typer(help="Keep, find and share files.")

Item = Annotated[str, typer.Argument(metavar="FILE", help="A path in your files, or an id.")]
Folder = Annotated[str, typer.Argument(help="A path or an id. By default, your own files.")]
Version = Annotated[int | None, typer.Option(min=1, help="By default, the newest.")]
Workspace = Annotated[str, typer.Argument(help="The id of a chat's workspace.")]


def _table(files: list[JsonObject], empty: str) -> None:
    def row(file: JsonObject) -> tuple[object, ...]:
        name = file["name"] + ("/" if file["type"] == "folder" else "")
        return file["id"], name, file.get("size"), output.when(file["updated"])

    headers = ("id", "name", "bytes", "changed")
    output.table({"files": files}, headers, map(row, files), empty=empty)


@app.command("list")
def list_(folder: Folder = "", most: inputs.Most = 1000) -> None:
    """List a folder."""
    files = calls.listed("files.list", "files", most, folder=folder, limit=min(most, 1000))
    _table(files, "No files here. Add some with `vyre files put FILE`.")


@app.command()
def shared() -> None:
    """List what other people share with you."""
    _table(calls.call("files.shared")["files"], "Nothing is shared with you.")


@app.command()
def search(words: list[str], most: inputs.Most = 100) -> None:
    """Find files by name and text."""
    files = calls.listed("files.search", "files", most, query=" ".join(words))
    rows = [(file["id"], file["name"], file["excerpt"]) for file in files]
    output.table({"files": files}, ("id", "name", "text"), rows, empty="Nothing found.")


@app.command()
def show(file: Item) -> None:
    """Describe a file, with its versions and links."""
    found = calls.call("files.get", id=file) | calls.call("files.links", id=file)
    fields = {name: found.get(name) for name in ("name", "id", "size", "sha256", "sealed")}
    fields["resource"] = found["resource"]
    fields["versions"] = {
        one["version"]: f"{output.when(one['created'])} by {one['author']['name']}"
        for one in found["versions"]
    }
    fields["links"] = {one["id"]: one["url"] or one["expires"] for one in found["links"]}
    output.details(found, fields)


def _name(path: Path) -> str:
    return path.resolve().name if path.name in ("", "..") else path.name


def _files_of(path: Path, name: str) -> Iterator[tuple[Path, str]]:
    """Each file, with its name in Files. No link inside a folder is followed."""
    if path.is_file():
        yield path, name
        return
    if not path.is_dir():
        output.fail(f"{path} is not a plain file. Nothing was sent.")
    for inner in sorted(path.iterdir()):
        if inner.is_symlink():
            output.fail(f"{inner} is a link. Remove it, or put a copy there. Nothing was sent.")
        yield from _files_of(inner, f"{name}/{inner.name}")


def _send(path: Path, folder: str, name: str) -> JsonObject:
    with path.open("rb") as file:
        return transfers.upload(f"Sending {path}", "files.upload", file, folder=folder, name=name)


@app.command()
def put(
    paths: Annotated[list[Path], typer.Argument(exists=True, help="Files or folders.")],
    to: Annotated[str, typer.Option(help="The folder to put them in. It is made if need be.")] = "",
) -> None:
    """Upload files and folders. A name that exists gets a new version."""
    found = [file for path in paths for file in _files_of(path, _name(path))]
    kept = [_send(path, to, name) for path, name in found]
    _table(kept, "There are no files in it.")


@app.command()
def get(file: Item, path: inputs.OutputFile = None, version: Version = None) -> None:
    """Download a file, or with -o a whole folder."""
    found = calls.call("files.get", id=file)
    if found["type"] == "file":
        transfers.download("files.download", path, id=found["id"], version=version)
        return
    if path is None or path.exists():
        output.fail(f"{found['name']} is a folder. Name a new one for it with `-o FOLDER`.")
    written = list(_fetch(found["id"], path))
    output.answer({"files": written}, f"Wrote {len(written):,} files to {path}")


def _fetch(folder: str, into: Path) -> Iterator[str]:
    into.mkdir(parents=True)
    for item in list(calls.client().pages("files.list", "files", {"folder": folder})):
        target = into / Path(item["name"]).name
        if item["type"] == "folder":
            yield from _fetch(item["id"], target)
        else:
            chunks = calls.client().download("files.download", {"id": item["id"]})
            private_files.write(target, transfers.metered(f"Writing {target}", chunks))
            yield str(target)


@app.command()
def mkdir(path: str) -> None:
    """Make a folder, and those that lead to it."""
    calls.act("files.add_folder", f"Made {path}.", name=path)


@app.command()
def move(
    file: Item,
    to: Annotated[str | None, typer.Option(help="The folder to move it to.")] = None,
    name: Annotated[str | None, typer.Option(help="Its new name.")] = None,
) -> None:
    """Move or rename a file or folder."""
    if to is None and name is None:
        output.fail("Give a folder with `--to`, or a name with `--name`.")
    calls.act("files.move", "Moved.", id=file, folder=to, name=name)


@app.command()
def revert(file: Item, version: int) -> None:
    """Bring back an earlier version, as the newest."""
    calls.act("files.revert", f"Version {version} is back.", id=file, version=version)


@app.command()
def remove(file: Item) -> None:
    """Move a file or folder to the bin."""
    gone = calls.call("files.remove", id=file)
    output.answer(gone, f"It is in the bin. Undo this with `vyre files restore {gone['id']}`.")


@app.command("bin")
def bin_(most: inputs.Most = 1000) -> None:
    """List the bin."""
    _table(calls.listed("files.bin", "files", most), "The bin is empty.")


@app.command()
def restore(
    file: Item,
    name: Annotated[str | None, typer.Option(help="Another name, if its own is taken.")] = None,
) -> None:
    """Bring something back from the bin, by its id."""
    calls.act("files.restore", "Restored.", id=file, name=name)


@app.command()
def erase(file: Item) -> None:
    """Erase something in the bin for good, by its id."""
    calls.act("files.erase", "Erased.", id=file)


@app.command()
def link(
    file: Item,
    days: Annotated[int, typer.Option(help="How long the link works.")] = 7,
    version: Version = None,
    reason: Annotated[str, typer.Option(help="Why, for whoever approves it.")] = "",
) -> None:
    """Ask for a link by which anyone can download one version."""
    done = "The link is ready. `vyre files show` has its address."
    calls.act("files.link", done, id=file, days=days, version=version, reason=reason)


@app.command()
def unlink(link: Annotated[str, typer.Argument(help="Its id, from `vyre files show`.")]) -> None:
    """End a link."""
    calls.act("files.unlink", "The link has ended.", link=link)


@app.command()
def to_workspace(file: Item, workspace: Workspace, path: str) -> None:
    """Copy a file into a chat's workspace."""
    calls.act("files.to_workspace", "Copied.", id=file, workspace=workspace, path=path)


@app.command()
def from_workspace(
    workspace: Workspace,
    path: str,
    to: Annotated[str, typer.Option(help="The folder to put it in.")] = "",
) -> None:
    """Keep a file of a chat's workspace."""
    where = {"workspace": workspace, "path": path}
    calls.act("files.from_workspace", "Kept.", name=Path(path).name, folder=to, **where)
