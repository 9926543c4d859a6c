"""A document as plain data, between its template and its format."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

Align = Literal["start", "center", "end", "justify"]


class Span(Struct):
    text: str = ""
    bold: bool = False
    italic: bool = False
    underline: bool = False
    strike: bool = False
    code: bool = False
    script: str = ""  # "superscript" or "subscript".
    size: float = 0  # In points. For a picture, its width.
    color: str = ""
    link: str = ""
    picture: str = ""  # A key of `Sheet.pictures`.
    counter: str = ""  # "PAGE" or "NUMPAGES".


class Cell(Struct):
    blocks: list["Block"]
    columns: int = 1


class Block(Struct):
    kind: Literal["paragraph", "heading", "code", "rule", "table", "break"]
    spans: list[Span] = []
    level: int = 0  # Of a heading, or of a paragraph's indent.
    marker: str = ""  # A bullet or number, in front of the paragraph.
    align: Align = "start"
    rows: list[list[Cell]] = []
    widths: list[float] = []  # Of a table's columns, in proportion. Markdown gives none.
    tight: bool = False


class Sheet(Struct):
    blocks: list[Block]
    header: list[Block] = []
    footer: list[Block] = []
    pictures: dict[str, bytes] = {}
    width: float = 595.3  # A4, in points.
    height: float = 841.9

    def spans(self) -> Iterator[Span]:
        return (span for block in self.every_block() for span in block.spans)

    def every_block(self) -> Iterator[Block]:
        return _within([*self.header, *self.blocks, *self.footer])


def _within(blocks: list[Block]) -> Iterator[Block]:
    for block in blocks:
        yield block
        for row in block.rows:
            for cell in row:
                yield from _within(cell.blocks)
