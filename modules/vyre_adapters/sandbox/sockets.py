"""Unix sockets in folders of any depth. A socket's own address holds only 107 bytes."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

NAME = "socket"


@contextmanager
def address(folder: Path) -> Iterator[str]:
    """A short name for the folder's socket, valid inside the block."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{descriptor}/{NAME}"
    finally:
        os.close(descriptor)


def listen(folder: Path) -> socket.socket:
    """Listens on the folder's socket, in place of any earlier listener."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder / NAME).unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    with address(folder) as short:
        listener.bind(short)
    listener.listen(128)
    listener.setblocking(False)
    return listener
