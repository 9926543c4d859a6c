"""Backing up and restoring a large home, and what a backup does to calls and to memory."""

import os
import statistics
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from bench.kit import Row, memory, seconds
from tests.harness.daemon import Daemon
from tests.harness.files import put
from tests.trust.backups import set_up_backups

MEGABYTES, SMALL_FILES = 512, 10_000


def rows(folder: Path) -> Iterator[Row]:
    file = folder / "backup.age"
    with Daemon(folder / "home").start() as daemon:
        owner, pid = daemon.set_up(), daemon.process.pid
        key, back_up = set_up_backups(owner), partial(daemon.vyre, "backup", "-o", file)
        yield Row("`vyre backup` of a new home", seconds(back_up) * 1e3, "ms")

        put(owner, "large", iter([os.urandom(1 << 20)] * MEGABYTES))
        for number in range(SMALL_FILES):
            source = daemon.home / f"data/workspaces/w_1/work/{number % 100}/{number}.py"
            source.parent.mkdir(parents=True, exist_ok=True)
            source.write_text(f"print({number})\n" * 100)
        call = partial(seconds, partial(owner.call, "system.echo", text="hello"))
        idle, busy, before = [call() for _ in range(300)], [], memory(pid, "VmHWM")
        with ThreadPoolExecutor(1) as thread:
            backing_up = thread.submit(seconds, back_up)
            while not backing_up.done():
                busy.append(call())
        work = f"{MEGABYTES} MB and {SMALL_FILES:,} small files"
        yield Row(f"Back up {work}, under calls", backing_up.result(), "s")
        during, usual = (statistics.median(times) * 1e3 for times in (busy, idle))
        yield Row("A call meanwhile, median", during, "ms", "with no backup", usual)
        yield Row("The slowest call meanwhile", max(busy) * 1e3, "ms")
        yield Row("The daemon's peak memory", memory(pid, "VmHWM"), "MB", "before", before)

    there = Daemon(folder / "there")
    for name, words in (("Check", ("backup", "check")), ("Restore", ("restore",))):
        yield Row(f"{name} it", seconds(partial(there.vyre, *words, file, stdin=key)), "s")
