"""What a person's slowest request takes while one agent floods the daemon."""

from collections.abc import Iterator
from pathlib import Path

from bench.kit import Row
from tests.harness.daemon import Daemon
from tests.trust.noise import CONNECTIONS, Office


def rows(folder: Path) -> Iterator[Row]:
    with Daemon(folder / "home").start() as daemon:
        office = Office(daemon.set_up())
        quiet = office.wait(None, rounds=15).seconds * 1000
        for flood, connections in CONNECTIONS.items():
            waited = office.wait(flood, rounds=15).seconds * 1000
            work = f"A person, beside an agent's {flood} on {connections} connections"
            yield Row(work, waited, "ms", "no agent", quiet)
