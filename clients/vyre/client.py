"""Calls tools over HTTP."""

import json
import math
import os
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import BinaryIO, Self, cast
from urllib.parse import quote

from vyre import errors
from vyre.endpoints import Local, Remote, locate
from vyre.home import Home
from vyre.login import Login
from vyre.replies import UNDER_WAY, Hold, JsonObject, Reply
from vyre.transport import CHUNK_BYTES, Body, Response, Transport, bearer

Arguments = Mapping[str, object] | None
Content = Body | BinaryIO

PATIENCE = 120  # The seconds for which `wait` and `follow` bear with a daemon that is away.
RESTART_SECONDS = 30  # How long a start may take.
RETRY_SECONDS = 0.2
_LONGEST_WAIT = 50


class Client:
    """`url` and `key` default to VYRE_URL and VYRE_KEY, then to `vyre login`, then to the home."""

    def __init__(self, url: str | None = None, key: str | None = None) -> None:
        self.transport = Transport(locate(url))
        # An empty key is a mistake, and must not turn an agent into the owner.
        self._key = os.environ.get("VYRE_KEY") if key is None else key

    @classmethod
    def of_home(cls, home: Home) -> Self:
        """The CLI of this home, whatever the environment names."""
        client = cls.__new__(cls)
        client.transport, client._key = Transport(Local(home)), None
        return client

    def call(
        self, tool: str, arguments: Arguments = None, *, idempotency_key: str | None = None
    ) -> Reply:
        """Gives the result, or the hold if a person must approve the call."""
        with self.open(tool, arguments, idempotency_key=idempotency_key) as response:
            if response.is_stream or response.is_file:
                method = "stream" if response.is_stream else "download"
                raise errors.Invalid(f"{tool} does not answer in JSON. Use `{method}`.")
            return Reply(response.json())

    def wait(self, hold: str, timeout: float = math.inf, *, patience: float = PATIENCE) -> Hold:
        """The hold once it is decided and has run, a try is refused, or `timeout` seconds pass."""
        deadline, absence = time.monotonic() + timeout, _Absence(patience)
        first = seen = cast(Hold, self.call("gate.get", {"id": hold}).result)
        pause = 0.0
        while _undecided(seen, first) and (left := deadline - time.monotonic()) > 0:
            time.sleep(pause)
            pause = RETRY_SECONDS  # A daemon that is stopping answers at once.
            try:
                reply = self.call("gate.wait", {"id": hold, "seconds": min(left, _LONGEST_WAIT)})
                seen = cast(Hold, reply.result)
                absence.end()
            except errors.Unavailable as error:
                absence.bear(error)
        return seen

    def pages(
        self, tool: str, field: str, arguments: Arguments = None
    ) -> Generator[JsonObject, None, None]:
        """Each item under `field` of a list tool, following its cursor."""
        asked = dict(arguments or {})
        while True:
            page = self.call(tool, asked).result
            yield from page[field]
            if not page.get("cursor"):
                return
            asked["cursor"] = page["cursor"]

    def stream(self, tool: str, arguments: Arguments = None) -> Generator[JsonObject, None, None]:
        """Each item of a streaming tool, as it comes, until the connection ends."""
        with self._open_stream(tool, arguments) as items:
            yield from items

    def follow(
        self, tool: str, arguments: Arguments = None, *, patience: float = PATIENCE
    ) -> Generator[JsonObject, None, None]:
        """`stream`, across lost connections and restarts. A chat's or the log's items come once."""
        if not tool.endswith((".watch", ".follow")):
            raise errors.Invalid(f"{tool} cannot be resumed. Use `stream`.")
        asked, absence = dict(arguments or {}), _Absence(patience)
        if tool == "log.watch" and asked.get("after") is None:
            asked["after"] = self.call("log.list", {"limit": 1}).result["size"]
        while True:
            try:
                with self._open_stream(tool, asked) as items:
                    absence.end()
                    for item in items:
                        asked |= _place(tool, item)
                        yield item
            except errors.Unavailable as error:
                absence.bear(error)
            time.sleep(RETRY_SECONDS)

    def download(self, tool: str, arguments: Arguments = None) -> Generator[bytes, None, None]:
        """The file that a tool answers with, in pieces. One that is cut short raises."""
        with self.open(tool, arguments) as response:
            if not response.is_file:
                raise errors.Invalid(f"{tool} does not answer with a file.")
            yield from response.chunks()

    def upload(
        self,
        tool: str,
        arguments: Arguments,
        content: Content,
        *,
        idempotency_key: str | None = None,
    ) -> Reply:
        """Calls a tool that takes a file: bytes, an open file, or its pieces."""
        path = f"/v1/upload/{quote(tool, safe='')}?args={quote(_encode(arguments), safe='')}"
        if hasattr(content, "read"):
            content = iter(partial(content.read, CHUNK_BYTES), b"")
        with self._post(path, content, "application/octet-stream", idempotency_key) as response:
            return Reply(response.json())

    def open(
        self, tool: str, arguments: Arguments = None, *, idempotency_key: str | None = None
    ) -> AbstractContextManager[Response]:
        """The unread reply of any tool, for a caller that does not know which sort it gives."""
        path = f"/v1/call/{quote(tool, safe='', errors='replace')}"
        return self._post(path, _encode(arguments), "application/json", idempotency_key)

    def close(self) -> None:
        self.transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @contextmanager
    def _open_stream(self, tool: str, arguments: Arguments) -> Iterator[Iterator[JsonObject]]:
        with self.open(tool, arguments) as response:
            if not response.is_stream:
                raise errors.Invalid(f"{tool} does not answer with a stream.")
            yield response.events()

    @contextmanager
    def _post(self, path: str, body: Body, media_type: str, key: str | None) -> Iterator[Response]:
        headers = {**bearer(self._credential()), "Content-Type": media_type}
        if key is not None:
            if not (key.isascii() and key.isprintable()):
                raise errors.Invalid("idempotency_key: use printable ASCII characters")
            headers["Idempotency-Key"] = key
        with self.transport.request("POST", path, body, headers) as response:
            if response.status not in (200, 202):
                raise response.error()
            yield response

    def _credential(self) -> str:
        endpoint = self.transport.endpoint
        if self._key is None and isinstance(endpoint, Local):
            self._key = endpoint.home.token()
        elif self._key is None and (login := Login.load()) and Remote(login.url) == endpoint:
            self._key = login.key
        if not self._key:
            raise errors.NoCredential(
                "There is no key. Run `vyre login URL`, or set VYRE_KEY (see `vyre keys add`)."
            )
        return self._key.strip()


class _Absence:
    """For how long the daemon has been away."""

    def __init__(self, patience: float) -> None:
        self._patience, self._since = patience, math.inf

    def bear(self, error: errors.Unavailable) -> None:
        self._since = min(self._since, time.monotonic())
        if time.monotonic() - self._since >= self._patience:
            raise error

    def end(self) -> None:
        self._since = math.inf


def _place(tool: str, item: JsonObject) -> JsonObject:
    """The arguments with which a stream goes on after this item."""
    match tool, item:
        case "threads.follow", {"n": number}:
            return {"after": number}
        case "log.watch", {"events": [*_, {"seq": number}]}:
            return {"after": number}
    return {}


def _encode(arguments: Arguments) -> bytes:
    # A lone surrogate goes as its escape, for the daemon to refuse.
    text = json.dumps(dict(arguments or {}), ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace")


def _undecided(hold: Hold, first: Hold) -> bool:
    refused = "error" in hold and hold["updated"] != first["updated"]
    return hold["state"] in UNDER_WAY or (hold["state"] == "held" and not refused)
