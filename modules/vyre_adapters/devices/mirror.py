"""Makes two copies of a workspace the same. It runs in a sandbox at each end.

Usage: mirror.py server|device LEDGER, in the workspace, with the other end on stdin and stdout.

The ledger lists the files as they were after the last exchange. The device sends what it has
changed since, and then the server does. A server with no ledger takes nothing, and makes the
device's copy like its own. Changes are applied only once all of them have arrived.

It imports only the standard library. Exit code 3 means that the other end went away.
"""

import json
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

CUT = 3
MOST_BYTES = 8 << 30  # In one exchange.
_PIECE_BYTES = 1 << 20
_LIST_BYTES = 256 << 20  # About two million files.

Mark = list[Any]  # ["folder"], ["link", target] or ["file", size, modified, mode].
Listing = dict[str, Mark]


def mark_of(path: str) -> Mark | None:
    try:
        found = os.lstat(path)
        if stat.S_ISLNK(found.st_mode):
            return ["link", str(os.readlink(path))]  # noqa: PTH115 (a Path would tidy the target)
    except OSError:
        return None
    if stat.S_ISREG(found.st_mode):
        return ["file", found.st_size, found.st_mtime_ns, found.st_mode & 0o777 | 0o400]
    return ["folder"] if stat.S_ISDIR(found.st_mode) else None


def unlock(path: str, access: int) -> None:
    """One that its owner may not use would fail this exchange, and every later one."""
    with suppress(FileNotFoundError):
        if (mode := os.lstat(path).st_mode) & access != access:
            Path(path).chmod(mode & 0o777 | access)


def scan() -> Listing:
    listing: Listing = {}
    folders = [""]
    while folders:
        folder = folders.pop()
        unlock(folder or ".", stat.S_IRWXU)
        with suppress(FileNotFoundError), os.scandir(folder or ".") as entries:
            for entry in entries:
                if mark := mark_of(path := folder + entry.name):
                    listing[path] = mark
                    if mark == ["folder"]:
                        folders.append(path + "/")
    return listing


def write(piece: bytes) -> None:
    sys.stdout.buffer.write(len(piece).to_bytes(4) + piece)


def say(value: object) -> None:
    write(json.dumps(value).encode())
    sys.stdout.buffer.flush()


def read(source: IO[bytes]) -> bytes:
    head = source.read(4)
    if (size := int.from_bytes(head)) > _LIST_BYTES:
        raise ValueError("the workspace has too many files")
    if len(head) < 4 or len(piece := source.read(size)) < size:
        raise EOFError
    return piece


def hear() -> Any:
    return json.loads(read(sys.stdin.buffer))


def pieces(source: IO[bytes]) -> Iterator[bytes]:
    while piece := read(source):
        yield piece


def send(known: Listing) -> Listing:
    """Sends what differs from `known`, and gives the listing that the other end then has."""
    now = scan()
    changed = {path: mark for path, mark in sorted(now.items()) if known.get(path) != mark}
    say([changed, [path for path in known if path not in now]])
    for path in (path for path, mark in changed.items() if mark[0] == "file"):
        unlock(path, stat.S_IRUSR)
        # One that has just gone is sent empty, and the next exchange removes it.
        with suppress(FileNotFoundError), Path(path).open("rb") as file:
            while piece := file.read(_PIECE_BYTES):
                write(piece)
        write(b"")
    sys.stdout.buffer.flush()
    return now


def receive(known: Listing, scratch: Path) -> None:
    changed, removed = hear()
    if any({"", ".", ".."} & set(path.split("/")) for path in (*changed, *removed)):
        raise ValueError("a path leads out of the workspace")
    with TemporaryFile(dir=scratch) as spool:
        files = sum(mark[0] == "file" for mark in changed.values())
        for _ in range(files):
            for piece in pieces(sys.stdin.buffer):
                spool.write(len(piece).to_bytes(4) + piece)
                if spool.tell() > MOST_BYTES:
                    raise ValueError(f"more than {MOST_BYTES >> 30} GB have changed")
            spool.write(bytes(4))
        spool.seek(0)
        for path in sorted(removed, reverse=True):
            remove(Path(path))
            known.pop(path, None)
        for path, mark in changed.items():
            place(Path(path), mark, spool)
            known[path] = mark_of(path) or mark


def remove(path: Path) -> None:
    """A folder stays if this end has put something new in it."""
    if all(mark_of(str(parent)) == ["folder"] for parent in path.parents):
        if mark_of(str(path)) != ["folder"]:
            path.unlink(missing_ok=True)
        elif not any(path.iterdir()):
            path.rmdir()


def place(path: Path, mark: Mark, spool: IO[bytes]) -> None:
    for folder in (*reversed(path.parents), *([path] if mark == ["folder"] else [])):
        if mark_of(str(folder)) != ["folder"]:
            folder.unlink(missing_ok=True)
            folder.mkdir()
    if mark == ["folder"]:
        return
    if mark_of(str(path)) == ["folder"]:
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    if mark[0] == "link":
        path.symlink_to(mark[1])
        return
    with path.open("xb") as file:
        file.writelines(pieces(spool))
    path.chmod(mark[3] & 0o777 | 0o400)
    os.utime(path, ns=(mark[2], mark[2]))


def keep(ledger: Path, known: Listing) -> None:
    draft = ledger.with_suffix(".new")
    draft.write_text(json.dumps(known))
    draft.replace(ledger)


def as_server(ledger: Path) -> None:
    say(ledger.exists())
    if ledger.exists():
        known = json.loads(ledger.read_bytes())
        receive(known, ledger.parent)
        keep(ledger, known)
    else:
        known = hear()
    known = send(known)
    hear()
    keep(ledger, known)


def as_device(ledger: Path) -> None:
    if hear():
        known = send(json.loads(ledger.read_bytes()))
    else:
        say(known := scan())
    receive(known, ledger.parent)
    keep(ledger, known)
    say("done")


if __name__ == "__main__":
    try:
        (as_server if sys.argv[1] == "server" else as_device)(Path(sys.argv[2]))
    except (EOFError, BrokenPipeError):
        os._exit(CUT)
    except (OSError, ValueError) as error:
        sys.exit(str(error))
