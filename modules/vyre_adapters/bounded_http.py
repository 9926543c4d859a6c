"""Serves HTTP to a caller that may be slow or hostile. Past a limit, it is cut."""

import asyncio
from collections.abc import Callable
from functools import partial
from time import monotonic

import uvicorn
from starlette.types import Send
from uvicorn.protocols.http.httptools_impl import (
    STATUS_LINE,
    HttpToolsProtocol,
    RequestResponseCycle,
)

HEAD_BYTES = 64 << 10
UNANSWERED = 8  # Requests on one connection. Clients send one, and wait.

HEAD_SECONDS = 30
BODY_STEP_BYTES, BODY_STEP_SECONDS = 64 << 10, 60  # About 9 kbit/s.
UNREAD_SECONDS = 300  # Long, since the buffers on the way hold megabytes.

# Settings for plain ASGI, with no log of requests and no trust in a proxy's headers.
plain_config = partial(
    uvicorn.Config,
    ws="none",
    lifespan="off",
    interface="asgi3",
    log_config=None,
    access_log=False,
    proxy_headers=False,
)


def reply_in_one_write(send: Send, status: int, head: bytes, body: bytes) -> bool:
    """Says whether it could. Uvicorn checks each header and writes twice: a tenth of a call."""
    cycle = getattr(send, "__self__", None)
    if not isinstance(cycle, RequestResponseCycle) or cycle.scope["method"] != "POST":
        return False
    if cycle.response_started or cycle.disconnected or cycle.flow.write_paused:
        return False
    if not cycle.keep_alive or cycle.waiting_for_100_continue:
        return False
    cycle.response_started = cycle.response_complete = True
    length = b"content-length: %d\r\n\r\n" % len(body)
    cycle.transport.write(b"".join((STATUS_LINE[status], head, length, body)))
    cycle.message_event.set()
    cycle.on_response()
    return True


class BoundedProtocol(HttpToolsProtocol):
    """Bounds the memory that one connection takes."""

    _head = 0  # Bytes since the parser last finished a part.
    _unanswered: tuple[RequestResponseCycle, ...] = ()

    def connection_lost(self, exc: Exception | None) -> None:
        for cycle in self._unanswered:  # Uvicorn tells only the newest.
            cycle.disconnected = not cycle.response_complete
            cycle.message_event.set()
        super().connection_lost(exc)
        # A request refers back to this. Left so, both would stay until a rare full collection.
        self._unset_keepalive_if_required()
        self.pipeline.clear()
        self._unanswered = ()
        self.cycle = None  # type: ignore[assignment]

    def data_received(self, data: bytes) -> None:
        self._head += len(data)
        super().data_received(data)
        if self._head > HEAD_BYTES:
            self.transport.abort()

    def on_headers_complete(self) -> None:
        self._head = 0
        earlier = self._unanswered
        while earlier and earlier[0].response_complete:  # They are answered in order.
            earlier = earlier[1:]
        if len(earlier) >= UNANSWERED:
            self.transport.abort()
        else:
            super().on_headers_complete()
            self._unanswered = (*earlier, self.cycle)

    def on_body(self, body: bytes) -> None:
        self._head = 0
        super().on_body(body)


class _Deadline:
    """It only moves later, so one timer serves many requests, and looks again when it rings."""

    def __init__(self, missed: Callable[[], None]) -> None:
        self._missed: Callable[[], None] | None = missed
        self._timer: asyncio.TimerHandle | None = None
        self.due: float | None = None

    def set(self, seconds: float) -> None:
        self.due = monotonic() + seconds
        if self._timer is None and self._missed:
            self._timer = asyncio.get_running_loop().call_later(seconds, self._ring)

    def cancel(self) -> None:
        """For good. It lets go of the connection, which can then be freed at once."""
        self._missed = None
        if self._timer:
            self._timer.cancel()

    def _ring(self) -> None:
        self._timer = None
        if self.due is None or self._missed is None:
            return
        if (left := self.due - monotonic()) > 0:
            self.set(left)
        else:
            self._missed()


class PacedProtocol(BoundedProtocol):
    """Also bounds each wait for the caller: for a head, for a body, and for it to read."""

    _step = 0  # Bytes of the body since its deadline was set.

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._for_head, self._for_reader = _Deadline(transport.abort), _Deadline(transport.abort)
        self._for_body = _Deadline(self._body_is_late)
        self._for_head.set(HEAD_SECONDS)

    def connection_lost(self, exc: Exception | None) -> None:
        for deadline in (self._for_head, self._for_body, self._for_reader):
            deadline.cancel()
        super().connection_lost(exc)

    def on_headers_complete(self) -> None:
        self._for_head.due = None
        self._await_step()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._step += len(body)
        if self._step >= BODY_STEP_BYTES:
            self._await_step()
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._for_body.due = None
        super().on_message_complete()

    def on_response_complete(self) -> None:
        if self.pipeline:
            super().on_response_complete()
        elif not self.transport.is_closing():  # Uvicorn would make a timer for each request.
            self.flow.resume_reading()
            self._for_head.set(self.timeout_keep_alive + HEAD_SECONDS)

    def pause_writing(self) -> None:
        self._for_reader.set(UNREAD_SECONDS)
        super().pause_writing()

    def resume_writing(self) -> None:
        self._for_reader.due = None
        super().resume_writing()

    def _await_step(self) -> None:
        self._step = 0
        self._for_body.set(BODY_STEP_SECONDS)

    def _body_is_late(self) -> None:
        if self.flow.read_paused:  # It is this end that is slow.
            self._await_step()
        else:
            self.transport.abort()
