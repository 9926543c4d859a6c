"""A DOCX as the ZIP archive that it is."""

import zipfile
from collections.abc import Callable, Iterator
from io import BytesIO

from vyre_adapters.typesetting.jobs import ARCHIVE_ENTRIES, UNPACKED_BYTES, Excess, Fault


def checked(document: bytes) -> BytesIO:
    """`zipfile` unpacks no more of an entry than its stated size, so those sizes bound the work."""
    if not zipfile.is_zipfile(BytesIO(document)):
        raise Fault("The file is damaged, has a password, or is an old .doc. Save it as DOCX.")
    entries = zipfile.ZipFile(BytesIO(document)).infolist()
    if len(entries) > ARCHIVE_ENTRIES or sum(one.file_size for one in entries) > UNPACKED_BYTES:
        raise Excess(
            f"The DOCX unpacks to more than the limit of {UNPACKED_BYTES >> 20} MB"
            f" or {ARCHIVE_ENTRIES:,} parts."
        )
    return BytesIO(document)


def _has_words(name: str) -> bool:
    return name.startswith("word/") and name.endswith(".xml")


def words(document: bytes) -> Iterator[str]:
    """The parts that hold the words."""
    source = zipfile.ZipFile(checked(document))
    return (source.read(name).decode() for name in filter(_has_words, source.namelist()))


def rewrite(document: bytes, change: Callable[[str], str], comment: str) -> bytes:
    """Passes the parts that hold the words through `change`."""
    source, result = zipfile.ZipFile(checked(document)), BytesIO()
    with zipfile.ZipFile(result, "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            part = source.read(name)
            if _has_words(name):
                part = change(part.decode()).encode()
            target.writestr(name, part)
        target.comment = comment.encode()
    return result.getvalue()
