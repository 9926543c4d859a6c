"""Reads a DOCX into a `Sheet`: its words, emphasis, lists, tables and pictures."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

import docx
from docx.oxml.ns import qn
from msgspec.structs import replace

from vyre_adapters.typesetting import packages
from vyre_adapters.typesetting.jobs import Fault
from vyre_adapters.typesetting.sheet import Align, Block, Cell, Sheet, Span

Element = Any  # lxml has no types.

_ALIGN: dict[str | None, Align] = {
    "center": "center",
    "right": "end",
    "end": "end",
    "both": "justify",
}
_CHARACTERS = {qn("w:tab"): "\t", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "\u2011"}
_UNSUPPORTED = {
    "w:txbxContent": "a text box",
    "w:footnoteReference": "a footnote",
    "w:endnoteReference": "an endnote",
    "m:oMath": "a formula",
    "w:object": "an embedded object",
    "w:sym": "a character from a symbol font",
    "w:titlePg": "a different first-page header",
}
_PICTURES = (".png", ".jpg", ".jpeg", ".gif")
_EMU = 12700  # In a point.
_TENS, _UNITS = ("", "x", "xx", "xxx"), ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")


def read(document: bytes, *, exact: bool) -> Sheet:
    """If `exact`, refuses a document with a part that would be left out."""
    opened = docx.Document(packages.checked(document))
    reader, section = _Reader(opened, exact), opened.sections[0]
    sheet = Sheet(reader.part(opened.element.body, opened.part), pictures=reader.pictures)
    for blocks, edge in ((sheet.header, section.header), (sheet.footer, section.footer)):
        if not edge.is_linked_to_previous:
            blocks += reader.part(edge.part.element, edge.part)
    if section.page_width and section.page_height:
        sheet.width, sheet.height = section.page_width.pt, section.page_height.pt
    return sheet


def _value(element: Element, path: str) -> str | None:
    """The `w:val` of the element at `path`. It is empty for one that has none."""
    found = None if element is None else element.find("/".join(map(qn, path.split("/"))))
    return None if found is None else str(found.get(qn("w:val"), ""))


def _numeral(number: int, form: str | None) -> str:
    text = str(number)
    if form in ("lowerLetter", "upperLetter"):
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif form in ("lowerRoman", "upperRoman") and number < 10 * len(_TENS):
        text = _TENS[number // 10] + _UNITS[number % 10]
    return text.upper() if form and form.startswith("upper") else text


class _Reader:
    def __init__(self, document: Any, exact: bool) -> None:
        self._document, self._exact, self._part = document, exact, document.part
        styles = document.styles.element.findall(qn("w:style"))
        self._styles = {style.get(qn("w:styleId")): style for style in styles}
        self._counts: dict[str, dict[int, int]] = {}
        self._field = ""
        self.pictures: dict[str, bytes] = {}

    def part(self, element: Element, part: Any) -> list[Block]:
        self._part = part
        for tag, what in _UNSUPPORTED.items():
            if next(element.iter(qn(tag)), None) is not None:
                self._lacking(what)
        return list(self._blocks(element))

    def _lacking(self, what: str) -> None:
        if self._exact:
            raise Fault(f"template: it has {what}, which a PDF would lack. Make a DOCX instead.")

    def _blocks(self, parent: Element) -> Iterator[Block]:
        for element in parent:
            if element.tag == qn("w:p"):
                yield from self._paragraph(element)
            elif element.tag == qn("w:tbl"):
                yield self._table(element)
            else:
                yield from self._blocks(element)

    def _table(self, table: Element) -> Block:
        def cell(one: Element) -> Cell:
            return Cell(list(self._blocks(one)), int(_value(one, "w:tcPr/w:gridSpan") or 1))

        rows = [
            [cell(one) for one in row.xpath("w:tc | w:sdt/w:sdtContent/w:tc")]
            for row in table.xpath("w:tr | w:sdt/w:sdtContent//w:tr")
        ]
        widths = [float(width) for width in table.xpath("w:tblGrid/w:gridCol/@w:w")]
        return Block("table", rows=rows, widths=widths)

    def _lineage(self, style: str | None) -> list[Element]:
        found: list[Element] = []
        while style in self._styles and self._styles[style] not in found:
            found.append(self._styles[style])
            style = _value(found[-1], "w:basedOn")
        return found

    def _paragraph(self, paragraph: Element) -> Iterator[Block]:
        styles = self._lineage(_value(paragraph, "w:pPr/w:pStyle"))

        def setting(path: str) -> str | None:
            return _first([paragraph, *styles], f"w:pPr/{path}")

        block = Block("paragraph", align=_ALIGN.get(setting("w:jc"), "start"))
        block.tight = setting("w:contextualSpacing") is not None
        if (numbering := setting("w:numPr/w:numId")) not in (None, "0"):
            block.level = int(setting("w:numPr/w:ilvl") or 0) + 1
            block.marker = self._marker(int(numbering or 0), block.level - 1)
        elif (outline := int(setting("w:outlineLvl") or 9)) < 9:
            block.kind, block.level = "heading", outline + 1
        if setting("w:pageBreakBefore") in ("", "1", "true"):
            yield Block("break")
        for run in paragraph.xpath(".//w:r[not(ancestor::w:del or ancestor::w:moveFrom)]"):
            for span in self._run(run, styles):
                if span:
                    block.spans.append(span)
                else:
                    yield from (block, Block("break"))
                    block = replace(block, spans=[], marker="")
        yield block

    def _marker(self, numbering: int, level: int) -> str:
        lists = self._document.part.numbering_part.element
        own = f"w:num[@w:numId={numbering}]"
        abstract = int(lists.xpath(f"{own}/w:abstractNumId/@w:val")[0])
        levels = lists.xpath(f"w:abstractNum[@w:abstractNumId={abstract}]/w:lvl")
        if level >= len(levels) or _value(levels[level], "w:numFmt") == "bullet":
            return "•"
        restarts = lists.xpath(f"{own}/w:lvlOverride/w:startOverride")
        counts = self._counts.setdefault(f"{abstract}/{numbering if restarts else ''}", {})
        counts[level] = counts.get(level, int(_value(levels[level], "w:start") or 1) - 1) + 1
        for deeper in [one for one in counts if one > level]:
            del counts[deeper]

        def numeral(place: re.Match[str]) -> str:
            which = int(place[1]) - 1
            return _numeral(counts.get(which, 1), _value(levels[which], "w:numFmt"))

        return re.sub(r"%(\d)", numeral, _value(levels[level], "w:lvlText") or "")

    def _run(self, run: Element, styles: list[Element]) -> Iterator[Span | None]:
        """None is a page break."""
        sources = [run, *self._lineage(_value(run, "w:rPr/w:rStyle")), *styles]

        def on(name: str) -> bool:
            return _first(sources, f"w:rPr/w:{name}") not in (None, "0", "false", "none")

        if on("vanish"):
            return
        color = _first(sources, "w:rPr/w:color") or ""
        style = Span("", on("b"), on("i"), on("u"), on("strike"))
        style.script = _first(sources, "w:rPr/w:vertAlign") or ""
        style.size = float(_first(sources, "w:rPr/w:sz") or 0) / 2
        # Shading is not drawn, so pale text would vanish.
        style.color = color if re.fullmatch("(?i)(?!([c-f].){3})[0-9a-f]{6}", color) else ""
        for child in run:
            if child.tag == qn("w:instrText"):
                self._field += child.text or ""
            elif child.tag == qn("w:fldChar") and child.get(qn("w:fldCharType")) != "separate":
                self._field = ""
            elif child.tag == qn("w:t"):
                field = (run.getparent().get(qn("w:instr")) or self._field).split() or [""]
                text = child.text or ""
                counter = field[0] if field[0] in ("PAGE", "NUMPAGES") else ""
                yield replace(style, text=text.upper() if on("caps") else text, counter=counter)
            elif child.tag == qn("w:br"):
                yield None if child.get(qn("w:type")) == "page" else replace(style, text="\n")
            elif child.tag in _CHARACTERS:
                yield replace(style, text=_CHARACTERS[child.tag])
            elif child.tag in (qn("w:drawing"), qn("w:pict")):
                yield from self._picture(child)

    def _picture(self, drawing: Element) -> Iterator[Span]:
        source = next((blip.get(qn("r:embed")) for blip in drawing.iter(qn("a:blip"))), None)
        part = self._part.related_parts.get(source)
        if part is None or (ending := PurePosixPath(part.partname).suffix.lower()) not in _PICTURES:
            self._lacking("a drawing that is not a PNG, JPEG or GIF")
            return
        name = f"picture{len(self.pictures)}{ending}"
        self.pictures[name] = part.blob
        yield Span(picture=name, size=int(next(drawing.iter(qn("wp:extent"))).get("cx")) / _EMU)


def _first(sources: list[Element], path: str) -> str | None:
    values = (_value(source, path) for source in sources)
    return next((value for value in values if value is not None), None)
