from typing import Annotated

import typer

from vyre.endpoints import Local
from vyre.home import Home
from vyre.shell import backups, output
from vyre.shell.witness import Witness


def main(
    file: backups.BackupFile,
    key_file: backups.KeyFile = None,
    rescue: Annotated[
        str | None,
        typer.Option(metavar="OWNER", help="Also make a code that gives this owner a new passkey."),
    ] = None,
    lock_out: Annotated[
        list[str] | None,
        typer.Option(metavar="OWNER", help="Take away this owner's passkeys and recovery code."),
    ] = None,
) -> None:
    """Bring a backup up in an empty home. It starts a new epoch, as `vyre recover` does."""
    home = Home.find()
    options = [] if rescue is None else [f"--rescue={rescue}"]
    options += [f"--lock-out={owner}" for owner in lock_out or ()]
    found = backups.open_backup("Restoring", file, key_file, home, *options)
    Witness(Local(home)).forget()
    hosts = ", ".join(found["passkey_hosts"]) or "the host name that they were made at"
    way_in = "your recovery code"
    if found["rescue_code"]:
        way_in = f"this code, within a day: {found['rescue_code']}"
    output.answer(
        {"home": str(home.path), **found},
        f"Restored {backups.described(found)}, into {home.path}.",
        "Whatever happened after that is lost, so this is a new epoch.",
        f"For now only owners can sign in: {', '.join(found['owners'])}. If one of them, or a"
        " passkey of theirs, was removed since, restore again with --lock-out NAME.",
        "Next:",
        f"  1. Stop the old server, and run `{home.start_command}`. Its address was {found['url']}",
        f"  2. Sign in. Passkeys work only at {hosts}. To make a new one, open /recover with"
        f" {way_in}",
        "  3. Remove again any key, passkey, person or site that you have removed since.",
        "  4. Settle the requests that may have been sent: `vyre gate list --state unknown`.",
        "  5. Computers join again: `vyre leave` there, and a new code from `vyre devices add`.",
        "  6. For chats, run `vyre providers install NAME`. Then let everybody in: `vyre resume`.",
    )
