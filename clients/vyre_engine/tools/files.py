"""Reading, writing and editing files. An edit leaves every other byte as it was."""

import io
import mimetypes
import secrets
import shutil
import stat
from itertools import islice
from pathlib import Path

from pydantic import Field
from pydantic_ai.messages import BinaryContent

from vyre_engine import limits
from vyre_engine.tools import Arguments, Failed, Result, tool
from vyre_engine.tools.commands import execute

# A model's API refuses a whole conversation for one file that is not the image it claims to be.
_SIGNATURES = {
    "image/png": b"\x89PNG",
    "image/jpeg": b"\xff\xd8\xff",
    "image/gif": b"GIF8",
    "image/webp": b"RIFF",
}
_LINE_CHARACTERS = 2000


def _contents(path: str) -> bytes:
    facts = Path(path).stat()
    if not stat.S_ISREG(facts.st_mode):
        raise Failed(f"path: {path} is not a regular file. Use the shell.")
    if facts.st_size > limits.FILE_BYTES:
        raise Failed(f"path: {path} has more than {limits.FILE_BYTES:,} bytes. Use the shell.")
    return Path(path).read_bytes()


def _check_text(path: str, data: bytes) -> None:
    if b"\0" in data:
        raise Failed(f"path: {path} is binary, or text in UTF-16. Use the shell.")


class Read(Arguments):
    """Read a text file with its lines numbered, or look at an image."""

    path: str
    first_line: int = Field(1, ge=1, le=limits.FILE_BYTES)
    lines: int = Field(2000, ge=1)


async def _read(args: Read) -> Result:
    data, media_type = _contents(args.path), mimetypes.guess_type(args.path)[0]
    if media_type in _SIGNATURES and data.startswith(_SIGNATURES[media_type]):
        if len(data) > limits.IMAGE_BYTES:
            raise Failed(f"path: an image may have {limits.IMAGE_BYTES:,} bytes. Scale it down.")
        return BinaryContent(data, media_type=media_type)
    _check_text(args.path, data)
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "replace")
    shown: list[str] = []
    size = 0
    for number, line in islice(enumerate(text, 1), args.first_line - 1, None):
        if len(shown) == args.lines or size > limits.OUTPUT_BYTES:
            shown.append(f"[There is more, from line {number}.]")
            break
        cut = " [The line goes on.]" if len(line) > _LINE_CHARACTERS else ""
        shown.append(f"{number}\t{line[:_LINE_CHARACTERS].removesuffix(chr(10))}{cut}")
        size += len(shown[-1].encode())
    return "\n".join(shown) or f"[There is no line {args.first_line}.]"


class Write(Arguments):
    """Write a whole file, and make its folders. To change part of one, use edit_file."""

    path: str
    text: str


async def _write(args: Write) -> str:
    return await _replace(args.path, args.text.encode())


class Edit(Arguments):
    """Replace exact text in a file. It must occur once, unless everywhere is set."""

    path: str
    old: str = Field(min_length=1)
    new: str
    everywhere: bool = False


async def _edit(args: Edit) -> str:
    data, old, new = _contents(args.path), args.old.encode(), args.new.encode()
    _check_text(args.path, data)
    if 0 < data.count(b"\r\n") == data.count(b"\n") or old not in data:  # It was shown as \n.
        old, new = (text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") for text in (old, new))
    found = data.count(old)
    if found == 0:
        raise Failed(f"old: is not in {args.path}. Read the file, and copy the text exactly.")
    if found > 1 and not args.everywhere:
        raise Failed(f"old: occurs {found} times. Give more of its surroundings, or everywhere.")
    if len(data) + found * (len(new) - len(old)) > limits.FILE_BYTES:
        raise Failed(f"new: the file would have more than {limits.FILE_BYTES:,} bytes.")
    return await _replace(args.path, data.replace(old, new))


def _draft(path: str) -> tuple[Path, Path]:
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise Failed(f"path: {path} is not a regular file.")
    target.parent.mkdir(parents=True, exist_ok=True)
    return target, target.with_name(f".vyre-{secrets.token_hex(4)}")


async def _replace(path: str, data: bytes) -> str:
    """Changes the file in one step, and gives the diff."""
    target, draft = _draft(path)
    try:
        draft.write_bytes(data)
        if target.exists():
            shutil.copymode(target, draft)
            labels = (f"--label={path}",) * 2
            told = (await execute("diff", "-u", *labels, str(target), str(draft)))[1]
        else:
            told = f"Made {path}, with {len(data):,} bytes."
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    return told or "[Nothing changed.]"


TOOLS = [
    tool("read_file", "read", Read, _read),
    tool("write_file", "edit", Write, _write),
    tool("edit_file", "edit", Edit, _edit),
]
