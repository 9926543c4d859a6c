"""The proxy of a sandboxed MCP server: CONNECT alone, to whatever `dial` lets it reach."""

import asyncio
import re
import socket
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, closing, nullcontext, suppress
from functools import partial
from pathlib import Path

from vyre_adapters.sandbox import serving
from vyre_adapters.streams import pour
from vyre_kernel.contract import Refused, VyreError

_MOST_TUNNELS = 64
_HEAD_SECONDS = 10
_CONNECT = re.compile(rb"CONNECT ([\w.:\[\]-]{3,300}) HTTP/1\.[01]\r\n")

Dial = Callable[[str], Awaitable[socket.socket]]  # It is given HOST:PORT.


def tunnels(door: Path | None, dial: Dial) -> AbstractAsyncContextManager[None]:
    if door is None:
        return nullcontext()
    return serving(door, partial(_tunnel, dial=dial), _MOST_TUNNELS)


async def _tunnel(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, dial: Dial) -> None:
    with closing(writer), suppress(OSError, EOFError, asyncio.LimitOverrunError):
        head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), _HEAD_SECONDS)
        try:
            if (asked := _CONNECT.match(head)) is None:
                raise Refused("Only CONNECT leaves the sandbox, so use https.")
            outside = await dial(asked[1].decode().lower())
        except VyreError as refusal:
            words = re.sub("[^ -~]", "?", str(refusal))[:300]
            writer.write(f"HTTP/1.1 403 Vyre: {words}\r\nContent-Length: 0\r\n\r\n".encode())
            return
        far_reader, far_writer = await asyncio.open_connection(sock=outside)
        writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        await asyncio.gather(_one_way(reader, far_writer), _one_way(far_reader, writer))


async def _one_way(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with closing(sink):
        await pour(source, sink)
