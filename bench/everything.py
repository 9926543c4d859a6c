"""Every feature through every interface, in a usual Space and in one of ten times the size.

The whole table goes to build/everything.csv.
"""

import csv
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from bench.kit import Row, changes, growth, processor_seconds, seconds, uses
from tests.harness.daemon import Daemon
from tests.harness.furnished import furnished

TABLE = Path("build/everything.csv")
WORST = 3
TRIES = {"Page": 2, "CLI": 1}  # Commands come last, so the daemon has loaded what they need.


class Figure(NamedTuple):
    ms: float
    daemon_ms: float  # Of processor time.
    size: int


Figures = dict[tuple[str, str, str], Figure]  # By interface, use and role.


def measure(use: uses.Use, pid: int) -> Figure | None:
    """The best of a few tries, as the first may load what it needs."""
    spans = []
    for _ in range(TRIES.get(use.interface, 3)):
        used, start = processor_seconds(pid), time.perf_counter()
        if (size := use.do()) is None:
            return None
        took = time.perf_counter() - start
        spans.append((1000 * took, 1000 * (processor_seconds(pid) - used)))
    return Figure(*map(min, zip(*spans, strict=True)), size)


def measure_changes(space: Daemon, size: str) -> Figures:
    """Over HTTP, from asking to the end of the approved act. The better of two lives."""
    figures: Figures = {}

    def do(tool: str, /, **arguments: object) -> dict[str, Any]:
        used, start = processor_seconds(space.process.pid), time.perf_counter()
        reply = space.owner.post(tool, arguments)
        assert reply.is_success, (tool, reply.text)
        answer = reply.json()
        if "held" in answer:
            answer = space.owner.approve(answer["held"])
            assert answer["state"] == "done", (tool, answer)
        took, used = time.perf_counter() - start, processor_seconds(space.process.pid) - used
        key = ("Change", tool.replace(name, "CONNECTION"), "owner")
        figure = Figure(1000 * took, 1000 * used, len(reply.content))
        figures[key] = min(figure, figures.get(key, figure))
        return answer["result"]

    for name in (f"first{size}", f"second{size}"):
        for life in changes.LIVES:
            life(space, do, name)
    return figures


def measure_all(space: Daemon, size: str) -> tuple[Figures, int]:
    """Also counts the uses that were refused, as many are to a member."""
    tried = {
        (use.interface, use.name, role): measure(use, space.process.pid)
        for role in ("owner", "member")
        for use in uses.of(space, getattr(space, role))
    }
    figures = {key: figure for key, figure in tried.items() if figure}
    return figures | measure_changes(space, size), len(tried) - len(figures)


def write_table(usual: Figures, tenfold: Figures) -> None:
    TABLE.parent.mkdir(exist_ok=True)
    with TABLE.open("w", newline="") as file:
        table = csv.writer(file)
        columns = (f"{size} {name}" for size in ("usual", "tenfold") for name in Figure._fields)
        table.writerow(["interface", "use", "role", *columns])
        for key in sorted(usual.keys() & tenfold.keys()):
            table.writerow([*key, *(round(value, 1) for value in usual[key] + tenfold[key])])


def summary(interface: str, usual: Figures, tenfold: Figures) -> Iterator[Row]:
    keys = [key for key in usual.keys() & tenfold.keys() if key[0] == interface]

    def row(what: str, key: tuple[str, str, str]) -> Row:
        work = f"{interface}, tenfold, {what}: {key[1]}, as {key[2]}"
        return Row(work, tenfold[key].ms, "ms", "usual", usual[key].ms)

    middle, usually = (median(figures[key].ms for key in keys) for figures in (tenfold, usual))
    yield Row(f"{interface}, tenfold, median of {len(keys)}", middle, "ms", "usual", usually)
    slowest = {key[1]: key for key in sorted(keys, key=lambda key: tenfold[key].ms)}
    for key in sorted(slowest.values(), key=lambda key: -tenfold[key].ms)[:WORST]:
        yield row("slow", key)
    yield row("grew most", max(keys, key=lambda key: tenfold[key].ms / usual[key].ms))


def rows(folder: Path) -> Iterator[Row]:
    with furnished(folder) as space:
        growth.grow(space, range(1))
        usual, _ = measure_all(space, "usual")
        growth.grow(space, range(1, 10))
        tenfold, refused = measure_all(space, "tenfold")
    write_table(usual, tenfold)
    yield Row(f"Refused, and so not timed, with the seed {growth.SEED}", refused, "uses")
    for interface in dict.fromkeys(key[0] for key in usual):
        yield from summary(interface, usual, tenfold)
    importing = partial(subprocess.run, [sys.executable, "-c", "import typer"], check=True)
    floor = 1000 * min(seconds(importing) for _ in range(5))
    command = median(figure.ms for key, figure in tenfold.items() if key[0] == "CLI")
    yield Row("CLI, tenfold, the median command", command, "ms", "import typer", floor)
