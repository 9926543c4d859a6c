"""MCP over standard input and output, passed message by message to the daemon's /mcp.

The daemon keeps no MCP session, so the bridge has only the protocol version to remember, and a
restart of the daemon costs only the requests that were under way.
"""

import json
import re
import threading
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from vyre import errors
from vyre.client import RESTART_SECONDS, RETRY_SECONDS
from vyre.endpoints import Endpoint
from vyre.replies import JsonObject
from vyre.transport import Response, Transport, bearer

_PARSE_ERROR, _INVALID_REQUEST, _FAILED = -32700, -32600, -32000
_VERSION = "io.modelcontextprotocol/protocolVersion"
_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}
_PLAIN = re.compile(r"(?!=\?)[!-~]+")
_LINE_BYTES = 32 << 20  # Above the largest body that the daemon takes.
_AT_ONCE = 256
_LAST_REPLIES_SECONDS = 5

Id = str | int


class Bridge:
    def __init__(self, endpoint: Endpoint, key: str, sink: BinaryIO) -> None:
        self._transport, self._sink = Transport(endpoint), sink
        self._headers = {
            **bearer(key),
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }
        self._agreed_version: str | None = None
        self._open: set[Id] = set()
        self._changed = threading.Condition()

    def serve(self, source: BinaryIO) -> None:
        """Returns once the client has hung up."""
        while line := source.readline(_LINE_BYTES):
            if len(line) == _LINE_BYTES and not line.endswith(b"\n"):
                while (rest := source.readline(_LINE_BYTES)) and not rest.endswith(b"\n"):
                    pass
                self._write(_error(None, _INVALID_REQUEST, "The message is larger than 32 MiB."))
            elif line.strip():
                self._take(line)
        with self._changed:
            self._changed.wait_for(lambda: not self._open, _LAST_REPLIES_SECONDS)
            self._open.clear()
        self._transport.close()

    def _take(self, line: bytes) -> None:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            self._write(_error(None, _PARSE_ERROR, "That line is not JSON."))
            return
        match message:
            case {"method": str(), "id": str() | int() as number}:
                with self._changed:
                    if len(self._open) >= _AT_ONCE:
                        self._write(_error(number, _FAILED, f"{_AT_ONCE} requests are open."))
                        return
                    self._open.add(number)
                threading.Thread(target=self._answer, args=(message, line), daemon=True).start()
            case {"method": "notifications/cancelled", "params": {"requestId": str() | int() as n}}:
                self._close(n)
            case {"method": str()} if "id" not in message:
                pass  # With no session, the daemon has no use for a notification.
            case _:
                self._write(_error(None, _INVALID_REQUEST, "Send one request a line, no batch."))

    def _answer(self, request: JsonObject, line: bytes) -> None:
        number = request["id"]
        try:
            for reply in self._exchange(request, line):
                match request["method"], reply:
                    case "initialize", {"result": {"protocolVersion": str(version)}}:
                        self._agreed_version = version
                self._reply(number, reply if "method" in reply else {**reply, "id": number})
                if number not in self._open:
                    return
        except errors.VyreError as error:
            self._reply(number, _error(number, _FAILED, str(error)))
        finally:
            self._reply(number, _error(number, _FAILED, "Vyre ended the request with no answer."))

    def _exchange(self, request: JsonObject, line: bytes) -> Iterator[JsonObject]:
        deadline = time.monotonic() + RESTART_SECONDS
        while request["id"] in self._open:
            try:
                with self._transport.request("POST", "/mcp", line, self._mirror(request)) as reply:
                    if reply.is_stream:
                        yield from reply.events()
                        return
                    whole = _message(reply)
            except errors.Unreachable:  # Nothing was sent, so nothing is repeated.
                if time.monotonic() > deadline:
                    raise
                time.sleep(RETRY_SECONDS)
            else:
                yield whole  # Only now, so that the connection is free for the next request.
                return

    def _mirror(self, request: JsonObject) -> dict[str, str]:
        """Over HTTP, headers repeat a request's version and, in the newest, what it asks for."""
        method, mirrored = request["method"], {}
        params = request.get("params", {})
        match params:
            case {"_meta": dict(meta)} if isinstance(meta.get(_VERSION), str):
                mirrored = {"MCP-Protocol-Version": meta[_VERSION], "Mcp-Method": method}
                if isinstance(name := params.get(_NAMED_BY.get(method)), str):
                    mirrored["Mcp-Name"] = name
            case _ if self._agreed_version and method != "initialize":
                mirrored = {"MCP-Protocol-Version": self._agreed_version}
        return {**self._headers, **{name: _header(value) for name, value in mirrored.items()}}

    def _reply(self, number: Id, message: JsonObject) -> None:
        """Nothing is written for a request that has been answered or cancelled."""
        with self._changed:
            if number in self._open:
                if "method" not in message:
                    self._close(number)
                self._write(message)

    def _close(self, number: Id) -> None:
        with self._changed:
            self._open.discard(number)
            self._changed.notify_all()

    def _write(self, message: JsonObject) -> None:
        with self._changed, suppress(BrokenPipeError):
            self._sink.write(json.dumps(message, separators=(",", ":")).encode() + b"\n")
            self._sink.flush()


def _message(response: Response) -> JsonObject:
    match response.json():
        case {"jsonrpc": _} as message:
            return dict(message)
        case {"error": {"message": str(why)}}:
            raise errors.VyreError(why)
    raise errors.Unavailable(f"The reply (HTTP {response.status}) is not MCP.")


def _header(value: str) -> str:
    if _PLAIN.fullmatch(value):
        return value
    return f"=?base64?{b64encode(value.encode(errors='replace')).decode()}?="


def _error(number: Id | None, code: int, message: str) -> JsonObject:
    return {"jsonrpc": "2.0", "id": number, "error": {"code": code, "message": message}}
