"""Starts a program without copying the daemon.

uvloop forks, which stops the loop for as long as the daemon is large. `subprocess` uses vfork.
"""

import asyncio
import subprocess
import threading
from asyncio.base_subprocess import BaseSubprocessTransport
from asyncio.subprocess import Process, SubprocessStreamProtocol
from collections.abc import Sequence
from contextlib import suppress
from typing import Any


class _Transport(BaseSubprocessTransport):
    def _start(self, args: Any, **options: Any) -> None:  # type: ignore[override]
        self._proc = child = subprocess.Popen(args, **options)

        def watch() -> None:
            code = child.wait()
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._process_exited, code)

        threading.Thread(target=watch, daemon=True).start()


async def start(
    command: Sequence[str], streams: tuple[int, int, int], limit: int, **options: Any
) -> Process:
    """Like `asyncio.create_subprocess_exec`."""
    loop = asyncio.get_running_loop()
    protocol, connected = SubprocessStreamProtocol(limit, loop), loop.create_future()
    transport = _Transport(loop, protocol, command, False, *streams, 0, connected, **options)
    try:
        await connected
    except BaseException:
        transport.close()
        raise
    return Process(transport, protocol, loop)
