import math
from base64 import b64encode
from pathlib import Path
from typing import Annotated, Literal, cast

import typer

from vyre.errors import TooLarge
from vyre.replies import UNDER_WAY, Hold, JsonObject, Reply
from vyre.shell import calls, inputs, naming, output, transfers

app = typer.Typer(help="Read and decide what waits for a person.")

_UNFINISHED = ["held", *UNDER_WAY, "unknown"]
_ATTACHMENT_BYTES = 18 << 20
_open_holds = calls.completer("gate.list", "holds", "id", state=_UNFINISHED)


def _titles() -> dict[str, str]:
    holds = naming.everything("gate.list", "holds", state=_UNFINISHED)
    return {hold["id"]: hold["content"]["title"] for hold in holds}


_find = naming.finder("open request", "vyre gate list", _titles)
_connections = calls.completer("connections.list", "connections", "name")
Id = Annotated[
    str, typer.Argument(help="Its title or id.", callback=_find, autocompletion=_open_holds)
]
AnyId = Annotated[
    str | None,
    typer.Argument(
        help="Its title or id, if several are open.", callback=_find, autocompletion=_open_holds
    ),
]
Addresses = Annotated[list[str] | None, typer.Option(help="An address. Repeat it for more.")]
Subject = Annotated[str | None, typer.Option(help="The subject.")]
Text = Annotated[str | None, typer.Option(help="The message.")]
TextFile = Annotated[
    Path | None, typer.Option(help="Read the message from this file; - for standard input.")
]
State = Literal[
    "open", "all", "held", "approved", "running", "done", "unknown", "rejected", "expired",
    "withdrawn",
]  # fmt: skip


@app.command("list")
def list_(
    state: Annotated[State, typer.Option("--state", "-s", help="Which to list.")] = "open",
    most: inputs.Most = 50,
) -> None:
    """List requests, newest first."""
    states = {"open": _UNFINISHED, "all": None}.get(state, [state])
    holds = calls.listed("gate.list", "holds", most + 1, state=states)
    rows = [
        (h["id"], h["state"], _asker(h), output.when(h["created"]), h["content"]["title"])
        for h in holds[:most]
    ]
    output.table(
        {"holds": holds[:most], "more": len(holds) > most},
        ("id", "state", "asked by", "when", "what"),
        rows,
        empty="Nothing here. `vyre gate list --state all` includes what is finished.",
    )
    if len(holds) > most and not output.mode.json:
        output.note("There are more. Raise `--limit` to see them.")


def _asker(hold: JsonObject | Hold) -> str:
    return " > ".join(link["name"] for link in hold["chain"] if link["kind"] != "device")


def _get(hold: str) -> Hold:
    return cast(Hold, calls.call("gate.get", id=hold))


@app.command()
def show(id: AnyId = None) -> None:
    """Show a request, and every field that an approval signs."""
    _show(_get(id or _the_only()))


def _the_only() -> str:
    found = list(_titles())
    if not found:
        output.fail("No request is open. `vyre gate list --state all` has those that are finished.")
    if len(found) > 1:
        output.fail(
            f"{len(found)} requests are open. Name one from `vyre gate list`, or `vyre open`."
        )
    return found[0]


def _show(hold: Hold) -> None:
    content = {name: value for name, value in hold["content"].items() if name != "salt"}
    output.details(
        hold,
        {
            "Request": hold["id"],
            "State": hold["state"],
            "Tool": hold["tool"],
            "Asked by": _asker(hold),
            "Asked": output.when(hold["created"]),
            "Expires": output.when(hold["expires"]) if hold["state"] == "held" else None,
            "Revised by": hold.get("revised_by"),
            "Page": hold["url"],
            "Note": hold.get("note"),
            "Error": hold["error"]["message"] if "error" in hold else None,
            **{f"  {name}": value for name, value in content.items()},
            "Result": hold.get("result"),
        },
    )


