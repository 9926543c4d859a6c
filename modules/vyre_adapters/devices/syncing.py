"""Runs this end's `mirror.py` in the sandbox. The daemon only passes its bytes on."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Literal

from vyre_adapters import sandbox
from vyre_adapters.devices import mirror
from vyre_adapters.devices.line import Line
from vyre_adapters.streams import pour
from vyre_kernel.contract import Unavailable

_SCRIPT = "/vyre/mirror.py"
_APPLY_SECONDS = 120  # For changes that arrived whole before the connection ended.


async def exchange(
    end: Literal["server", "device"], line: Line, home: Path, workspace: Path, ledger: Path
) -> None:
    """`ledger` is a folder. Once this has ended, in any way, nothing more is written."""
    shown = {_SCRIPT: Path(mirror.__file__)}
    box = sandbox.Sandbox(vyre_home=home, workspace=workspace, home=ledger, read_only=shown)
    command = ["python3", "-I", "-S", _SCRIPT, end, f"{sandbox.HOME}/ledger"]
    process = await sandbox.spawn(box, command)
    assert process.stdin and process.stdout and process.stderr

    async def feed(stdin: asyncio.StreamWriter) -> None:
        try:
            await pour(line.reader, stdin)
        finally:
            stdin.close()

    feeding = asyncio.create_task(feed(process.stdin))
    try:
        await pour(process.stdout, line.writer)
    finally:
        feeding.cancel()
        complaint = b""
        with suppress(TimeoutError):
            async with asyncio.timeout(_APPLY_SECONDS):
                complaint = (await process.communicate())[1]
        code = await process.end()
    if code == mirror.CUT:
        raise ConnectionError("the connection was cut")
    if code:
        cause = complaint.decode(errors="replace").strip().rpartition("\n")[2][:300]
        raise Unavailable(f"The workspace could not be copied, at the {end}'s end: {cause}")
