"""The shell and the search, each a process group that ends with its time or with the turn."""

import asyncio
import os
import signal
from asyncio.subprocess import DEVNULL, STDOUT
from contextlib import suppress

from pydantic import Field

from vyre_engine import limits
from vyre_engine.tools import Arguments, Failed, Output, tool

_PIPE_BYTES = 1 << 20  # The most that a pipe holds.


async def execute(*argv: str, seconds: float = limits.COMMAND_SECONDS) -> tuple[int, str]:
    """Waits for the program itself, and not for what it leaves running in the background."""
    loop, output = asyncio.get_running_loop(), Output()
    reading, writing = os.pipe()
    os.set_blocking(reading, False)
    is_open = True

    def collect() -> None:
        nonlocal is_open
        with suppress(BlockingIOError):
            if data := os.read(reading, _PIPE_BYTES):
                output.add(data)
            else:
                is_open = False
                loop.remove_reader(reading)
                os.close(reading)

    loop.add_reader(reading, collect)
    try:
        process = await asyncio.create_subprocess_exec(
            *argv, stdin=DEVNULL, stdout=writing, stderr=STDOUT, start_new_session=True
        )
    finally:
        os.close(writing)
    try:
        code = await asyncio.wait_for(process.wait(), seconds)
    except TimeoutError:
        raise Failed(f"{output}\n[Ended after {seconds:g} seconds.]".lstrip()) from None
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    if is_open:
        collect()
    return code, str(output)


class Shell(Arguments):
    """Run a command with bash, in the workspace. Each call is a new shell with no input.
    What you start with & goes on running. Long output loses its middle."""

    command: str
    seconds: float = Field(limits.COMMAND_SECONDS, gt=0, le=limits.LONGEST_COMMAND_SECONDS)


async def _shell(args: Shell) -> str:
    code, output = await execute("bash", "-c", args.command, seconds=args.seconds)
    if code:
        raise Failed(f"{output}\n[Exit code {code}.]".lstrip())
    return output or "[No output.]"


class Search(Arguments):
    """Find the lines that match a Perl-style regular expression, in a file or under a folder.
    To list files by name, give an empty pattern, a glob, and names_only."""

    pattern: str
    path: str = "."
    glob: str = Field("*", description="Only files with such a name, as in *.py")
    ignore_case: bool = False
    names_only: bool = False


async def _search(args: Search) -> str:
    options = ["-rnHIP", f"--include={args.glob}"]
    options += [f"--exclude-dir={name}" for name in (".git", ".venv", "node_modules")]
    if args.ignore_case:
        options.append("--ignore-case")
    if args.names_only:
        options.append("--files-with-matches")
    code, output = await execute("grep", *options, "-e", args.pattern, "--", args.path)
    if code not in (0, 1):
        raise Failed(output)
    return output or "[Nothing matches.]"


TOOLS = [tool("shell", "execute", Shell, _shell), tool("search", "search", Search, _search)]
