"""`vyred` on a simulated disk: in place of each sync, it sleeps for a set time.

Usage: python set_disk.py MILLISECONDS [the options of vyred]
"""

import os
import sys
import time
from pathlib import Path

from vyre_door import daemon
from vyre_kernel import store

seconds, finish = float(sys.argv.pop(1)) / 1000, store.Store._finish


def finish_and_sleep(self: store.Store, statements: list[store.Statement]) -> float:
    took = finish(self, statements)
    time.sleep(seconds)
    return took + seconds


# Linux otherwise lets each sleep run 0.05 ms over.
Path("/proc/self/timerslack_ns").write_text("1")
store._PRAGMAS = store._PRAGMAS.replace("synchronous = FULL", "synchronous = OFF")
store.Store._finish = finish_and_sleep
os.fsync = lambda file: time.sleep(seconds)  # An approval also waits for the log's head.
daemon.main()
