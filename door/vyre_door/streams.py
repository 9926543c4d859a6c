"""Authorizes each item of a stream, and ends the stream when its caller loses the right to it."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from vyre_kernel.call import Call
from vyre_kernel.space import Space
from vyre_kernel.tools import Stream


async def guard(
    space: Space, call: Call, stream: Stream, still_allowed: Callable[[], bool]
) -> AsyncGenerator[bytes, None]:
    """Each item that the caller may see, as scrubbed JSON."""
    with space.access.narrowed.listen() as narrowings:
        async with aclosing(stream.items) as items:
            item = asyncio.ensure_future(anext(items, None))
            narrowed = asyncio.ensure_future(narrowings.get())
            try:
                while True:
                    await asyncio.wait((item, narrowed), return_when=asyncio.FIRST_COMPLETED)
                    if not still_allowed() or (narrowed.done() and narrowed.result() is None):
                        return
                    if narrowed.done():
                        narrowed = asyncio.ensure_future(narrowings.get())
                    if item.done():
                        if (found := item.result()) is None:
                            return
                        need, value = found
                        if need is None or call.may(need):
                            yield space.scrubber.encode(value)[1]
                        item = asyncio.ensure_future(anext(items, None))
            finally:
                item.cancel()
                narrowed.cancel()
                await asyncio.wait((item, narrowed))
