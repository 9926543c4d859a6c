"""A conversation, and its copy in HOME: one line for each message, written as it happens."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from pydantic_ai.messages import (
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)

from vyre_engine import limits

UNFINISHED = (
    "This call was interrupted. It may have done all, some or none of its work."
    " Check before you repeat it."
)


@dataclass
class History:
    path: Path | None = None  # A sub-agent's is not kept.
    messages: list[ModelMessage] = field(default_factory=list)
    budget: int = limits.WINDOW_TOKENS  # Less, once a model has refused a prompt as too long.
    start: int = 0  # Of the last window.
    images_from: int = 0  # The model has refused the images in the messages before this one.

    @classmethod
    def create(cls, path: Path) -> "History":
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        return cls(path)

    @classmethod
    def load(cls, path: Path) -> "History":
        *lines, torn = path.read_bytes().split(b"\n")
        messages = [one for line in lines for one in ModelMessagesTypeAdapter.validate_json(line)]
        if torn:  # The process died while it wrote this line.
            os.truncate(path, path.stat().st_size - len(torn))
        return cls(path, messages)

    def add(self, message: ModelMessage) -> None:
        if self.path:
            line = ModelMessagesTypeAdapter.dump_json([message]) + b"\n"
            with self.path.open("ab") as file:
                file.write(line)
                file.flush()
                os.fdatasync(file)
        self.messages.append(message)

    def begin_turn(self, content: list[UserContent]) -> None:
        """First answers the calls that the last turn left open, as every API demands."""
        answered: set[str] = set()
        for message in reversed(self.messages):
            if isinstance(message, ModelResponse):
                self._close(message, answered)
                break
            answered.update(p.tool_call_id for p in message.parts if isinstance(p, ToolReturnPart))
        self.add(ModelRequest([UserPromptPart(content)]))

    def _close(self, reply: ModelResponse, answered: set[str]) -> None:
        parts = [
            ToolReturnPart(call.tool_name, UNFINISHED, call.tool_call_id, outcome="interrupted")
            for call in reply.tool_calls
            if call.tool_call_id not in answered
        ]
        if parts:
            self.add(ModelRequest(parts))
