"""Runs the benchmarks, prints a table, and writes the same figures as JSON."""

import argparse
import importlib
import json
import logging
import os
import pkgutil
import platform
import sys
import tempfile
import time
import traceback
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from rich.console import Console
from rich.table import Table

import bench
from bench.kit import Row


@dataclass
class Topic:
    name: str
    rows: list[Row] = field(default_factory=list)
    seconds: float = 0
    failure: str | None = None

    def run(self) -> None:
        """A failure loses neither the rows before it nor the other topics."""
        start = time.perf_counter()
        try:
            with tempfile.TemporaryDirectory(prefix="vyre-bench-") as folder:
                for row in importlib.import_module(f"bench.{self.name}").rows(Path(folder)):
                    print(*row.cells(), sep=" | ", file=sys.stderr, flush=True)
                    self.rows.append(row)
        except (Exception, pytest.skip.Exception, pytest.fail.Exception) as error:
            traceback.print_exc()
            self.failure = repr(error)
        self.seconds = time.perf_counter() - start
        print(self.heading, end="\n\n", file=sys.stderr, flush=True)

    @property
    def heading(self) -> str:
        return f"Topic {self.name}: {self.seconds:.0f} s{', FAILED' if self.failure else ''}"


def main() -> None:
    known = [m.name for m in pkgutil.iter_modules(bench.__path__) if not m.ispkg]
    known.remove("__main__")
    parser = argparse.ArgumentParser("make bench ARGS=", description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"any of: {', '.join(known)}")
    parser.add_argument("--json", type=Path, default=Path("build/bench.json"))
    options = parser.parse_args()
    if unknown := set(options.topics) - set(known):
        parser.error(f"no topic {min(unknown)}; choose among {', '.join(known)}")

    logging.getLogger("mail.log").setLevel(logging.ERROR)  # aiosmtpd warns at each login.
    machine, topics = describe_machine(), [Topic(name) for name in options.topics or known]
    options.json.parent.mkdir(parents=True, exist_ok=True)
    for topic in topics:
        topic.run()
        options.json.write_text(json.dumps(as_json(machine, topics), indent=2) + "\n")

    caption = ", ".join(f"{name}: {value}" for name, value in machine.items())
    table = Table("Work", "Vyre", "Beside", "Peer", "Ratio", "Target", "Met", caption=caption)
    for topic in topics:
        table.add_row(topic.heading, style="bold")
        for row in topic.rows:
            table.add_row(*row.cells())
        table.add_section()
    Console(markup=False, width=None if sys.stdout.isatty() else 170).print(table)
    print(f"Written to {options.json}, after {sum(topic.seconds for topic in topics):.0f} s.")
    if failed := [topic.name for topic in topics if topic.failure]:
        sys.exit(f"These topics failed: {', '.join(failed)}.")


def as_json(machine: dict[str, object], topics: list[Topic]) -> dict[str, object]:
    return {
        "machine": machine,
        "topics": {t.name: {"seconds": round(t.seconds), "failure": t.failure} for t in topics},
        "rows": [{"topic": t.name, **row.as_json()} for t in topics for row in t.rows],
    }


def describe_machine() -> dict[str, object]:
    with tempfile.TemporaryFile(buffering=0) as file:
        start = time.perf_counter()
        for _ in range(200):
            os.pwrite(file.fileno(), os.urandom(4096), 0)
            os.fsync(file.fileno())
        sync = (time.perf_counter() - start) / 200
    return {
        "cores": os.cpu_count(),
        "machine": platform.machine(),
        "python": platform.python_version(),
        "sync_ms": round(sync * 1000, 2),
    }


main()
