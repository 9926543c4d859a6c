"""The real daemon, which dies by SIGKILL just before or after a chosen commit.

Write "N before" or "N after" into the file `fuse` beside the home. Commits count from then on.
"""

import os
import signal
import sys
from pathlib import Path

from vyre_door import daemon
from vyre_kernel.store import Store

FUSE = Path(sys.argv[sys.argv.index("--home") + 1]).with_name("fuse")
commit, seen = Store._commit, []


async def mortal_commit(store, batch):
    if not (FUSE.exists() and batch.entries):
        return await commit(store, batch)
    seen.append(batch)
    if FUSE.read_text() == f"{len(seen)} before":
        os.kill(os.getpid(), signal.SIGKILL)
    hashes = await commit(store, batch)
    if FUSE.read_text() == f"{len(seen)} after":
        os.kill(os.getpid(), signal.SIGKILL)
    return hashes


Store._commit = mortal_commit
daemon.main()
