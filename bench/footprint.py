"""What Vyre costs while nothing happens, and how fast its CLI answers."""

import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.kit import Row, in_turns, memory, peers, seconds
from tests.harness.daemon import Daemon

IDLE_SECONDS = 5


def wake_ups(pid: int) -> int:
    statuses = (task.read_text() for task in Path(f"/proc/{pid}/task").glob("*/status"))
    lines = (line for status in statuses for line in status.splitlines())
    return sum(int(line.split()[1]) for line in lines if line.startswith("voluntary_ctxt"))


def rows(folder: Path) -> Iterator[Row]:
    with Daemon(folder / "home").start() as daemon:
        daemon.set_up()
        daemon.restart()
        typer = partial(subprocess.run, [sys.executable, "-c", "import typer"], check=True)
        for words in (["status"], ["call", "system.echo", '{"text": "hello"}']):
            command = partial(daemon.vyre, *words)
            ours, theirs = in_turns(partial(seconds, command), partial(seconds, typer), rounds=15)
            yield Row(f"vyre {words[0]}", ours * 1e3, "ms", "import typer", theirs * 1e3, at_most=2)

        with peers.serving("bench.kit.peers:bare_mcp") as sdk:
            time.sleep(IDLE_SECONDS)
            ours, theirs = memory(daemon.process.pid), memory(sdk.pid)
            yield Row("Idle memory, all modules", ours, "MB", "bare MCP SDK", theirs, at_most=1.2)
        before = wake_ups(daemon.process.pid)
        time.sleep(IDLE_SECONDS)
        yield Row("Idle wake-ups", (wake_ups(daemon.process.pid) - before) / IDLE_SECONDS, "/s")
