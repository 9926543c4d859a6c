"""Erases a folder that a sandbox has written, whatever it left there. No link is followed."""

import asyncio
import shutil
from contextlib import suppress
from pathlib import Path

from vyre_adapters.sandbox.layout import Sandbox
from vyre_adapters.sandbox.processes import run
from vyre_kernel.contract import VyreError

_EMPTY = ["sh", "-c", "chmod -R u+rwX .; find . -delete"]
_SECONDS = 600


def _remove(folder: Path) -> bool:
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    return not folder.exists()


async def erase_folder(folder: Path, home: Path) -> None:
    if await asyncio.to_thread(_remove, folder):
        return
    # It has folders that are locked, or nested deeper than Python goes.
    with suppress(VyreError):  # Whoever needs it gone looks, or tries again.
        await run(Sandbox(vyre_home=home, workspace=folder), _EMPTY, seconds=_SECONDS)
    await asyncio.to_thread(_remove, folder)
