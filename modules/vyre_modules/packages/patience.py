"""Time limits on code that may block, and never come back."""

import asyncio
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


class Overdue(BaseException):
    """No `except Exception` in the code that it interrupts swallows it."""


async def in_own_thread(function: Callable[[], T]) -> T:
    """Unlike a pool's thread, one that hangs does not keep the daemon from stopping."""
    outcome: Future[T] = Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(function())
            except BaseException as failure:
                outcome.set_exception(failure)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)


@contextmanager
def interrupting(task: asyncio.Task[None], seconds: float) -> Iterator[None]:
    """Raises `Overdue` inside the task if it is blocking the event loop after that long."""
    if threading.current_thread() is not threading.main_thread():
        yield  # Signals reach only the main thread, which is where the daemon's loop runs.
        return

    def interrupt(number: int, frame: object) -> None:
        if asyncio.current_task() is task:
            raise Overdue

    before = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, seconds, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
