from operator import itemgetter
from pathlib import Path
from typing import Annotated

import typer

from vyre.errors import NotFound
from vyre.shell import calls, chat_names, inputs, output

app = typer.Typer(help="Turn a folder or Markdown into a site.")

Site = Annotated[
    str, typer.Argument(autocompletion=calls.completer("publish.list", "sites", "name"))
]
Snapshot = Annotated[str | None, typer.Argument(help="From `vyre publish show`.")]
Reason = Annotated[str, typer.Option(help="For the approver.")]


@app.command("list")
def list_() -> None:
    """List sites."""
    found = calls.call("publish.list")
    rows = [(site["name"], bool(site["live"]), site["address"]) for site in found["sites"]]
    empty = "No sites yet. Start one with `vyre publish draft NAME --folder FOLDER`."
    output.table(found, ("name", "live", "address"), rows, empty=empty)


@app.command()
def show(site: Site) -> None:
    """List a site's snapshots."""
    found = calls.call("publish.get", site=site)
    rows = [
        (
            one["snapshot"],
            one["snapshot"] == found["live"],
            output.when(one["created"]),
            one["files"],
        )
        for one in found["snapshots"]
    ]
    output.table(found, ("snapshot", "live", "taken", "files"), rows, empty="No snapshots.")


@app.command()
def draft(
    site: Site,
    folder: Annotated[str | None, typer.Option(help="A folder in `vyre files list`.")] = None,
    chat: Annotated[
        str | None,
        typer.Option(help="A chat's title or id, for its files.", callback=chat_names.find),
    ] = None,
    path: Annotated[str, typer.Option(help="The folder among that chat's files.")] = ".",
    markdown: Annotated[Path | None, typer.Option(help="A Markdown file on this machine.")] = None,
) -> None:
    """Take a snapshot, with a private preview."""
    if [folder, chat, markdown].count(None) != 2:
        output.fail("Give one of `--folder`, `--chat` and `--markdown`.")
    workspace = chat and calls.call("threads.get", id=chat)["workspace"]
    source = {"folder": folder, "workspace": workspace, "path": workspace and path}
    text = inputs.read_if_given(markdown)
    try:
        with output.progress("Taking a snapshot"):
            made = calls.call("publish.draft", site=site, markdown=text, **source)
    except NotFound:
        if folder and Path(folder).is_dir():
            output.fail(f"Upload the folder first, with `vyre files put {folder}`.")
        raise
    output.answer(
        made,
        *(f"Left out {name}" for name in made["left_out"]),
        f"Preview it at {made['preview']}",
        f"Then run `vyre publish go-live {site}`.",
    )


@app.command()
def go_live(site: Site, snapshot: Snapshot = None, reason: Reason = "") -> None:
    """Ask to put a snapshot live: by default, the newest."""
    found = calls.call("publish.get", site=site)
    snapshot = snapshot or max(found["snapshots"], key=itemgetter("created"))["snapshot"]
    done = f"It is live at {found['address']}"
    calls.act("publish.go_live", done, site=site, snapshot=snapshot, reason=reason)


@app.command()
def roll_back(site: Site, snapshot: Snapshot = None, reason: Reason = "") -> None:
    """Ask to put an earlier snapshot back: by default, the one that was live last."""
    calls.act("publish.roll_back", "Rolled back.", site=site, snapshot=snapshot, reason=reason)


@app.command()
def retire(site: Site, reason: Reason = "") -> None:
    """Ask to take a site down."""
    calls.act("publish.retire", "It is down.", site=site, reason=reason)


@app.command()
def erase(site: Site) -> None:
    """Erase a site that is not live, with its snapshots."""
    calls.act("publish.erase", "Erased.", site=site)


@app.command()
def domain(name: Annotated[str, typer.Argument(help="A domain, or `default`.")]) -> None:
    """Choose the domain that sites are served under."""
    calls.act("publish.set_domain", "Saved.", domain=None if name == "default" else name)
