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
commit, seen = Store._commit, []


async def mortal_commit(store, batch):
    fuse = None
    with suppress(FileNotFoundError):
        fuse = FUSE.read_text()
    changes = batch.statements or store.writer.in_transaction
    if fuse is None or not (changes if fuse.endswith(" change") else batch.entries):
        return await commit(store, batch)
    seen.append(batch)
    if fuse.startswith(f"{len(seen)} before"):
        os.kill(os.getpid(), signal.SIGKILL)
    hashes = await commit(store, batch)
    if fuse.startswith(f"{len(seen)} after"):
        os.kill(os.getpid(), signal.SIGKILL)
    return hashes


Store._commit = mortal_commit
daemon.main()
