"""What a daemon holds over time, and whether that grows."""

import time
from pathlib import Path
from statistics import median

from tests.trust.stalling import Stallers

# How far each may rise from the first third of a run to the last. Over twenty minutes of the
# load, 200 bytes lost by each call break the first, and one file in a thousand calls the second.
MAY_RISE = {"memory MB": 12, "open files": 20, "threads": 4, "WAL MB": 4}


def held_by(daemon):
    process = Path(f"/proc/{daemon.process.pid}")
    status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
    (wal,) = (daemon.home / "data").glob("*-wal")
    return {
        "memory MB": int(status["RssAnon"].split()[0]) / 1000,
        "open files": len(list((process / "fd").iterdir())),
        "threads": int(status["Threads"]),
        "WAL MB": wal.stat().st_size / 1e6,
    }


def trend(samples):
    """Of each figure, the median of each third of the samples."""
    third = len(samples) // 3
    parts = samples[:third], samples[third:-third], samples[-third:]
    return {name: [median(each[name] for each in part) for part in parts] for name in MAY_RISE}


def growing(thirds):
    return [name for name, (first, _, last) in thirds.items() if last - first > MAY_RISE[name]]


def endure(load, *, warm_up, seconds, pause, patience=None):
    """Runs the load among stalled clients, and gives the trend after the warm-up."""
    stallers, samples = Stallers(load, patience), []
    load.desks.append([stallers.stall])
    with load.running("endure", pause) as failed:
        steps = len(set().union(*load.desks))
        warm = time.monotonic() + warm_up
        while time.monotonic() < warm or len(load.counts) < steps:
            if failed.wait(0.1):
                break
        while len(samples) < 90 and not failed.wait(seconds / 90):
            samples.append(held_by(load.daemon))
    return trend(samples)
