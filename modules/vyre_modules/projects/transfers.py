"""Streams bytes to and from files, off the event loop."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator
from pathlib import Path
from typing import BinaryIO

from vyre_adapters.content import at_most
from vyre_kernel.contract import limits


async def save(chunks: AsyncIterable[bytes], path: Path, most: int, what: str) -> int:
    size = 0
    with await asyncio.to_thread(path.open, "wb") as file:
        async for chunk in at_most(chunks, most, what):
            size += await asyncio.to_thread(file.write, chunk)
    return size


async def chunks_of(file: BinaryIO) -> AsyncIterator[bytes]:
    with file:
        while chunk := await asyncio.to_thread(file.read, limits.MIB):
            yield chunk
