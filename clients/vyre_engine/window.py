"""Chooses the part of a conversation that a model is sent. Pure functions.

1. The choice depends only on the messages and the budget.
2. A window never begins at a tool's result, so no result loses its call.
3. Its start stays put until the budget is passed, and then moves on by half the budget. Between
   two moves each prompt extends the one before it, which is what a provider's cache needs.
4. The message that began the turn in which the window starts is always sent.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, groupby
from typing import Any

from pydantic_ai.messages import (
    BinaryContent,
    ModelMessage,
    ModelRequest,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from vyre_engine import limits

LEFT_OUT = "[Earlier parts of this conversation are left out, to make room.]"
REFUSED = "[An image is left out here, because the model's service refused it.]"
_BYTES_PER_TOKEN = 3  # Code and JSON have fewer than prose's four.
_PART_TOKENS = 10


def tokens(message: ModelMessage) -> int:
    """An estimate that is the same for every model."""
    total = 0
    for part in message.parts:
        total += _PART_TOKENS
        if isinstance(part, ToolCallPart):
            total += _tokens(part.args_as_json_str())
        elif isinstance(part, TextPart | ThinkingPart | ToolReturnPart | UserPromptPart):
            total += _tokens(part.content)
    return total


def _tokens(content: object) -> int:
    if isinstance(content, BinaryContent):
        return max(limits.IMAGE_TOKENS, len(content.data) // limits.IMAGE_BYTES_PER_TOKEN)
    if isinstance(content, list):
        return sum(map(_tokens, content))
    return len(str(content).encode()) // _BYTES_PER_TOKEN


def without_images(message: ModelMessage) -> ModelMessage:
    if not isinstance(message, ModelRequest):
        return message
    parts = [
        replace(part, content=_unseen(part.content))
        if isinstance(part, UserPromptPart | ToolReturnPart)
        else part
        for part in message.parts
    ]
    return replace(message, parts=parts)


def _unseen(content: Any) -> Any:
    if isinstance(content, list):
        return list(map(_unseen, content))
    return REFUSED if isinstance(content, BinaryContent) else content


def _is_prompt(message: ModelMessage) -> bool:
    return any(isinstance(part, UserPromptPart) for part in message.parts)


def _is_result(message: ModelMessage) -> bool:
    return any(isinstance(part, ToolReturnPart) for part in message.parts)


def start_of(messages: Sequence[ModelMessage], budget: int) -> int:
    # For each message: the tokens before it, and the index of the prompt that began its turn.
    before = [0, *accumulate(map(tokens, messages))]
    turns = list(accumulate((n if _is_prompt(one) else 0 for n, one in enumerate(messages)), max))
    starts = [index for index, message in enumerate(messages) if not _is_result(message)]

    def size(start: int, end: int) -> int:
        prompt = turns[start]
        kept = before[prompt + 1] - before[prompt] if prompt < start else 0
        return kept + before[end] - before[start]

    def suits(start: int, end: int) -> bool:
        # Only the newest turn is ever cut in the middle.
        return turns[start] in (start, turns[end - 1]) and size(start, end) <= budget // 2

    chosen = 0
    for last, end in enumerate([*starts[1:], len(messages)]):
        if size(starts[chosen], end) > budget:
            while chosen < last and not suits(starts[chosen], end):
                chosen += 1
    return starts[chosen]


def window(messages: Sequence[ModelMessage], start: int) -> list[ModelMessage]:
    kept = list(messages[start:])
    if start and not _is_prompt(kept[0]):
        kept.insert(0, next(filter(_is_prompt, reversed(messages[:start]))))
    if len(kept) < len(messages):
        kept.insert(0, ModelRequest([UserPromptPart(LEFT_OUT)]))
    joined: list[ModelMessage] = []
    for kind, run in groupby(kept, lambda message: message.kind):
        if kind == "request":  # The results of one reply's calls travel as one message.
            parts = [part for one in run if isinstance(one, ModelRequest) for part in one.parts]
            joined.append(ModelRequest(parts))
        else:
            joined += run
    return joined
