"""Typesets a `Sheet`. Typst runs only `sheet.typ`, and gets the document as data."""

from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from msgspec.structs import replace

from vyre_adapters.typesetting.jobs import Fault
from vyre_adapters.typesetting.sheet import Sheet


def write(sheet: Sheet, title: str, salt: str = "", *, exact: bool) -> bytes:
    """If `exact`, it is PDF/A, in which a character that no font has is an error and not a box."""
    import typst

    data = msgspec.json.encode(replace(sheet, pictures={})).decode()
    with TemporaryDirectory() as folder:
        for name, picture in sheet.pictures.items():
            Path(folder, Path(name).name).write_bytes(picture)
        program = Path(folder, "sheet.typ")
        program.write_bytes(Path(__file__).with_name("sheet.typ").read_bytes())
        try:
            made = typst.compile(
                str(program),
                root=folder,
                sys_inputs={"sheet": data, "title": title, "salt": salt},
                pdf_standards=["a-2b"] if exact else [],
            )
        except typst.TypstError as fault:
            advice = " Install a font that has it, or make a DOCX." if "font" in str(fault) else ""
            raise Fault(f"The PDF cannot be made: {str(fault)[:300]}.{advice}") from None
    assert isinstance(made, bytes)
    return made
