"""JSON-RPC in both directions on standard input and output, one message a line.

ACP's own library is not used, as loading it takes half a second of every start.
"""

import asyncio
import itertools
import json
import sys
from collections.abc import Awaitable, Callable
from typing import Any, Self

from vyre_engine import limits

Json = dict[str, Any]
Handler = Callable[[str, Json], Awaitable[Json]]

INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS, INTERNAL_ERROR = -32600, -32601, -32602, -32603


class RequestError(Exception):
    """The answer to a request that failed, from either end."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._ids = itertools.count()
        self._awaited: dict[int, asyncio.Future[Json]] = {}

    @classmethod
    async def open(cls) -> Self:
        loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(limits.LINE_BYTES)
        await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
        writing = await loop.connect_write_pipe(
            lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), sys.stdout
        )
        return cls(reader, asyncio.StreamWriter(*writing, None, loop))

    async def serve(self, handle: Handler) -> None:
        """Until the input ends. Each request is a task, so that a turn holds up no other."""
        handling: set[asyncio.Task[None]] = set()
        async for line in self._reader:
            message = json.loads(line)
            if "method" in message:
                handling.add(task := asyncio.create_task(self._answer(message, handle)))
                task.add_done_callback(handling.discard)
            elif (reply := self._awaited.get(message["id"])) and not reply.done():
                reply.set_result(message)
        for task in handling:
            task.cancel()
        await asyncio.gather(*handling, return_exceptions=True)

    async def notify(self, method: str, params: Json) -> None:
        await self._send(method=method, params=params)

    async def request(self, method: str, params: Json) -> Json:
        id = next(self._ids)
        self._awaited[id] = asyncio.get_running_loop().create_future()
        try:
            await self._send(id=id, method=method, params=params)
            reply = await self._awaited[id]
        finally:
            del self._awaited[id]
        if "error" in reply:
            raise RequestError(reply["error"]["code"], reply["error"]["message"])
        return dict(reply["result"])

    async def _answer(self, request: Json, handle: Handler) -> None:
        try:
            outcome = {"result": await handle(request["method"], request.get("params") or {})}
        except RequestError as error:
            outcome = {"error": {"code": error.code, "message": str(error)}}
        except Exception as error:
            words = f"{type(error).__name__}: {error}"
            outcome = {"error": {"code": INTERNAL_ERROR, "message": words}}
        if "id" in request:  # Without one, it is a notification.
            await self._send(id=request["id"], **outcome)

    async def _send(self, **message: object) -> None:
        self._writer.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        await self._writer.drain()
