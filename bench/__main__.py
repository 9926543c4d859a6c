"""Runs the benchmarks, prints a table, and writes the same figures as JSON."""

import argparse
import importlib
import json
import os
import pkgutil
import platform
import sys
import tempfile
import time
from pathlib import Path

from rich.console import Console
from rich.table import Table

import bench


def main() -> None:
    known = [m.name for m in pkgutil.iter_modules(bench.__path__) if not m.ispkg]
    known.remove("__main__")
    parser = argparse.ArgumentParser("make bench ARGS=", description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"any of: {', '.join(known)}")
    parser.add_argument("--json", type=Path, default=Path("build/bench.json"))
    options = parser.parse_args()
    if unknown := set(options.topics) - set(known):
        parser.error(f"no topic {min(unknown)}; choose among {', '.join(known)}")

    rows, machine = [], describe_machine()
    for topic in options.topics or known:
        with tempfile.TemporaryDirectory(prefix="vyre-bench-") as folder:
            for row in importlib.import_module(f"bench.{topic}").rows(Path(folder)):
                print(*row.cells(), sep=" | ", file=sys.stderr, flush=True)
                rows.append(row)

    caption = ", ".join(f"{name}: {value}" for name, value in machine.items())
    table = Table("Work", "Vyre", "Beside", "Peer", "Ratio", "Target", "Met", caption=caption)
    for row in rows:
        table.add_row(*row.cells())
    Console(markup=False, width=None if sys.stdout.isatty() else 170).print(table)
    options.json.parent.mkdir(parents=True, exist_ok=True)
    figures = {"machine": machine, "rows": [row.as_json() for row in rows]}
    options.json.write_text(json.dumps(figures, indent=2) + "\n")
    print(f"Written to {options.json}")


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
