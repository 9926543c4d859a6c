"""The real daemon, which dies by SIGKILL just before or after a chosen commit.

Write "N before" or "N after" into the file `fuse` beside the home. Commits count from then on.
With "N before change" or "N after change", those count that change a table, with or without events.
"""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

from vyre_door import daemon
from vyre_kernel.store import Store

FUSE = Path(sys.argv[sys.argv.index("--home") + 1]).with_name("fuse")
link, conclude, seen = Store._link, Store._conclude, []


def die_if(moment):
    if FUSE.read_text().startswith(f"{len(seen)} {moment}"):
        os.kill(os.getpid(), signal.SIGKILL)


def before_commit(store, batch):
    changes = batch.statements or store.writer.in_transaction
    with suppress(FileNotFoundError):
        if changes if FUSE.read_text().endswith(" change") else batch.entries:
            seen.append(batch)
            die_if("before")
    link(store, batch)


def after_commit(store, batch, seconds):
    with suppress(FileNotFoundError):
        if seen and seen[-1] is batch:
            die_if("after")
    conclude(store, batch, seconds)


Store._link, Store._conclude = before_commit, after_commit
daemon.main()
