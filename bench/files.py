"""Large files in and out, with the daemon's memory, and searching, documents and sites."""

import os
from collections.abc import Iterator
from functools import partial
from hashlib import sha256
from pathlib import Path

from bench.kit import Row, in_turns, memory, seconds
from tests.harness.daemon import Daemon
from tests.harness.files import put

MEGABYTE = os.urandom(1 << 20)
NOTES = 1000


def write_and_hash(path: Path, megabytes: int) -> None:
    hashed = sha256()
    with path.open("wb") as file:
        for _ in range(megabytes):
            hashed.update(MEGABYTE)
            file.write(MEGABYTE)
        os.fsync(file.fileno())
    path.unlink()


def rows(folder: Path) -> Iterator[Row]:
    with Daemon(folder / "home").start() as daemon:
        owner, pid = daemon.set_up(), daemon.process.pid

        def download() -> None:
            with owner.http.stream(
                "POST", "/v1/call/files.download", json={"id": "large"}
            ) as reply:
                assert sum(map(len, reply.iter_raw())) == 1 << 30

        put(owner, "small", iter([MEGABYTE] * 10))
        before = memory(pid, "VmHWM")
        ours = seconds(partial(put, owner, "large", iter([MEGABYTE] * 1024)))
        after = memory(pid, "VmHWM")
        theirs = seconds(partial(write_and_hash, folder / "plain", 1024))
        yield Row("Upload 1 GB", 1024 / ours, "MB/s", "hash and write", 1024 / theirs)
        yield Row("Peak memory after it", after, "MB", "after 10 MB", before, at_most=1.2)
        yield Row("Download 1 GB", 1024 / seconds(download), "MB/s")

        for number in range(NOTES):
            put(owner, f"notes/{number or 'index'}.md", b"Some words. " * 200)
        put(owner, "letter.md", b"# Dear {{ name }}")
        letter = {"template": "letter.md", "name": "letter.pdf", "values": {"name": "Client"}}
        for work, tool, arguments in (
            (f"Search {NOTES:,} text files", "files.search", {"query": "absent"}),
            (f"Snapshot of {NOTES:,} pages", "publish.draft", {"site": "a", "folder": "notes"}),
            ("Make a PDF", "documents.make", letter),
        ):
            (median,) = in_turns(partial(seconds, partial(owner.call, tool, **arguments)))
            yield Row(work, median * 1e3, "ms")
