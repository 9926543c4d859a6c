"""Starts programs in the sandbox. There is no way to start one outside it."""

import asyncio
import os
import shutil
import sys
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from vyre_adapters import children
from vyre_adapters.children import Child
from vyre_adapters.sandbox.layout import Sandbox
from vyre_kernel.contract import Invalid, Unavailable

_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_working: set[str] = set()


@dataclass(frozen=True)
class Finished:
    code: int
    stdout: bytes
    stderr: bytes
    timed_out: bool = False
    truncated: bool = False  # It was stopped for writing more than the limit.


async def check(vyre_home: Path) -> str:
    """Finds a bubblewrap that works here, or raises `Unavailable` with what to do."""
    if sys.platform != "linux":
        raise Unavailable("The sandbox needs Linux. Run Vyre on a Linux server or in a Linux VM.")
    bwrap = shutil.which("bwrap")
    if bwrap is None:
        raise Unavailable("The sandbox needs bubblewrap. Install it: sudo apt install bubblewrap")
    if bwrap not in _working:
        with _invocation(bwrap, Sandbox(vyre_home=vyre_home), ["true"]) as (command, options):
            trial = await children.start(
                command, (DEVNULL, DEVNULL, PIPE), pass_fds=[options], env={}
            )
        _, complaint = await trial.communicate()
        if trial.returncode:
            raise Unavailable(_advice(complaint.decode(errors="replace").strip()))
        _working.add(bwrap)
    return bwrap


def _advice(complaint: str) -> str:
    if "Unknown option" in complaint:
        remedy = "Install bubblewrap 0.7 or later."
    elif "choom" in complaint or "prlimit" in complaint:
        remedy = "Install util-linux 2.33 or later."
    elif _APPARMOR.exists() and _APPARMOR.read_text().strip() == "1":
        remedy = "AppArmor restricts user namespaces. Add the profile in docs/sandbox.md."
    else:
        remedy = "Allow unprivileged user namespaces, as docs/sandbox.md describes."
    return f"The sandbox cannot start ({complaint}). {remedy}"


@contextmanager
def _invocation(bwrap: str, box: Sandbox, argv: Sequence[str]) -> Iterator[tuple[list[str], int]]:
    """The options travel in a memory file, since any user can read a command line."""
    options = box.options()
    if any("\0" in word for word in (*options, *argv)):
        raise Invalid("A command, a path or an environment variable contains a NUL character.")
    with os.fdopen(os.memfd_create("options"), "w+b") as file:
        file.writelines(os.fsencode(option) + b"\0" for option in options)
        file.seek(0)
        yield [bwrap, "--args", str(file.fileno()), "--", *box.command(argv)], file.fileno()


async def start(
    box: Sandbox,
    argv: Sequence[str],
    streams: tuple[int, int, int],
    *,
    through: Sequence[str] = (),
    pass_fds: Sequence[int] = (),
) -> Child:
    """Starts bubblewrap with no controlling terminal, `through` a program of ours if given."""
    bwrap = await check(box.vyre_home)
    with _invocation(bwrap, box, argv) as (command, options):
        return await children.start(
            [*through, *command], streams, pass_fds=[options, *pass_fds], env={}, cwd="/"
        )


async def spawn(box: Sandbox, argv: Sequence[str], *, stderr: int = PIPE) -> Child:
    """A long-lived program with pipes. Its whole tree dies with its `end`, or with the daemon."""
    return await start(box, argv, (PIPE, PIPE, stderr))


async def run(
    box: Sandbox,
    argv: Sequence[str],
    *,
    stdin: bytes = b"",
    seconds: float = 60,
    output_bytes: int = 1 << 20,
) -> Finished:
    """Runs one command to its end, or to the limit on its time or on either of its outputs."""
    process = await spawn(box, argv)
    assert process.stdout and process.stderr
    stdout, stderr, timed_out = bytearray(), bytearray(), False

    async def collect(stream: asyncio.StreamReader, into: bytearray) -> None:
        while len(into) <= output_bytes and (data := await stream.read(1 << 16)):
            into += data
        if len(into) > output_bytes:
            process.kill()

    try:
        process.feed(stdin)
        async with asyncio.timeout(seconds):
            await asyncio.gather(collect(process.stdout, stdout), collect(process.stderr, stderr))
            if max(len(stdout), len(stderr)) <= output_bytes:
                await process.wait()
    except TimeoutError:
        timed_out = True
    finally:
        code = await process.end()
    truncated = max(len(stdout), len(stderr)) > output_bytes
    kept = bytes(stdout[:output_bytes]), bytes(stderr[:output_bytes])
    return Finished(code, *kept, timed_out, truncated)
