"""Streams bytes to and from files, off the event loop."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator
from pathlib import Path
from typing import BinaryIO

from vyre_kernel.contract import Call, TooLarge, limits

_LONGEST_SECRET = 64 * limits.KIB  # In any of its encodings.


async def save(chunks: AsyncIterable[bytes], path: Path, most: int, what: str) -> int:
    size = 0
    with await asyncio.to_thread(path.open, "wb") as file:
        async for chunk in chunks:
            if (size := size + len(chunk)) > most:
                raise TooLarge(f"{what} is larger than the limit of {most // limits.MIB:,} MB.")
            await asyncio.to_thread(file.write, chunk)
    return size


async def chunks_of(file: BinaryIO) -> AsyncIterator[bytes]:
    with file:
        while chunk := await asyncio.to_thread(file.read, limits.MIB):
            yield chunk


async def without_secrets(
    call: Call, chunks: AsyncIterable[bytes], place: str
) -> AsyncIterator[bytes]:
    """The same bytes, unless they hold a vault value, even one that spans two chunks."""
    window = b""
    async for chunk in chunks:
        window = window[-_LONGEST_SECRET:] + chunk
        call.refuse_secrets(window, place)
        yield chunk
