"""Sends files and folders on this machine to Files."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from vyre.replies import JsonObject
from vyre.shell import calls, output

_CHUNK_BYTES = 1 << 20


def files_of(path: Path, name: str) -> Iterator[tuple[Path, str]]:
    """Each file, with its name in Files. No link inside a folder is followed."""
    if path.is_file():
        yield path, name
        return
    if not path.is_dir():
        output.fail(f"{path} is not a plain file. Nothing was sent.")
    for inner in sorted(path.iterdir()):
        if inner.is_symlink():
            output.fail(f"{inner} is a link. Remove it, or put a copy there. Nothing was sent.")
        yield from files_of(inner, f"{name}/{inner.name}")


def send(path: Path, folder: str, name: str) -> JsonObject:
    with path.open("rb") as file:
        chunks = output.metered(f"Sending {path}", iter(partial(file.read, _CHUNK_BYTES), b""))
        return (
            calls.client().upload("files.upload", {"folder": folder, "name": name}, chunks).result
        )
