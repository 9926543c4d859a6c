"""Documents: a DOCX or Markdown template, filled from records, as a DOCX or a PDF."""

import secrets
from typing import Annotated, Literal

from pydantic import Field

from vyre_adapters import content, press
from vyre_adapters.typesetting import jobs
from vyre_kernel.contract import (
    About,
    Call,
    Invalid,
    JsonObject,
    Kind,
    Line,
    Module,
    TooLarge,
    iso_time,
    limits,
    roles,
    to_json,
)
from vyre_modules.documents.data import Data, Sources

TEMPLATE_BYTES = 25 * limits.MIB
_LISTED = 200  # Missing values.
_SALT_BYTES = 4096

module = Module(
    "documents",
    services={About},
    calls={
        *("files.take", "files.upload", "files.upload_sealed"),
        *("records.get", "records.list", "records.types", "records.pin", "records.unseal"),
    },
)
module.allow([roles.MEMBER, roles.GUEST], [Kind.WRITE], "documents")


class Order(Sources):
    template: Annotated[str, Field(max_length=4096)]
    """The id or path of a DOCX or Markdown file in Files, with tags such as {{ name }}."""
    name: Annotated[Line, Field(min_length=1, max_length=4000)]
    """What to call the document, such as Letters/Reminder.pdf. It ends in .pdf or .docx."""
    folder: Annotated[str, Field(max_length=4096)] = ""
    """The folder that `name` starts from. By default, your own files."""

    @property
    def format(self) -> Literal["pdf", "docx"]:
        if not self.name.lower().endswith((".pdf", ".docx")):
            raise Invalid("name: must end in .pdf or .docx")
        return "pdf" if self.name.lower().endswith(".pdf") else "docx"


async def _template(call: Call, place: str) -> tuple[bytes, bool]:
    """Its bytes, and whether it is a DOCX."""
    file = (await call.nest("files.take", {"id": place})).download
    assert file
    raw = await content.whole(file.chunks, TEMPLATE_BYTES, "template: the file")
    if file.media_type == content.DOCX:
        return raw, True
    if file.media_type not in (content.MARKDOWN, "text/plain"):
        raise Invalid(f"template: {file.name} is not a .docx or .md file.")
    if (text := content.decode(raw)) is None:
        raise Invalid(f"template: {file.name} is not UTF-8 text. Save it as UTF-8.")
    if not text.strip():
        raise Invalid(f"template: {file.name} is empty.")
    return text.encode(), False


def _refuse_missing(missing: list[str]) -> None:
    if missing:
        more = f" and {len(missing) - _LISTED:,} more" if missing[_LISTED:] else ""
        raise Invalid(f"Nothing was made. Missing values: {', '.join(missing[:_LISTED])}{more}.")


async def _unseal(
    call: Call, draft: jobs.Outcome, data: Data, job: jobs.Fill
) -> tuple[bytes, list[str]]:
    """The document, and what the values in it are called. No failure tells of a value."""
    references = [data.marks[mark] for mark in draft.marks]
    pins = (await call.call("records.pin", {"references": references}))["pins"]
    values = (await call.call("records.unseal", {"pins": pins}))["values"]
    call.refuse_secrets(to_json(values), "A sealed field")
    salt = secrets.token_hex(32 + secrets.randbelow(_SALT_BYTES))
    sealed = dict(zip(draft.marks, values, strict=True))
    try:
        finishing = jobs.Finish(draft.document, sealed, job.to_pdf, job.title, salt)
        made = await press.run(call.use(About), finishing)
    except (Invalid, TooLarge):
        raise Invalid(
            "The document cannot be finished: it is too large, or has a character that no font"
            " has. Try a DOCX."
        ) from None
    return made.document, [pin["label"] for pin in pins]


@module.tool(
    kind=Kind.WRITE,
    resource="documents",
    also=[(Kind.READ, "files"), (Kind.WRITE, "files"), (Kind.READ, "records")],
)
async def make(call: Call, order: Order) -> JsonObject:
    """Fill a template from records, and keep the PDF or DOCX in Files.

    To mail it, give gate.request the attachment {"file": ID, "sha256": HASH} from the result. If
    the template uses a sealed field, the file is sealed: you can attach it, and cannot read it.
    """
    to_pdf, data = order.format == "pdf", Data(call)
    with content.reading(call):
        template, is_word = await _template(call, order.template)
        values = {"today": iso_time(call.now)[:10], **await data.gather(order)}
        call.refuse_secrets(to_json(values), "A value")
        title = order.name.rpartition("/")[2].rpartition(".")[0]
        job = jobs.Fill(template, is_word, values, to_pdf, title)
        filled = await press.run(call.use(About), job)
        _refuse_missing(filled.missing)
        document, tool = filled.document, "files.upload"
        where: JsonObject = {"name": order.name, "folder": order.folder}
        if filled.marks:
            document, where["sealed"] = await _unseal(call, filled, data, job)
            tool = "files.upload_sealed"
    return (await call.nest(tool, where, content.once(document))).result or {}
