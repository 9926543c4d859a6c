"""Writes what Markdown gave as a DOCX."""

from io import BytesIO
from typing import Any

import docx
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.shared import Pt

from vyre_adapters.typesetting.sheet import Block, Sheet

_ALIGN = {"center": WD_ALIGN_PARAGRAPH.CENTER, "end": WD_ALIGN_PARAGRAPH.RIGHT}
_INDENT = 20


def write(sheet: Sheet) -> bytes:
    document, result = docx.Document(), BytesIO()
    document.core_properties.author = document.core_properties.comments = ""
    page = document.sections[0]
    page.page_width, page.page_height = Pt(sheet.width), Pt(sheet.height)
    for block in sheet.blocks:
        if block.kind == "table":
            table = document.add_table(0, len(block.rows[0]), "Table Grid")
            for row in block.rows:
                for cell, place in zip(row, table.add_row().cells, strict=True):
                    _fill(place.paragraphs[0], cell.blocks[0])
        elif block.kind == "heading":
            _fill(document.add_heading(level=block.level), block)
        elif block.kind == "rule":
            document.add_paragraph("\u2014" * 20).alignment = WD_ALIGN_PARAGRAPH.CENTER
        else:
            paragraph = document.add_paragraph(block.marker and f"{block.marker}\t")
            paragraph.paragraph_format.left_indent = Pt(_INDENT * block.level)
            paragraph.paragraph_format.first_line_indent = Pt(-_INDENT if block.marker else 0)
            _fill(paragraph, block)
    document.save(result)
    return result.getvalue()


def _fill(paragraph: Any, block: Block) -> None:
    paragraph.alignment = _ALIGN.get(block.align)
    for span in block.spans:
        address = f" ({span.link})" if span.link and span.text not in span.link else ""
        run = paragraph.add_run(span.text + address)
        run.bold, run.italic = span.bold or None, span.italic or None
        run.font.strike, run.font.name = span.strike or None, "Courier New" if span.code else None
