"""A line to type in, which gives way when there is news and keeps what was typed."""

import readline
import signal
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress

from vyre.errors import VyreError

_AGAIN_SECONDS = 0.1  # Readline misses a signal that comes while it is drawing.


class _News(Exception):
    pass


class Prompt:
    def __init__(self, news: Iterable[int]) -> None:
        """`news` gives rising numbers. It is read on another thread."""
        self._newest, self._typed = 0, ""
        self._shown: int | None = None  # While it waits for a line: the newest that was shown.
        signal.signal(signal.SIGUSR1, self._give_way)
        readline.set_startup_hook(lambda: readline.insert_text(self._typed))
        if sys.stdin.isatty():
            threading.Thread(target=self._watch, args=[news], daemon=True).start()

    def read(self, shown: int) -> str:
        """A line, or an empty one as soon as there is news after `shown`."""
        print()
        try:
            self._shown = shown
            if self._is_behind():
                self._shown = None
                return ""
            line = input("> ")
            self._shown, self._typed = None, ""
        except _News:
            print("\r\x1b[K", end="", flush=True)
            return ""
        return line

    def _is_behind(self) -> bool:
        shown = self._shown
        return shown is not None and self._newest > shown

    def _watch(self, news: Iterable[int]) -> None:
        main = threading.main_thread().ident
        assert main
        with suppress(VyreError):  # The next call from the main thread reports it.
            for self._newest in news:
                while self._is_behind():
                    signal.pthread_kill(main, signal.SIGUSR1)
                    time.sleep(_AGAIN_SECONDS)

    def _give_way(self, *received: object) -> None:
        if self._is_behind():
            self._shown, self._typed = None, readline.get_line_buffer()
            raise _News
