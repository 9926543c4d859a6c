"""Recovery keys, and opening a backup file, which a program of the daemon's does."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from select import select
from tempfile import TemporaryFile
from typing import Annotated

import typer

from vyre.home import Home
from vyre.replies import JsonObject
from vyre.shell import daemon, inputs, output, private_files

BackupFile = Annotated[Path, typer.Argument(help="The backup.", show_default=False)]
KeyFile = Annotated[
    Path | None,
    typer.Option("--key-file", help="The file with the recovery key. Without it, you are asked."),
]

_PROGRESS_SECONDS = 0.2


def new_key(file: Path | None) -> tuple[str, str]:
    """A recovery key and its public half. The file is as `age-keygen` writes it."""
    from pyrage import x25519

    identity = x25519.Identity.generate()
    key, recipient = str(identity), str(identity.to_public())
    if file:
        if file.exists():
            output.fail(f"{file} exists, and older backups may need it. Name a new file.")
        text = f"# Opens Vyre's backups.\n# public key: {recipient}\n{key}\n"
        private_files.write(file, [text.encode()])
    return key, recipient


def open_backup(
    doing: str, backup: Path, key_file: Path | None, home: Home | None, *options: str
) -> JsonObject:
    """Restores it into `home`, or with none only reads it."""
    with backup.open("rb") as file, TemporaryFile() as complaints:
        key = inputs.read_text(key_file) if key_file else inputs.secret("Recovery key")
        command = [sys.executable, "-P", "-m", "vyre_door.restore", f"--file-fd={file.fileno()}"]
        process = subprocess.Popen(
            [*command, *([f"--home={home.path}"] if home else []), *options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=complaints,
            pass_fds=[file.fileno()],
            cwd="/",
            **(daemon.as_owner_of(home) if home else {}),
        )
        with process, output.progress(doing) as report:
            assert process.stdin and process.stdout
            with suppress(BrokenPipeError), process.stdin:
                process.stdin.write(key.encode(errors="replace"))
            size = os.fstat(file.fileno()).st_size
            while not select([process.stdout], [], [], _PROGRESS_SECONDS)[0]:
                if size:  # The program shares this file's position.
                    report(f"{os.lseek(file.fileno(), 0, os.SEEK_CUR) / size:.0%}")
            said = process.stdout.read()
        if not said:
            last = daemon.last_line(complaints)
            output.fail(f"That backup could not be read, and nothing was changed. {last}")
    outcome: JsonObject = json.loads(said)
    if "error" in outcome:
        output.fail(outcome["error"])
    return outcome


def described(found: JsonObject) -> str:
    made = output.when(found["made"])
    return f"Space {found['space']} as of {made}, with {found['events']:,} events in its log"
