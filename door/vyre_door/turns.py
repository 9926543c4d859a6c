"""Keeps one agent from taking the whole daemon.

The event loop, the database's readers and the threads all serve in order of arrival, so a person
would wait behind all that an agent has under way, at each step. An agent's calls wait here instead.
"""

import asyncio
from collections import deque
from time import monotonic

from vyre_kernel import limits

_PRESENT_SECONDS = 0.2  # After a person's call, the next is likely: a page makes several.
_LONGEST_SECONDS = 2  # A call that takes longer is waiting for something, and loses its place.


class Turns:
    def __init__(self) -> None:
        self._lines: dict[str, _Line] = {}
        self._person_until = 0.0

    def saw_person(self) -> None:
        self._person_until = monotonic() + _PRESENT_SECONDS

    def person_since(self, moment: float) -> bool:
        return self._person_until > moment

    async def take(self, asker: str, *, reads: bool, large: bool) -> "Turn | None":
        """Small writes need no turn while no person works, so that many can share one commit."""
        now = monotonic()
        yields = large or self._person_until > now
        if not (reads or yields):
            return None
        if (line := self._lines.get(asker)) is None:
            line = self._lines[asker] = _Line()
        turn = Turn(self, line, now)
        try:
            if len(line.working) >= limits.CALLS_AT_ONCE:
                await line.wait(turn)
            else:
                line.working.append(turn)
                if yields:  # Work that never waits would otherwise keep the loop to itself.
                    await asyncio.sleep(0)
        except BaseException:
            turn.end()
            raise
        return turn


class Turn:
    __slots__ = ("_line", "_turns", "since")

    def __init__(self, turns: Turns, line: "_Line", since: float) -> None:
        self._turns, self._line, self.since = turns, line, since

    def end(self) -> None:
        """While a person works, the place then stays empty for as long as it was used."""
        line = self._line
        if line.waiting and self._turns.person_since(self.since):
            asyncio.get_running_loop().call_later(monotonic() - self.since, line.leave, self)
        else:
            line.leave(self)


class _Line:
    """One agent's or Flow's calls."""

    def __init__(self) -> None:
        self.working: list[Turn] = []
        self.waiting: deque[tuple[Turn, asyncio.Future[None]]] = deque()
        self._timer: asyncio.TimerHandle | None = None

    async def wait(self, turn: Turn) -> None:
        called = asyncio.get_running_loop().create_future()
        self.waiting.append((turn, called))
        self._watch_oldest()
        await called

    def leave(self, turn: Turn) -> None:
        if turn in self.working:
            self.working.remove(turn)
        while self.waiting and len(self.working) < limits.CALLS_AT_ONCE:
            following, called = self.waiting.popleft()
            if not called.cancelled():
                following.since = monotonic()
                self.working.append(following)
                called.set_result(None)

    def _watch_oldest(self) -> None:
        if self.waiting and self._timer is None:
            oldest = self.working[0]
            left = oldest.since + _LONGEST_SECONDS - monotonic()
            self._timer = asyncio.get_running_loop().call_later(left, self._overdue, oldest)

    def _overdue(self, turn: Turn) -> None:
        self._timer = None
        self.leave(turn)
        self._watch_oldest()
