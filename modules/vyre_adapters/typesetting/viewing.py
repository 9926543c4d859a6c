"""The text and the pictures of a PDF or DOCX."""

from base64 import b64encode
from io import BytesIO

import pypdfium2

from vyre_adapters.typesetting.jobs import PICTURED_PAGES, Outcome

_PIXELS = 1500  # Along a page's longer side.


def _is_pdf(document: bytes) -> bool:
    return b"%PDF-" in document[:1024]


def read(document: bytes) -> Outcome:
    if _is_pdf(document):
        pages = (page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(document))
        return Outcome(text="\n\n".join(pages).replace("\r\n", "\n").replace("\0", ""))
    from vyre_adapters.typesetting import from_word

    blocks = from_word.read(document, exact=False).every_block()
    lines = (f"{block.marker} {''.join(span.text for span in block.spans)}" for block in blocks)
    return Outcome(text="\n".join(line.strip() for line in lines))


def draw(document: bytes) -> Outcome:
    if not _is_pdf(document):
        from vyre_adapters.typesetting import from_word, pdf

        document = pdf.write(from_word.read(document, exact=False), "Preview", exact=False)
    opened, pictures = pypdfium2.PdfDocument(document), []
    opened.init_forms()
    for number in range(min(len(opened), PICTURED_PAGES)):
        page, picture = opened[number], BytesIO()
        drawn = page.render(scale=_PIXELS / max(page.get_size())).to_pil()
        drawn.save(picture, "PNG", compress_level=2)
        pictures.append(b64encode(picture.getvalue()).decode())
    return Outcome(pictures=pictures, pages=len(opened))
