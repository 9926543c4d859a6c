"""Reads filled Markdown. Values go in after parsing, so none of them is ever markup."""

from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from msgspec.structs import replace

from vyre_adapters.typesetting.jobs import Fault
from vyre_adapters.typesetting.sheet import Align, Block, Cell, Sheet, Span
from vyre_adapters.typesetting.templates import resolved

_STYLES = {"strong": "bold", "em": "italic", "s": "strike"}
_ALIGN: dict[object, Align] = {"text-align:center": "center", "text-align:right": "end"}


class _Parser(MarkdownIt):
    def normalizeLink(self, url: str) -> str:
        return url


def read(text: str, printed: list[str]) -> Sheet:
    sheet = Sheet(list(_blocks(SyntaxTreeNode(_Parser("js-default").parse(text)), 0)))
    for span in sheet.spans():
        span.text, link = resolved(span.text, printed), resolved(span.link, printed)
        span.link = link if link.startswith(("https://", "http://", "mailto:")) else ""
    return sheet


def _blocks(parent: SyntaxTreeNode, level: int) -> Iterator[Block]:
    for node in parent.children:
        if node.type == "heading":
            yield Block("heading", list(_spans(node, Span())), int(node.tag[1]))
        elif node.type == "paragraph":
            yield Block("paragraph", list(_spans(node, Span())), level, tight=node.hidden)
        elif node.type in ("fence", "code_block"):
            yield Block("code", [Span(node.content.rstrip("\n"), code=True)], level)
        elif node.type == "hr":
            yield Block("rule")
        elif node.type == "table":
            rows = (row for part in node.children for row in part.children)
            yield Block("table", rows=[[_cell(cell) for cell in row.children] for row in rows])
        elif node.type == "blockquote":
            yield from _blocks(node, level + 1)
        else:
            yield from _list(node, level + 1)


def _list(node: SyntaxTreeNode, level: int) -> Iterator[Block]:
    for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
        blocks = list(_blocks(item, level))
        if not blocks or blocks[0].kind != "paragraph" or blocks[0].marker:
            blocks.insert(0, Block("paragraph", level=level))
        blocks[0].marker = f"{number}." if node.type == "ordered_list" else "•"
        yield from blocks


def _cell(node: SyntaxTreeNode) -> Cell:
    spans = list(_spans(node, Span(bold=node.type == "th")))
    return Cell([Block("paragraph", spans, align=_ALIGN.get(node.attrs.get("style"), "start"))])


def _spans(parent: SyntaxTreeNode, style: Span) -> Iterator[Span]:
    for node in parent.children:
        if node.type == "image":
            raise Fault("template: a Markdown template has no pictures. Use a DOCX for those.")
        if node.type in ("softbreak", "hardbreak"):
            yield replace(style, text="\n")
        elif node.type in ("text", "code_inline"):
            yield replace(style, text=node.content, code=node.type == "code_inline")
        elif node.type == "link":
            yield from _spans(node, replace(style, link=str(node.attrs["href"])))
        elif node.type in _STYLES:
            yield from _spans(node, replace(style, **{_STYLES[node.type]: True}))
        else:
            yield from _spans(node, style)
