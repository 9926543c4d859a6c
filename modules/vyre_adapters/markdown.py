"""Reads Markdown within a bound. A short text can stand for a vast one: a table is filled up with
empty cells, and each use of a named link repeats its address."""

from typing import TYPE_CHECKING, Any

from vyre_kernel.contract import TooLarge

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_core import StateCore
    from markdown_it.token import Token

SHOWN_PARTS = 100_000  # Of a text in a page of the app, or a preview.
_ADDRESS_PER_PART = 32  # Characters.


class _Parts:
    def __init__(self, most: int) -> None:
        self._most = self._left = most

    def take(self, count: int) -> None:
        self._left -= count
        if self._left < 0:
            raise TooLarge(f"The Markdown has more than {self._most:,} parts. Split it into pages.")


class _Tokens(list["Token"]):
    def __init__(self, parts: _Parts) -> None:
        self._parts = parts

    def append(self, token: "Token") -> None:
        self._parts.take(1)
        super().append(token)


class _Links(dict[str, Any]):
    def __init__(self, parts: _Parts) -> None:
        self._parts = parts

    def get(self, name: str, default: Any = None) -> Any:
        if link := super().get(name, default):
            self._parts.take((len(link["href"]) + len(link["title"])) // _ADDRESS_PER_PART)
        return link


def bounded(parser: "MarkdownIt", most: int) -> "MarkdownIt":
    """Makes `parser` raise `TooLarge` for a text of more than `most` parts."""

    def count_blocks(state: "StateCore") -> None:
        state.env["parts"] = parts = _Parts(most)
        state.env["references"], state.tokens = _Links(parts), _Tokens(parts)
        parts.take(state.src.count("\n") + state.src.count("["))  # Both cost, token or not.

    def count_spans(state: "StateCore") -> None:
        for token in state.tokens:
            if token.type == "inline":
                token.children = _Tokens(state.env["parts"])

    parser.core.ruler.before("block", "count_blocks", count_blocks)
    parser.core.ruler.before("inline", "count_spans", count_spans)
    parser.parse("*A*")  # A first use compiles the rules. Only then may threads share it.
    return parser
