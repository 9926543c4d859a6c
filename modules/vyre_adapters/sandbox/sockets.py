"""Unix sockets in folders of any depth. A socket's own address holds only 107 bytes."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, closing, contextmanager
from pathlib import Path

NAME = "socket"

Serve = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Coroutine[object, object, None]]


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


@asynccontextmanager
async def serving(folder: Path, serve: Serve, most: int) -> AsyncIterator[None]:
    """Serves up to `most` connections at once on the folder's socket. They end with the block."""
    running: set[asyncio.Task[None]] = set()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(running) < most:
            running.add(task := asyncio.create_task(serve(reader, writer)))
            task.add_done_callback(running.discard)
        else:
            writer.close()

    try:
        with closing(await asyncio.start_unix_server(accept, sock=listen(folder))):
            yield
    finally:
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
