"""Stores what a session gives: each batch of frames together with the cursor that follows it."""

from typing import Any

import msgspec

from vyre_adapters.sessions import frames
from vyre_adapters.sessions.interface import Batch
from vyre_kernel.contract import JsonObject, ModuleWork, Row, Scrubber, from_json, to_json
from vyre_modules.threads import journal

_ASK = """INSERT OR IGNORE INTO thread_questions SELECT id, ?2, ?3, ?4, ?5, ?6, NULL
          FROM threads WHERE id = ?1"""
# Frames may come from somebody's computer, so they reach no other seat's turn.
_STARTED = "UPDATE thread_turns SET state = 'started' WHERE id = ? AND seat = ?"
_ENDED = "UPDATE thread_turns SET state = 'ended', outcome = ? WHERE id = ? AND seat = ?"
# -1 marks a provider that lacks the conversation, until its next turn has brought all of it.
_LOST = "UPDATE thread_seats SET seen = -1 WHERE id = ?"
_BROUGHT = "UPDATE thread_seats SET seen = 0 WHERE id = ? AND seen = -1"
_HANDED_BACK = "UPDATE thread_turns SET state = 'begun' WHERE seat = ? AND state = 'started'"
_LEAVE_BEHIND = """UPDATE thread_seats SET seen = coalesce(
                   (SELECT max(id) FROM thread_passages WHERE thread = ?), 0) WHERE id = ?"""


class Recorder:
    def __init__(self, seat: Row) -> None:
        self._thread, self._seat, self._session = seat["thread"], seat["id"], seat["session"]
        # The end of a passage, kept back because it may be the start of a secret.
        self._unfinished: JsonObject | None = from_json(seat["unfinished"] or b"null")

    def record(self, work: ModuleWork, batch: Batch) -> None:
        shown: list[JsonObject] = []
        for frame in _joined(batch.frames):
            told: dict[str, Any] = msgspec.to_builtins(frame)
            if isinstance(frame, frames.Text | frames.Thinking):
                shown += self._continue(work.scrubber, told)
                continue
            if self._unfinished and not isinstance(frame, frames.Usage):
                shown.append(self._unfinished)
                self._unfinished = None
            self._track(work, frame, told)
            if not isinstance(frame, frames.TurnStart | frames.TurnEnd):
                shown.append(told)
        if shown:
            journal.append(work, self._thread, shown)
        work.db.later(
            "UPDATE thread_seats SET cursor = ?, unfinished = ? WHERE id = ? AND session = ?",
            work.scrubber.text(batch.cursor),
            *(to_json(self._unfinished), self._seat, self._session),
        )

    def _continue(self, scrubber: Scrubber, piece: JsonObject) -> list[JsonObject]:
        before, text, kept = [], piece["text"], self._unfinished
        if kept and (kept["type"], kept["block"]) == (piece["type"], piece["block"]):
            text = kept["text"] + text
        elif kept:
            before.append(kept)
        safe, rest = scrubber.split(text)
        self._unfinished = {**piece, "text": rest} if rest else None
        return [*before, {**piece, "text": safe}] if safe else before

    def _track(self, work: ModuleWork, frame: frames.Frame, told: JsonObject) -> None:
        later, resource = work.db.later, f"threads/{self._thread}"
        match frame:
            case frames.TurnStart():
                later(_STARTED, frame.turn, self._seat)
                later(_BROUGHT, self._seat)
            case frames.TurnEnd():
                later(_ENDED, frame.outcome, frame.turn, self._seat)
                if frame.unheard:
                    later(_LOST, self._seat)
            case frames.ToolStart() if frame.kind != "vyre":  # The door logs Vyre's own.
                work.emit("session.tool_used", resource, tool=frame.name, kind=frame.kind)
            case frames.Question():
                body = work.scrubber.encode(told)[1]
                later(_ASK, self._thread, frame.id, self._seat, body, work.now, frame.deferred)
                facts = {"question": frame.id, "kind": frame.kind, "deferred": frame.deferred}
                work.emit("question.asked", resource, **facts)
                work.emit("attention.needed", resource, people=[work.chain.person])
                journal.changed(work, self._thread)
            case frames.QuestionEnd():
                answered = "DELETE FROM thread_questions WHERE thread = ? AND id = ?"
                later(answered, self._thread, frame.id)
                work.emit("question.ended", resource, question=frame.id, outcome=frame.outcome)
                journal.changed(work, self._thread)
            case frames.Error(cause="context"):  # Carried over, it would fail each later turn.
                later(_LEAVE_BEHIND, self._thread, self._seat)
            case frames.Notice(forgot=True):
                later(_LOST, self._seat)
                later(_HANDED_BACK, self._seat)


def _joined(given: list[frames.Frame]) -> list[frames.Frame]:
    """Pieces of one passage that came together are stored as one."""
    joined: list[frames.Frame] = []
    for frame in given:
        last = joined[-1] if joined else None
        if (
            isinstance(frame, frames.Text | frames.Thinking)
            and isinstance(last, frames.Text | frames.Thinking)
            and (type(last), last.block) == (type(frame), frame.block)
        ):
            joined[-1] = type(frame)(last.text + frame.text, frame.block)
        else:
            joined.append(frame)
    return joined