@app.command()
def request(
    to: Annotated[list[str], typer.Option(help="A recipient. Repeat it for more.")],
    via: Annotated[
        str,
        typer.Option(
            help="A mail connection, or mailbox for practice.", autocompletion=_connections
        ),
    ],
    subject: Subject = None,
    text: Text = None,
    text_file: TextFile = None,
    cc: Addresses = None,
    bcc: Addresses = None,
    attach: Annotated[
        list[Path] | None, typer.Option(help="A file to attach.", exists=True, dir_okay=False)
    ] = None,
    reason: Annotated[str, typer.Option(help="For the approver.")] = "Written at the terminal.",
) -> None:
    """Ask to send a mail."""
    if sum(file.stat().st_size for file in attach or ()) > _ATTACHMENT_BYTES:
        raise TooLarge(f"--attach: the files are over the limit of {_ATTACHMENT_BYTES >> 20} MiB.")
    if (words := _text(text, text_file)) is None:
        raise typer.BadParameter("give the message with --text or --text-file")
    files = [{"name": f.name, "content": b64encode(f.read_bytes()).decode()} for f in attach or ()]
    mail = {"to": to, "cc": cc, "bcc": bcc, "subject": subject, "text": words}
    calls.act("gate.request", "Sent.", via=via, reason=reason, attachments=files, **mail)


def _text(text: str | None, file: Path | None) -> str | None:
    if file and text is not None:
        raise typer.BadParameter("give --text or --text-file, not both")
    return inputs.read_text(file) if file else text


@app.command()
def approve(id: AnyId = None) -> None:
    """Open the page on which your passkey approves a request."""
    id = id or _the_only()
    hold = _get(id)
    if hold["state"] != "held":
        output.fail(f"The request is {hold['state']}, not held. See `vyre gate show {id}`.")
    calls.conclude(
        Reply({"held": {"id": id, "digest": hold["digest"], "url": hold["url"]}}), "Done."
    )


@app.command()
def revise(
    id: Id,
    to: Addresses = None,
    cc: Addresses = None,
    bcc: Addresses = None,
    subject: Subject = None,
    text: Text = None,
    text_file: TextFile = None,
    texts: Annotated[
        list[str] | None, typer.Option("--set", help="NAME=TEXT, for any other argument.")
    ] = None,
    others: Annotated[
        str, typer.Option("--args", help="Arguments that are not text, as JSON or @FILE.")
    ] = "{}",
) -> None:
    """Change a request before approving it, or bring one that is outdated up to date."""
    mail = {"to": to, "cc": cc, "bcc": bcc, "subject": subject, "text": _text(text, text_file)}
    changes = {**inputs.json_object(others), **inputs.pairs("--set", texts), **calls.given(mail)}
    hold = _get(id)
    if not changes and not calls.is_outdated(hold):
        raise typer.BadParameter("say what to change, as with --text")
    _show(cast(Hold, calls.call("gate.revise", id=id, digest=hold["digest"], args=changes)))


@app.command()
def reject(
    id: Id, note: Annotated[str | None, typer.Option(help="Why, for whoever asked.")] = None
) -> None:
    """Say no to a request."""
    calls.act("gate.reject", "Rejected.", id=id, note=note)


@app.command()
def withdraw(id: Id) -> None:
    """Take back a request of your own."""
    calls.act("gate.withdraw", "Withdrawn.", id=id)


@app.command()
def settle(
    id: Id,
    happened: Annotated[
        bool, typer.Option("--happened/--did-not-happen", help="What you found at the other end.")
    ],
) -> None:
    """Say what became of a request whose outcome is unknown."""
    again = f"It waits for approval again: `vyre gate approve {id}`."
    calls.act("gate.settle", "Marked as done." if happened else again, id=id, happened=happened)


@app.command()
def wait(
    id: Id,
    timeout: Annotated[float | None, typer.Option(min=0, help="Give up after seconds.")] = None,
) -> None:
    """Wait for a request's outcome. Exits 0 only if it is done."""
    with output.progress("Waiting for the outcome"):
        hold = calls.client().wait(id, math.inf if timeout is None else timeout)
    output.answer(hold)
    if hold["state"] in ("held", *UNDER_WAY) and "error" not in hold:
        output.fail(f"It is still {hold['state']}. Wait on with `vyre gate wait {id}`.")
    calls.require_done(hold)
    output.say("Done.")


@app.command()
def watch() -> None:
    """Print each change to a request as it happens."""
    for change in calls.client().stream("gate.watch"):
        if output.mode.json:
            output.print_json(change, one_line=True)
        elif "id" in change:
            output.say(f"{change['id']}  {change['state']}")
        else:
            output.note("Watching. Ctrl-C stops.")
    output.fail("Vyre ended the stream. See `vyre status`.")


@app.command()
def attachment(
    id: Id,
    index: Annotated[int, typer.Argument(min=0, help="As `vyre gate show` numbers it.")] = 0,
    file: inputs.OutputFile = None,
) -> None:
    """Download a file that a request would send."""
    transfers.download("gate.attachment", file, id=id, index=index)
