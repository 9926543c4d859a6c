"""The daemon's side of making a backup: runs the packer, and puts what it writes in a folder."""

import asyncio
import os
import shutil
import sys
from asyncio.subprocess import PIPE
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec

from vyre_adapters import children
from vyre_adapters.backup import packer
from vyre_kernel.contract import FREE_BYTES, Invalid, Unavailable, limits, sync_folder

Sink = Callable[[bytes], Awaitable[None]]


def check_recipient(text: str) -> None:
    import pyrage

    try:
        pyrage.x25519.Recipient.from_str(text)
    except pyrage.RecipientError:
        raise Invalid("recipient: that is not an age public key. Look for a typo.") from None


async def pack(order: packer.Order, sink: Sink) -> packer.Outcome:
    command = [sys.executable, "-P", "-m", packer.__name__]
    process = await children.start(command, (PIPE, PIPE, PIPE), limit=limits.MIB)
    assert process.stdout
    try:
        process.feed(msgspec.json.encode(order))
        while chunk := await process.stdout.read(limits.MIB):
            await sink(chunk)
        _, said = await process.communicate()
    finally:
        code = await process.end()
    last = said.strip().rpartition(b"\n")[2]
    if code:
        raise Unavailable(f"The program that packs it ended. {last.decode(errors='replace')}")
    outcome = msgspec.json.decode(last, type=packer.Outcome)
    if outcome.error:
        raise Unavailable(outcome.error)
    return outcome


@asynccontextmanager
async def new_file(path: Path, draft: Path) -> AsyncIterator[Sink]:
    """The file gets its name only once it is whole and on the disk."""

    def begin() -> BinaryIO:
        path.parent.mkdir(mode=0o700, exist_ok=True)
        draft.unlink(missing_ok=True)
        return draft.open("xb")

    def write(chunk: bytes) -> None:
        if shutil.disk_usage(path.parent).free < FREE_BYTES + len(chunk):
            raise Unavailable(f"{path.parent} has no room for it. Add space, or keep fewer.")
        file.write(chunk)

    def finish() -> None:
        file.flush()
        os.fsync(file.fileno())
        draft.replace(path)
        sync_folder(path.parent)

    try:
        with await asyncio.to_thread(begin) as file:
            try:
                yield lambda chunk: asyncio.to_thread(write, chunk)
                await asyncio.to_thread(finish)
            finally:
                await asyncio.to_thread(draft.unlink, missing_ok=True)
    except OSError as error:
        raise Unavailable(f"{path.parent} cannot be written: {error.strerror}.") from None
