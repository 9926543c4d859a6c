"""`vyred` with a leak of each kind, to show that the measure of flatness can fail."""

import os
import sqlite3
import threading
from itertools import count

from vyre_door import daemon
from vyre_door.door import Door

lost, calls, call = [], count(), Door.call


async def leaking_call(self, *arguments, **options):
    if not lost:  # A read that never ends keeps the write-ahead log from starting over.
        (database,) = (self.space.about.home.root / "data").glob("*-wal")
        lost.append(reader := sqlite3.connect(str(database).removesuffix("-wal")))
        reader.executescript("BEGIN; SELECT count(*) FROM events")
    lost.extend([os.urandom(200_000), os.open(os.devnull, os.O_RDONLY)])
    if next(calls) % 4 == 0:
        threading.Thread(target=threading.Event().wait, daemon=True).start()
    return await call(self, *arguments, **options)


Door.call = leaking_call
daemon.main()
