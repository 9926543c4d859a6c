"""What Vyre costs while nothing happens."""

import time
from collections.abc import Iterator
from pathlib import Path

from bench.kit import Row, memory, peers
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
        with peers.serving("bench.kit.peers:bare_mcp") as sdk:
            time.sleep(IDLE_SECONDS)
            ours, theirs = memory(daemon.process.pid), memory(sdk.pid)
            yield Row("Idle memory, all modules", ours, "MB", "bare MCP SDK", theirs, at_most=1.2)
        before = wake_ups(daemon.process.pid)
        time.sleep(IDLE_SECONDS)
        yield Row("Idle wake-ups", (wake_ups(daemon.process.pid) - before) / IDLE_SECONDS, "/s")
