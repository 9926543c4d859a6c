"""What all drivers share: turns, questions and tools that always come to an end.

A driver's frames, writes and state depend only on its earlier state and what it is fed. So a
restarted daemon feeds the same entries to the stored state, and gets the same result.
"""

import json
import re
from abc import ABC, abstractmethod
from typing import Literal

import msgspec
from msgspec import Struct

from vyre_adapters.sessions import frames
from vyre_adapters.sessions.drivers.fields import Json, number
from vyre_adapters.sessions.frames import Cause, Frame, Outcome, Prompt, ToolKind
from vyre_adapters.sessions.interface import Answer, Command, Interrupt, Stop, Turn
from vyre_adapters.untrusted_json import parse_untrusted
from vyre_kernel.contract import VyreError

RequestId = int | str

OUTPUT_CHARACTERS = 100_000
MESSAGE_CHARACTERS = 2000
UNKNOWN_KINDS = 10  # How many different unknown events one process may report.

_DEFERRED = (
    "This is Vyre, and no answer yet. Your question now waits for a person. Do not guess or ask"
    " again. End your turn: their answer comes to you as a later message."
)
_CAUSES: tuple[tuple[Cause, str, str], ...] = (
    ("context", r"does not fit|prompt is too long", "The model's context is full."),
    ("key", r"\b401\b|authenticat|unauthorized", "The provider rejected the key."),
    ("rate_limit", r"\b429\b|rate.?limit|usage.?limit", "A rate or usage limit was reached."),
)


class Asked(Struct):
    request: RequestId
    permission: bool
    context: Json  # What the driver needs to word the reply.


class State(Struct, omit_defaults=True):
    run: str  # Names the process.
    provider: str
    model: str = ""
    ask_first: bool = False
    unattended: bool = False
    conversation: str = ""  # The provider's name for it.
    resumable: bool = False
    forgot: bool = False  # It could not resume, so its turns are for the next process.
    phase: Literal["starting", "ready", "stopping", "ended"] = "starting"
    turn: str | None = None
    unsent: Turn | None = None  # The current turn, while the provider starts.
    queued: list[Turn] = []
    interrupted: bool = False
    failed: bool = False
    questions: dict[str, Asked] = {}
    tools: dict[str, Json] = {}  # Those under way, with what the driver remembers of each.
    announced: dict[str, Json] = {}  # Tools whose input is yet to come.
    sees_images: bool = True
    counted: tuple[int, int, int] = (0, 0, 0)  # Where a provider gives running totals.
    block: int = 0
    speaking: str = ""
    unsettled: list[int] = []  # The blocks of the reply that is being streamed.
    written: int = 0
    asked: int = 0
    unknown: list[str] = []
    notes: dict[str, str] = {}  # The driver's own, for one turn.


