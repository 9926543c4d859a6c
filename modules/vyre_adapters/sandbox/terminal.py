"""A terminal whose programs run in the sandbox."""

import asyncio
import os
import termios
from collections.abc import Sequence
from dataclasses import replace

from vyre_adapters.children import Child
from vyre_adapters.sandbox.layout import Sandbox
from vyre_adapters.sandbox.processes import start


class Terminal:
    """One task may read while another writes. Close it after both have stopped."""

    def __init__(self, process: Child, descriptor: int) -> None:
        self._process = process
        self._descriptor = descriptor

    async def read(self) -> bytes:
        """The next output, or nothing once the program has ended."""
        while True:
            try:
                return os.read(self._descriptor, 1 << 16)
            except BlockingIOError:
                await self._ready(writing=False)
            except OSError:
                await self._process.wait()
                return b""

    async def write(self, data: bytes) -> None:
        while data and self._process.returncode is None:
            try:
                data = data[os.write(self._descriptor, data) :]
            except BlockingIOError:
                await self._ready(writing=True)
            except OSError:
                return

    def resize(self, rows: int, columns: int) -> None:
        termios.tcsetwinsize(self._descriptor, (rows, columns))

    async def close(self) -> int:
        """Ends whatever still runs, and gives the exit code."""
        code = await self._process.end()
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1
        return code

    async def _ready(self, *, writing: bool) -> None:
        loop, ready = asyncio.get_running_loop(), asyncio.Event()
        (loop.add_writer if writing else loop.add_reader)(self._descriptor, ready.set)
        try:
            await ready.wait()
        finally:
            (loop.remove_writer if writing else loop.remove_reader)(self._descriptor)


async def open_terminal(
    box: Sandbox, argv: Sequence[str] = ("bash",), *, rows: int = 24, columns: int = 80
) -> Terminal:
    ours, theirs = os.openpty()
    try:
        termios.tcsetwinsize(ours, (rows, columns))
        os.set_blocking(ours, False)
        box = replace(box, env={"TERM": "xterm-256color", **box.env})
        process = await start(box, ["setsid", "--ctty", "--wait", *argv], (theirs, theirs, theirs))
    except BaseException:
        os.close(ours)
        raise
    finally:
        os.close(theirs)
    return Terminal(process, ours)
