import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated, Literal

import typer

from vyre.errors import Unavailable, VyreError
from vyre.replies import JsonObject
from vyre.shell import backups, calls, inputs, output, transfers

app = typer.Typer()

Every = Literal["hour", "day", "week", "never"]
Often = Annotated[Every | None, typer.Option(help="How often. At first, every day.")]
Hour = Annotated[int | None, typer.Option(help="At which hour, 0 to 23. At first 3.")]
Zone = Annotated[str | None, typer.Option(help="The hour's time zone. At first UTC.")]
Folder = Annotated[
    str | None, typer.Option(help='A folder on the server. "" is backups/ in the home.')
]
Keep = Annotated[int | None, typer.Option(help="How many stay in the folder. At first 7.")]

_KEEP_THE_KEY = (
    "Keep it away from the server and from agents, as in a password manager. With a backup it"
    " opens every secret. Without it, nobody can restore."
)


@app.callback(invoke_without_command=True)
def main(
    context: typer.Context,
    target: Annotated[
        Path, typer.Option("--output", "-o", help="A file or folder, or - for standard output.")
    ] = Path(),
) -> None:
    """Save an encrypted backup of the running Vyre on this machine, or schedule them."""
    if context.invoked_subcommand:
        return
    if not calls.call("backup.status")["configured"]:
        for hold in calls.call("gate.list", state=["held"])["holds"]:
            if hold["tool"] == "backup.configure":
                output.fail(f"The recovery key waits for your passkey at {hold['url']}")
        if not (output.at_terminal() and sys.stdin.isatty()):
            output.fail("Backups have no recovery key yet. Make one with `vyre backup setup`.")
        setup()
    if target == inputs.STDIN and sys.stdout.isatty():
        output.fail("A backup is not text. Pipe it on, or name a file with `-o FILE`.")
    with calls.client().open("backup.download") as response:
        if target != inputs.STDIN and target.is_dir():
            target /= Path(response.file_name).name
        try:
            transfers.save(response.chunks(), target)
        except Unavailable:
            last = next(iter(calls.call("backup.status")["backups"]), None)
            output.fail(f"The backup broke off. {(last and last['error']) or 'Try again.'}")
    _mention_skipped(calls.call("backup.status")["backups"][0])


@app.command()
def setup(
    key_file: Annotated[
        Path | None, typer.Option(help="Write the recovery key to this new file, and not show it.")
    ] = None,
    recipient: Annotated[
        str | None, typer.Option(help="Use the public half of a key from `age-keygen`.")
    ] = None,
    every: Often = None,
    hour: Hour = None,
    zone: Zone = None,
    folder: Folder = None,
    keep: Keep = None,
) -> None:
    """Make the recovery key that opens backups, or replace it. You sign for its public half."""
    if recipient and key_file:
        output.fail("Give `--key-file` for a new key, or `--recipient` for your own, not both.")
    key = None
    if recipient is None:
        key, recipient = backups.new_key(key_file)
    plan = {"every": every, "hour": hour, "zone": zone, "folder": folder, "keep": keep}
    try:
        reply = calls.ask("backup.configure", recipient=recipient, **plan)
    except VyreError:
        if key_file:
            key_file.unlink()
        raise
    if key_file:
        output.say(f"Your recovery key is in {key_file}.", _KEEP_THE_KEY)
    elif key:
        output.say("This is your recovery key. It is shown only once.", "", f"  {key}", "")
        output.say(_KEEP_THE_KEY)
        if output.at_terminal() and sys.stdin.isatty():
            input("Press Enter once you have saved it.")
    output.say(f"Its public half is {recipient}")
    done = "Backups are set up. See `vyre backup list`."
    calls.conclude(reply, done, recipient=recipient, key=None if key_file else key)


@app.command()
def schedule(
    every: Often = None,
    hour: Hour = None,
    zone: Zone = None,
    folder: Folder = None,
    keep: Keep = None,
) -> None:
    """Change when the server makes backups, where it puts them, and how many it keeps."""
    plan = {"every": every, "hour": hour, "zone": zone, "folder": folder, "keep": keep}
    calls.act("backup.configure", "Changed the schedule.", **plan)


@app.command()
def run() -> None:
    """Make a backup now, in the server's folder."""
    made = _await(calls.call("backup.run")["id"])
    if made["error"]:
        output.fail(f"The backup failed. {made['error']}")
    output.answer(made, f"Wrote {made['file']} on the server.")
    _mention_skipped(made)


def _await(backup: str) -> JsonObject:
    changes = calls.client().stream("backup.watch")
    with closing(changes), output.progress("Backing up") as report:
        for change in changes:
            if change["written"]:
                report(output.megabytes(change["written"]))
                continue
            listed: list[JsonObject] = calls.call("backup.status")["backups"]
            if made := next((one for one in listed if one["id"] == backup), None):
                return made
    raise VyreError("Vyre stopped. It makes the backup when it is back: see `vyre backup list`.")


def _mention_skipped(made: JsonObject) -> None:
    if made["skipped"]:
        output.note(f"Files that are not whole in it: {made['skipped']:,}.", *made["examples"])


@app.command("list")
def list_() -> None:
    """Show the schedule and the latest backups."""
    found = calls.call("backup.status")
    if plan := found["plan"]:
        coming = (
            f"The next is at {output.when(plan['next'])}" if plan["next"] else "None is planned"
        )
        output.say(f"{coming}. The newest {plan['keep']} stay in {plan['folder']}.")
    rows = [
        (
            output.when(one["made"]),
            one["how"],
            "failed" if one["error"] else output.megabytes(one["bytes"]),
            one["error"] or one["file"],
        )
        for one in found["backups"]
    ]
    output.table(found, ("made", "how", "size", "file"), rows, empty="Make one: `vyre backup`.")
    if found["trouble"]:
        output.note(found["trouble"])


@app.command()
def check(file: backups.BackupFile, key_file: backups.KeyFile = None) -> None:
    """Read a whole backup with its recovery key, and write nothing. It needs no daemon."""
    found = backups.open_backup("Checking", file, key_file, None)
    output.answer(found, f"It is whole: {backups.described(found)}.")
