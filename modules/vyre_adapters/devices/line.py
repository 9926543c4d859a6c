"""One connection: messages with their length in front, or bytes passed on as they are."""

import asyncio
from collections.abc import Coroutine
from typing import Any, Self

import msgspec

from vyre_adapters.streams import pour

MESSAGE_BYTES = 64 << 20  # Above a turn with its images, and above a provider's longest line.


class Line:
    """Whatever goes wrong on it is a `ConnectionError`."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer

    def send(self, message: msgspec.Struct) -> None:
        if not self.writer.is_closing():
            text = msgspec.json.encode(message)
            self.writer.write(len(text).to_bytes(4) + text)

    async def receive(self, kind: object, most: int = MESSAGE_BYTES) -> Any:
        try:
            size = int.from_bytes(await self.reader.readexactly(4))
            if size > most:
                raise ValueError(f"it had more than {most:,} bytes")
            return msgspec.json.decode(await self.reader.readexactly(size), type=kind)
        except (asyncio.IncompleteReadError, OSError):
            raise ConnectionError("the connection was cut") from None
        except (ValueError, RecursionError) as error:
            raise ConnectionError(f"a message made no sense ({error})") from None

    def cut(self) -> None:
        """Ends it at once. What has arrived and not been read is lost too."""
        self.reader.set_exception(ConnectionError("the connection was cut"))
        self.writer.transport.abort()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.writer.close()


async def splice(one: Line, other: Line) -> None:
    await until_one_ends(pour(one.reader, other.writer), pour(other.reader, one.writer))


async def until_one_ends(*jobs: Coroutine[Any, Any, object]) -> None:
    """Cancels the others, waits for them, and raises what the first one raised."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()
