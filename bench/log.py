"""A log of a million events: verifying it, and starting on it."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from hashlib import sha256
from pathlib import Path

from bench.kit import Row, history, in_turns, seconds
from tests.harness.daemon import BIN, Daemon
from vyre_kernel.chain import Chain
from vyre_kernel.values import new_id

EVENTS = 1_000_000
# A child's peak starts at its parent's, so a small parent stands in between.
PEAK_OF = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"""


def read_parse_and_hash(export: Path) -> None:
    with export.open("rb") as lines:
        for line in lines:
            json.loads(line)
            sha256(line).digest()


def run(daemon: Daemon, *words: object, into: Path = Path(os.devnull)) -> float:
    """Runs the CLI, and gives its peak memory in MB."""
    command = [sys.executable, "-S", "-c", PEAK_OF, BIN / "vyre", *words]
    with into.open("wb") as out:
        done = subprocess.run(command, env=daemon.environment, stdout=out, stderr=subprocess.PIPE)
    assert done.returncode == 0, done.stderr
    return int(done.stderr.split()[-1]) / 1000


def start_up(daemon: Daemon) -> float:
    taken = seconds(daemon.start)
    daemon.stop()
    return taken * 1000


def rows(folder: Path) -> Iterator[Row]:
    export, short = folder / "long.jsonl", folder / "short.jsonl"
    with Daemon(folder / "long") as long, Daemon(folder / "empty") as empty:
        for daemon in (long, empty):
            person = daemon.start().set_up().id
            run(daemon, "log", "export", into=short)
            daemon.stop()
        history.grow(long.home, EVENTS, [Chain((person, new_id("agent:")))])
        ours, theirs = in_turns(partial(start_up, long), partial(start_up, empty), rounds=5)
        yield Row("Start-up, 1M events", ours, "ms", "an empty home", theirs, at_most=1.2)

        long.start()
        taken = seconds(partial(run, long, "log", "export", into=export))
        yield Row("vyre log export, 1M events", EVENTS / taken, "events/s")
        live = EVENTS / seconds(partial(run, long, "log", "verify"))
        long.stop()

        peaks = []
        ours = EVENTS / seconds(lambda: peaks.append(run(long, "log", "verify", export)))
        theirs = EVENTS / seconds(partial(read_parse_and_hash, export))
        loop = "read, parse, hash"
        yield Row("vyre log verify FILE, 1M events", ours, "events/s", loop, theirs, at_least=0.33)
        yield Row("vyre log verify, live", live, "events/s", loop, theirs, at_least=0.33)
        small = run(empty, "log", "verify", short)
        yield Row("Memory to verify 1M events", peaks[0], "MB", "ten events", small, at_most=1.2)
