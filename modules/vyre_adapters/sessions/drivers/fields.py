"""Reads the fields of a provider's events, any of which may be missing or of another type."""

from typing import Any

from vyre_adapters.sessions import frames
from vyre_adapters.sessions.frames import Prompt

Json = dict[str, Any]


def number(value: object) -> int:
    return value if type(value) is int and 0 <= value < 1 << 48 else 0


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def words(*values: object) -> str:
    """The first of these that is text, and not empty."""
    return next((value for value in values if isinstance(value, str) and value), "")


def text_of(content: object) -> str:
    """The text of a string, or of a list of content blocks as in MCP."""
    blocks = [words(block.get("text"), f"[{block.get('type')}]") for block in mappings(content)]
    return words(content, "\n".join(blocks))


def prompts_of(questions: object) -> list[Prompt]:
    """Claude Code and Codex word their questions alike."""
    return [
        Prompt(
            id=words(question.get("id"), question.get("question")),
            text=words(question.get("question")),
            choices=tuple(_choice(option) for option in mappings(question.get("options"))),
            multiple=question.get("multiSelect") is True,
        )
        for question in mappings(questions)
    ]


def _choice(option: Json) -> frames.Choice:
    label = words(option.get("label"))
    return frames.Choice(label, label, words(option.get("description")))