class Driver(ABC):
    def __init__(self, state: State) -> None:
        self.state = state
        self.frames: list[Frame] = []
        self.writes: list[tuple[int, bytes]] = []

    @abstractmethod
    def greet(self) -> None:
        """Begins the handshake, which ends in `ready`."""

    @abstractmethod
    def prompt(self, turn: Turn) -> None: ...

    @abstractmethod
    def cancel(self) -> None: ...

    @abstractmethod
    def reply(self, asked: Asked, answer: Answer) -> None: ...

    @abstractmethod
    def handle(self, event: Json) -> None: ...

    def read(self, line: bytes) -> None:
        """Takes a line of the provider's output."""
        event = _parsed(line)
        if isinstance(event, dict):
            self.handle(event)
        elif line.strip():
            self.unknown("a line that is not a JSON object")

    def obey(self, command: Command) -> None:
        state = self.state
        match command:
            case Turn() if not state.forgot:
                state.queued.append(command)
                self._advance()
            case Answer() if command.question in state.questions:
                self._answer(command)
            case Interrupt() if state.unsent:
                self.end_turn("interrupted")
            case Interrupt() if state.turn is not None and not state.interrupted:
                state.interrupted = True
                self.cancel()
            case Stop() if state.phase in ("starting", "ready"):
                if command.stalled and not state.interrupted:
                    self.error("It stopped answering, so Vyre ended it.", "stalled")
                state.phase = "stopping"

    def exited(self, why: str) -> None:
        """The process is gone. Ends all that was under way."""
        state = self.state
        expected = state.phase in ("stopping", "ended")
        if not expected:
            self.error(f"{state.provider} stopped. {why}", "crashed")
        state.phase = "ended"
        self.end_turn("interrupted" if expected else "failed")

    def write(self, message: Json) -> None:
        self.state.written += 1
        self.writes.append((self.state.written, msgspec.json.encode(message)))

    def ready(self) -> None:
        state = self.state
        if state.phase == "starting":
            state.phase = "ready"
            if turn := state.unsent:
                state.unsent = None
                self.prompt(turn)

    def give_up(self, message: str) -> None:
        """The handshake failed."""
        self.error(message)
        self.state.phase = "stopping"

    def forget(self) -> None:
        """Gives up its turns unended, since their text leaves out what was said before."""
        state = self.state
        if not self.resuming:  # A turn that it has begun must not be run again.
            return
        state.conversation, state.resumable, state.forgot = "", False, True
        state.turn, state.unsent, state.queued, state.phase = None, None, [], "stopping"
        message = f"{state.provider} could not resume, so it starts anew and is told what was said."
        self.frames.append(frames.Notice(message, forgot=True))

    @property
    def resuming(self) -> bool:
        return self.state.phase == "starting" and self.state.resumable

    def say(self, kind: type[frames.Text | frames.Thinking], text: str, passage: str = "") -> None:
        state, speaking = self.state, f"{kind.__name__} {passage}"
        if text:
            if speaking != state.speaking:
                state.speaking = speaking
                state.block += 1
                state.unsettled.append(state.block)
            self.frames.append(kind(text, state.block))

    def settle(self) -> None:
        """What has been said so far stands."""
        self.state.unsettled = []

    def retract(self) -> None:
        """The reply was cut off, and the provider drops it."""
        if self.state.unsettled:
            self.frames.append(frames.Retract(tuple(self.state.unsettled)))
        self.state.speaking = ""
        self.settle()

    def start_tool(self, id: str, name: str, kind: ToolKind, input: Json, title: str = "") -> None:
        if id not in self.state.tools:
            self.settle()
            self.state.tools[id], self.state.speaking = {}, ""
            self.frames.append(frames.ToolStart(id, name, kind, title or name, input))

    def end_tool(self, id: str, output: str, *, failed: bool) -> None:
        if self.state.tools.pop(id, None) is not None:
            self.frames.append(frames.ToolEnd(id, _cut(output, OUTPUT_CHARACTERS), failed))

    def ask_permission(self, request: RequestId, title: str, input: Json, context: Json) -> None:
        asked = Asked(request, True, context)
        if self.state.ask_first:
            self.frames.append(frames.Question(self._wait(asked), "permission", title, input))
        else:
            self.reply(asked, Answer(""))

    def ask(self, request: RequestId, prompts: list[Prompt], context: Json) -> None:
        id, title = self._wait(Asked(request, False, context)), " ".join(p.text for p in prompts)
        deferred = self.state.unattended
        self.frames.append(frames.Question(id, "question", title, {}, tuple(prompts), deferred))
        if deferred:
            replies = {prompt.id: [_DEFERRED] for prompt in prompts}
            self.reply(self.state.questions.pop(id), Answer(id, replies=replies))

    def withdraw(self, request: object) -> None:
        for id, asked in list(self.state.questions.items()):
            if asked.request == request:
                del self.state.questions[id]
                self.frames.append(frames.QuestionEnd(id, "withdrawn"))

    def count(self, input: object, output: object, cached: object) -> None:
        usage = frames.Usage(number(input), number(output), number(cached))
        if usage != frames.Usage():
            self.frames.append(usage)

    def notice(self, message: str) -> None:
        self.state.speaking = ""
        self.frames.append(frames.Notice(_cut(message, MESSAGE_CHARACTERS)))

    def error(self, message: str, cause: Cause = "provider") -> None:
        """Reports a turn's first error. Providers tend to repeat it."""
        if self.state.failed:
            return
        self.state.failed = self.state.turn is not None
        message = _cut(message, MESSAGE_CHARACTERS)
        for known, pattern, words in _CAUSES:
            if cause == "provider" and re.search(pattern, message, re.IGNORECASE):
                cause, message = known, f"{words} {message}"
        self.frames.append(frames.Error(cause, message))

    def unknown(self, kind: object) -> None:
        name, seen = str(kind)[:80], self.state.unknown
        if name not in seen and len(seen) < UNKNOWN_KINDS:
            seen.append(name)
            self.notice(f"Skipped something from {self.state.provider} that is unknown: {name}.")

    def end_turn(self, outcome: Outcome) -> None:
        self._close_turn(outcome)
        self._advance()

    def _close_turn(self, outcome: Outcome) -> None:
        state = self.state
        for asked in list(state.questions.values()):
            self.withdraw(asked.request)
        for id in list(state.tools):
            self.end_tool(id, "The turn ended before this did.", failed=True)
        if state.turn is not None:
            if state.failed or state.interrupted:
                outcome = "failed" if state.failed else "interrupted"
            unheard = outcome == "interrupted" and not state.resumable
            self.frames.append(frames.TurnEnd(state.turn, outcome, unheard))
        state.turn = state.unsent = None
        state.interrupted = state.failed = False
        state.speaking, state.notes, state.announced = "", {}, {}
        self.settle()

    def _advance(self) -> None:
        state = self.state
        while state.turn is None and state.queued:
            turn = state.queued.pop(0)
            state.turn = turn.id
            self.frames.append(frames.TurnStart(turn.id))
            if state.phase == "ready":
                self.prompt(turn)
            elif state.phase == "ended":
                self.error("The session ended before this message. Send it again.", "crashed")
                self._close_turn("failed")
            else:
                state.unsent = turn

    def _wait(self, asked: Asked) -> str:
        self.settle()
        self.state.asked += 1
        id = f"{self.state.run}-{self.state.asked}"
        self.state.questions[id] = asked
        return id

    def _answer(self, answer: Answer) -> None:
        asked = self.state.questions.pop(answer.question)
        yes: Literal["allowed", "answered"] = "allowed" if asked.permission else "answered"
        self.frames.append(frames.QuestionEnd(answer.question, yes if answer.allow else "denied"))
        self.reply(asked, answer)


def _parsed(line: bytes) -> object:
    try:
        # JavaScript cuts long text between the halves of an emoji, and UTF-8 has no such halves.
        value = json.loads(line.decode(errors="replace"))
        return parse_untrusted(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError, VyreError):
        return None


def _cut(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    left_out = f"\n[{len(text) - limit} characters left out]\n"
    return text[: limit // 2] + left_out + text[-limit // 2 :]


def as_prose(text: str) -> str:
    """A leading slash would make a message one of the provider's commands, such as /allow-all."""
    return f"The message is:\n{text}" if text.lstrip().startswith("/") else text
