"""A chat's frames: numbered without gaps, scrubbed, and announced once they are durable."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Literal

from vyre_kernel.contract import JsonObject, ModuleWork, Notifier, Row, from_json, iso_time
from vyre_modules.threads.manifest import module

PAGE = 500
_TAIL = 8  # As many as a follower that keeps up is behind.
_LAST = "coalesce((SELECT max(n) FROM thread_frames WHERE thread = ?1), 0)"
# The store picks the number as it commits, so that no rollback or race can leave a gap.
_APPEND = f"INSERT INTO thread_frames SELECT id, {_LAST} + 1, ?2, ?3, ?4 FROM threads WHERE id = ?1"
_PASSAGE = f"""INSERT INTO thread_passages (thread, n, source, speaker, text)
               SELECT id, coalesce(?2, {_LAST}), ?3, ?4, ?5 FROM threads WHERE id = ?1"""


class Bells:
    """Wakes whoever follows a chat's frames, and whoever follows the list of chats."""

    def __init__(self) -> None:
        self.changes: Notifier[str] = Notifier()
        self.sharings = 0  # How often anybody's access to any chat has changed.
        self._followers: dict[str, set[asyncio.Event]] = {}

    @contextmanager
    def follow(self, thread: str) -> Iterator[asyncio.Event]:
        bell, followers = asyncio.Event(), self._followers.setdefault(thread, set())
        followers.add(bell)
        try:
            yield bell
        finally:
            followers.remove(bell)
            if not followers:
                del self._followers[thread]

    def ring(self, thread: str) -> None:
        for bell in self._followers.get(thread, ()):
            bell.set()

    def reshared(self, thread: str) -> None:
        self.sharings += 1
        self.ring(thread)


@module.lifespan
async def bells(work: ModuleWork) -> AsyncIterator[Bells]:
    yield Bells()


def append(work: ModuleWork, thread: str, frames: Iterable[JsonObject]) -> None:
    for frame in frames:
        work.db.later(_APPEND, thread, work.now, frame["type"], work.scrubber.encode(frame)[1])
    work.db.on_commit(partial(work.use(Bells).ring, thread))


def note(work: ModuleWork, thread: str, kind: Literal["notice", "error"], message: str) -> None:
    append(work, thread, [{"type": kind, "message": message}])


def changed(work: ModuleWork, thread: str) -> None:
    """Says that what a list shows of the chat has changed."""
    work.db.on_commit(partial(work.use(Bells).changes.publish, thread))


def add_passage(
    work: ModuleWork, thread: str, source: str, speaker: str, text: str, n: int | None = None
) -> None:
    work.db.later(_PASSAGE, thread, n, source, speaker, work.scrubber.text(text))
    work.db.later("UPDATE threads SET updated = ? WHERE id = ?", work.now, thread)
    changed(work, thread)


def show_message(work: ModuleWork, thread: str, message: JsonObject) -> None:
    append(work, thread, [{"type": "message", **message}])
    files = "".join(f"\n[Attached: {file['path']}]" for file in message["files"])
    add_passage(work, thread, message["id"], message["author"]["name"], message["text"] + files)


async def read(work: ModuleWork, thread: str, after: int, most: int = PAGE) -> list[JsonObject]:
    is_tail = await last(work, thread) - after <= _TAIL
    rows = await (work.db.few if is_tail else work.db.rows)(
        "SELECT n, time, body FROM thread_frames WHERE thread = ? AND n > ? ORDER BY n LIMIT ?",
        *(thread, after, most),
    )
    return [{**from_json(body), "n": n, "time": iso_time(time)} for n, time, body in rows]


async def read_all(work: ModuleWork, thread: str, after: int) -> AsyncIterator[JsonObject]:
    while page := await read(work, thread, after):
        for frame in page:
            yield frame
        after = page[-1]["n"]


async def last(work: ModuleWork, thread: str) -> int:
    return int((await work.db.few(f"SELECT {_LAST}", thread))[0][0])


async def start_turn(work: ModuleWork, thread: str, turn: str, seat: Row | None) -> None:
    """For a turn that this transaction makes `begun`, after its message is shown."""
    work.db.later(f"UPDATE thread_turns SET first_frame = {_LAST} WHERE id = ?2", thread, turn)
    who = seat and {"agent": seat["name"], "provider": seat["title"], "model": seat["model"]}
    append(work, thread, [{"type": "turn_start", "turn": turn, **(who or {})}])
    changed(work, thread)
    work.emit("turn.started", f"threads/{thread}", turn=turn)
    if await work.db.few("SELECT 1 FROM threads WHERE id = ? AND purpose NOT NULL", thread):
        work.emit("job.turn_started", f"threads/{thread}", turn=turn)
