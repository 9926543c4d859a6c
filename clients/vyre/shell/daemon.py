"""Starting `vyred`, and telling a person how to reach it."""

import getpass
import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from tempfile import TemporaryFile
from typing import IO, Any
from urllib.parse import urlsplit

from vyre.endpoints import is_loopback
from vyre.errors import VyreError
from vyre.home import Home, Running
from vyre.shell import output


def as_owner_of(home: Home) -> dict[str, Any]:
    """Options for `Popen`. Root's files in another user's home would lock that user out."""
    if os.geteuid() != 0 or not home.path.exists() or (owner := home.path.stat()).st_uid == 0:
        return {}
    return {"user": owner.st_uid, "group": owner.st_gid, "extra_groups": []}


def launch(
    home: Home, *options: str, foreground: bool = False, told: str = ""
) -> subprocess.Popen[bytes]:
    """Returns once the daemon answers or has done its job. Fails with its words otherwise.

    `told` is its standard input, for what must not stay on its command line.
    """
    reading, writing = os.pipe()
    command = [sys.executable, "-P", "-m", "vyre_door.daemon", f"--home={home.path}", *options]
    with TemporaryFile() as complaints, TemporaryFile() as words, os.fdopen(reading) as pipe:
        words.write(told.encode(errors="replace"))
        words.seek(0)
        process = subprocess.Popen(
            [*command, f"--report-fd={writing}", *([] if foreground else ["--log-to-file"])],
            stdin=words,
            stdout=sys.stderr if foreground else subprocess.DEVNULL,
            stderr=None if foreground else complaints,
            pass_fds=[writing],
            cwd="/",
            start_new_session=not foreground,
            **as_owner_of(home),
        )
        os.close(writing)
        report = pipe.readline()
        if report and "error" not in json.loads(report):
            return process
        process.wait()
        if report:
            output.fail(json.loads(report)["error"])
        last = last_line(complaints)
    raise VyreError(f"Vyre crashed as it started. {last} See why with `vyre up --foreground`.")


def last_line(complaints: IO[bytes]) -> str:
    """Of the file that a program had as its standard error."""
    complaints.seek(0)
    return complaints.read().decode(errors="replace").strip().rpartition("\n")[2]


def stop(home: Home, running: Running) -> None:
    """Returns once it has stopped."""
    with suppress(ProcessLookupError):
        os.kill(running.pid, signal.SIGTERM)
    home.locked(wait=True)


def directions(home: Home, daemon: Running) -> list[str]:
    """What a person does next to get to the app."""
    if home.is_device:
        return [f"It passes every call to {home.membership().url}, where the app is."]
    lines, url = [], urlsplit(daemon.url)
    if not is_loopback(url.hostname or ""):
        lines.append(f"Your reverse proxy passes {daemon.url} to http://127.0.0.1:{daemon.port}")
    elif url.scheme == "http" and len(ssh := os.environ.get("SSH_CONNECTION", "").split()) == 4:
        port = "" if ssh[3] == "22" else f" -p {ssh[3]}"
        tunnel = f"{url.port or 80}:localhost:{daemon.port}"
        lines.append("To reach it from your own computer, run there:")
        lines.append(f"  ssh -L {tunnel}{port} {getpass.getuser()}@{ssh[2]}")
    if setup := home.setup_url(daemon):
        lines += ["Become its owner by making a passkey at:", f"  {setup}"]
    return lines
