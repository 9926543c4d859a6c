"""What every provider's events become. `msgspec.to_builtins` gives a frame as JSON, with `type`."""

from typing import Any, Literal

from msgspec import Struct

ToolKind = Literal["shell", "read", "edit", "search", "vyre", "other"]
Outcome = Literal["done", "interrupted", "failed"]
Cause = Literal["key", "rate_limit", "context", "crashed", "stalled", "provider"]


class _Frame(Struct, frozen=True, tag_field="type"):
    pass


class TurnStart(_Frame, frozen=True, tag="turn_start"):
    """The provider has been given this turn. Exactly one `TurnEnd` follows."""

    turn: str


class Text(_Frame, frozen=True, tag="text"):
    """More of the answer. Neighbouring pieces with the same `block` are one passage."""

    text: str
    block: int = 0


class Thinking(_Frame, frozen=True, tag="thinking"):
    text: str
    block: int = 0


class Retract(_Frame, frozen=True, tag="retract"):
    """These blocks, the newest of the turn, began a reply that was cut off. Show them no more."""

    blocks: tuple[int, ...]


class ToolStart(_Frame, frozen=True, tag="tool_start"):
    """For the kind `vyre`, `name` is the tool's MCP name, such as `gate_request`."""

    id: str
    name: str
    kind: ToolKind
    title: str  # The command, the path, or else the name.
    input: dict[str, Any]


class ToolEnd(_Frame, frozen=True, tag="tool_end"):
    id: str
    output: str
    failed: bool = False


class Choice(Struct, frozen=True):
    id: str
    label: str
    description: str = ""


class Prompt(Struct, frozen=True):
    """One thing that the provider wants to know. A person may also answer in their own words."""

    id: str
    text: str
    choices: tuple[Choice, ...] = ()
    multiple: bool = False


class Question(_Frame, frozen=True, tag="question"):
    """Waits for an `Answer`: `allow` for a permission, `replies` to the prompts of a question."""

    id: str
    kind: Literal["permission", "question"]
    title: str
    input: dict[str, Any] = {}
    prompts: tuple[Prompt, ...] = ()
    deferred: bool = False  # The provider does not wait. It is to be told in a later turn.


class QuestionEnd(_Frame, frozen=True, tag="question_end"):
    id: str
    outcome: Literal["allowed", "denied", "answered", "withdrawn"]


class Usage(_Frame, frozen=True, tag="usage"):
    """Tokens to add to the turn's count, as the provider tells it. Input includes the cached."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0


class TurnEnd(_Frame, frozen=True, tag="turn_end"):
    turn: str
    outcome: Outcome
    unheard: bool = False  # It was cut off before the provider had a conversation to keep.


class Error(_Frame, frozen=True, tag="error"):
    cause: Cause
    message: str


class Notice(_Frame, frozen=True, tag="notice"):
    message: str
    forgot: bool = False  # The provider lost the conversation, and ends without taking its turn.


Frame = (
    TurnStart
    | Text
    | Thinking
    | Retract
    | ToolStart
    | ToolEnd
    | Question
    | QuestionEnd
    | Usage
    | TurnEnd
    | Error
    | Notice
)
