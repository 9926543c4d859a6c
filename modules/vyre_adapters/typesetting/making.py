"""From a template to a draft, and from a draft to the document."""

import re
from collections import Counter
from html import escape

import msgspec

from vyre_adapters.typesetting import packages, pdf
from vyre_adapters.typesetting.jobs import SEALED_COPIES, Excess, Fill, Finish, Outcome
from vyre_adapters.typesetting.sheet import Sheet

_MARK = re.compile("\ue000[0-9]+\ue001")


def fill(job: Fill) -> Outcome:
    from vyre_adapters.typesetting.templates import Filler

    filler = Filler(job.data, in_xml=job.is_word)
    filled = filler.fill(job.template if job.is_word else job.template.decode())
    if filler.missing:
        return Outcome(missing=list(filler.missing))
    draft = _draft(filled, filler.printed, job.to_pdf)
    if filler.marks:
        if max(_copies(draft, job.to_pdf).values(), default=0) > SEALED_COPIES:
            raise Excess(f"A document has a sealed value at most {SEALED_COPIES} times.")
        return Outcome(document=draft, marks=sorted(filler.marks))
    return finish(Finish(draft, {}, job.to_pdf, job.title, ""))


def _copies(draft: bytes, to_pdf: bool) -> Counter[str]:
    """How often the file will hold each mark. A PDF holds its header and footer once a page."""
    if not to_pdf:
        return Counter(mark for part in packages.words(draft) for mark in _MARK.findall(part))
    sheet = msgspec.msgpack.decode(draft, type=Sheet)
    body, edges = (
        Counter(mark for span in Sheet(blocks).spans() for mark in _MARK.findall(span.text))
        for blocks in (sheet.blocks, [*sheet.header, *sheet.footer])
    )
    if not edges:
        return body
    import pypdfium2

    pages = len(pypdfium2.PdfDocument(pdf.write(sheet, "", exact=False)))
    return body + Counter({mark: count * pages for mark, count in edges.items()})


def _draft(filled: bytes | str, printed: list[str], to_pdf: bool) -> bytes:
    """A packed `Sheet` on the way to a PDF, and otherwise a DOCX."""
    if isinstance(filled, bytes):
        from vyre_adapters.typesetting import from_word

        return msgspec.msgpack.encode(from_word.read(filled, exact=True)) if to_pdf else filled
    from vyre_adapters.typesetting import from_markdown

    sheet = from_markdown.read(filled, printed)
    if to_pdf:
        return msgspec.msgpack.encode(sheet)
    from vyre_adapters.typesetting import to_word

    return to_word.write(sheet)


def finish(job: Finish) -> Outcome:
    def unsealed(text: str, in_xml: bool = False) -> str:
        def value(mark: re.Match[str]) -> str:
            found = job.sealed.get(mark[0], mark[0])
            return escape(found) if in_xml else found

        return _MARK.sub(value, text)

    if job.to_pdf:
        sheet = msgspec.msgpack.decode(job.draft, type=Sheet)
        for span in sheet.spans():
            span.text = unsealed(span.text)
        return Outcome(document=pdf.write(sheet, job.title, job.salt, exact=True))
    if not job.sealed:
        return Outcome(document=job.draft)

    def in_words(xml: str) -> str:
        """Never in a field's code or an address, from where Word might fetch with it."""
        return re.sub("<w:t(?: [^<>]*)?>[^<]*", lambda words: unsealed(words[0], True), xml)

    return Outcome(document=packages.rewrite(job.draft, in_words, job.salt))
