"""Starts a program without copying the daemon, and ends it with all that it started.

uvloop forks, which stops the loop for as long as the daemon is large. `subprocess` uses vfork.
"""

import asyncio
import os
import signal
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any

LINE_BYTES = 32 << 20  # The longest line that `readline` takes from a program.


class Child:
    """A stream is None unless it is a pipe."""

    stdin: asyncio.StreamWriter | None = None
    stdout: asyncio.StreamReader | None = None
    stderr: asyncio.StreamReader | None = None

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process, self._exited = process, asyncio.Event()
        loop = asyncio.get_running_loop()

        def watch() -> None:
            process.wait()
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(self._exited.set)

        threading.Thread(target=watch, daemon=True).start()

    @property
    def returncode(self) -> int | None:
        return self._process.returncode

    async def wait(self) -> int:
        await self._exited.wait()
        return self._process.returncode

    def feed(self, data: bytes) -> None:
        """Gives it all of its input. It may have ended already."""
        assert self.stdin
        if not self.stdin.is_closing():
            self.stdin.write(data)
        self.stdin.close()

    async def communicate(self, data: bytes = b"") -> tuple[bytes, bytes]:
        """Gives it the rest of its input, and waits for its end and the rest of its output."""
        if self.stdin:
            self.feed(data)
        output, errors = await asyncio.gather(_rest(self.stdout), _rest(self.stderr))
        if self.stdin:  # Input that it never read keeps the pipe open a moment longer.
            with suppress(OSError):
                await asyncio.shield(self.stdin.wait_closed())
        await self.wait()
        return output, errors

    def kill(self) -> None:
        # The group, because a sandbox's first process may not yet be set to die with its parent.
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    async def end(self) -> int:
        """Kills it, and closes its pipes. Nothing else may be reading them."""
        self.kill()
        await self.communicate()
        return await self.wait()


async def start(
    command: Sequence[str],
    streams: tuple[int, int, int],
    *,
    limit: int = LINE_BYTES,
    **options: Any,
) -> Child:
    """In a session of its own, so with no controlling terminal. `options` are `Popen`'s.

    The program waits once about `limit` bytes of its output are unread.
    """
    stdin, stdout, stderr = streams
    process = subprocess.Popen(  # noqa: ASYNC220 (it returns as soon as the program is loaded)
        command, 0, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True, **options
    )
    child = Child(process)

    async def connect() -> None:
        child.stdin = await _writer(process.stdin) if process.stdin else None
        child.stdout = await _reader(process.stdout, limit) if process.stdout else None
        child.stderr = await _reader(process.stderr, limit) if process.stderr else None

    connecting = asyncio.create_task(connect())
    try:
        await asyncio.shield(connecting)
    except BaseException:
        child.kill()
        await connecting
        await child.end()
        raise
    return child


class _Output(asyncio.StreamReaderProtocol):
    def eof_received(self) -> bool:
        return False  # The pipe is closed, and only then does its reader see the end.


async def _reader(pipe: IO[bytes], limit: int) -> asyncio.StreamReader:
    reader = asyncio.StreamReader(limit)
    await asyncio.get_running_loop().connect_read_pipe(lambda: _Output(reader), pipe)
    return reader


async def _writer(pipe: IO[bytes]) -> asyncio.StreamWriter:
    loop, unused = asyncio.get_running_loop(), asyncio.StreamReader()
    protocol = asyncio.StreamReaderProtocol(unused)
    transport, _ = await loop.connect_write_pipe(lambda: protocol, pipe)
    return asyncio.StreamWriter(transport, protocol, unused, loop)


async def _rest(stream: asyncio.StreamReader | None) -> bytes:
    return await stream.read() if stream else b""
