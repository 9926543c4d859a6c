"""What passes between the daemon and the typesetting process, and the limits on that process."""

from typing import Any

from msgspec import Struct

PROCESSOR_SECONDS = 20
WAITING_SECONDS = 120
MEMORY_BYTES = 1 << 30
OUTPUT_BYTES = 50 << 20
UNPACKED_BYTES, ARCHIVE_ENTRIES = 100 << 20, 5000
FILLED_CHARACTERS = 20_000_000
STEPS = 1_000_000  # Turns of a template's loops.
SEALED_COPIES = 50  # Each copy of a value makes it tell more in the size of a compressed file.
PICTURED_PAGES = 20

TOO_LARGE = f"The document would be larger than the limit of {OUTPUT_BYTES >> 20} MB."
TOO_MUCH = (
    f"The document was stopped at its limit of {PROCESSOR_SECONDS} s of work"
    f" and {MEMORY_BYTES >> 30} GB of memory."
)


class Fault(Exception):
    """Something that the author of the file can mend."""


class Excess(Fault):
    pass


class Fill(Struct, tag=True):
    """Runs a template. It is given no sealed value, so nothing that it does can depend on one."""

    template: bytes
    is_word: bool  # Or else it is Markdown, in UTF-8.
    data: dict[str, Any]  # {"$decimal": TEXT} is a number, and {"$mark": TEXT} a sealed value.
    to_pdf: bool
    title: str


class Finish(Struct, tag=True):
    """Puts sealed values into a draft, in place of their marks."""

    draft: bytes
    sealed: dict[str, str]
    to_pdf: bool
    title: str
    salt: str  # Keeps the file's hash and size from giving a value away.


class Read(Struct, tag=True):
    document: bytes


class Draw(Struct, tag=True):
    document: bytes


Job = Fill | Finish | Read | Draw


class Outcome(Struct):
    fault: str = ""
    too_large: bool = False
    missing: list[str] = []
    marks: list[str] = []  # If there are any, `document` is a draft for `Finish`.
    document: bytes = b""
    text: str = ""
    pictures: list[str] = []
    pages: int = 0
