"""Passes bytes from one stream to another, no faster than that takes them."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

CHUNK_BYTES = 1 << 18


async def pour(
    source: asyncio.StreamReader,
    sink: asyncio.StreamWriter,
    before: Callable[[bytes], Awaitable[None]] | None = None,
) -> None:
    """Until either end closes. Each chunk waits for `before`."""
    with suppress(OSError):
        while chunk := await source.read(CHUNK_BYTES):
            if before:
                await before(chunk)
            if sink.is_closing():
                return
            sink.write(chunk)
            await sink.drain()
