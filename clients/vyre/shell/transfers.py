"""Moving files between this machine and the daemon, with progress."""

import sys
from codecs import iterdecode
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

from vyre.replies import JsonObject
from vyre.shell import calls, inputs, output, private_files
from vyre.transport import CHUNK_BYTES


def upload(doing: str, tool: str, file: IO[bytes], /, **arguments: object) -> JsonObject:
    """Calls a tool that takes a file. Arguments that are None are left out."""
    return calls.client().upload(tool, calls.given(arguments), pieces(doing, file)).result


def download(tool: str, path: Path | None, /, **arguments: object) -> None:
    """Saves the file that a tool answers with. Arguments that are None are left out."""
    save(calls.client().download(tool, calls.given(arguments)), path)


def save(chunks: Iterable[bytes], path: Path | None) -> None:
    """Writes a download to a private file, whole or not at all, or else to standard output."""
    if path is not None and path != inputs.STDIN:
        private_files.write(path, metered(f"Writing {path}", chunks))
        output.answer({"file": str(path.absolute())}, f"Wrote {path}")
        return
    output.mode.answered = True
    if sys.stdout.isatty():
        for text in iterdecode(chunks, "utf-8", "backslashreplace"):
            sys.stdout.write("\n".join(map(output.visible, text.split("\n"))))
    else:
        sys.stdout.buffer.writelines(metered("Downloading", chunks))
    sys.stdout.flush()


def pieces(doing: str, file: IO[bytes]) -> Iterator[bytes]:
    """A file's bytes, with progress as they are read."""
    return metered(doing, iter(partial(file.read, CHUNK_BYTES), b""))


def metered(doing: str, chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The same chunks, with progress as they pass."""
    with output.progress(doing) as report:
        size = 0
        for chunk in chunks:
            size += len(chunk)
            report(output.megabytes(size))
            yield chunk
