"""Attachments. Each is kept with its chat, and put into the workspace for the agents."""

import re
from typing import Annotated

from pydantic import Field

from vyre_adapters.content import once, whole
from vyre_kernel.contract import (
    Blobs,
    Call,
    Download,
    Gateway,
    Id,
    Invalid,
    JsonObject,
    Kind,
    Line,
    NotFound,
    Row,
    limits,
)
from vyre_modules.threads import access
from vyre_modules.threads.access import OneThread, the_thread
from vyre_modules.threads.manifest import module

FILE_BYTES = 50 * limits.MIB
# By content, not by name: a provider refuses a whole conversation over one mislabelled image.
_IMAGES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF.{4}WEBP", re.DOTALL),
}


class NewFile(OneThread):
    name: Annotated[Line, Field(min_length=1, max_length=200)]
    """The file's name, with no folder."""


def _path(blob: str, name: str) -> str:
    return f".attachments/{blob[-8:]}/{name}"


def _view(file: Row) -> JsonObject:
    facts = {name: file[name] for name in ("id", "name", "media_type", "size")}
    return {**facts, "path": _path(file["id"], file["name"])}


@module.tool(kind=Kind.WRITE, resource="threads", needs=the_thread, person_only=True, upload=True)
async def attach(call: Call, args: NewFile) -> JsonObject:
    """Upload a file for a message. A model sees an image, and can open any other file."""
    if "/" in args.name or args.name in (".", "..", ".git") or len(args.name.encode()) > 255:
        raise Invalid("name: give the file's own name, with no folder, in at most 255 bytes.")
    assert call.body
    content = await whole(call.body, FILE_BYTES, "The attachment")
    blobs, name = call.use(Blobs), call.scrubber.text(args.name)
    call.refuse_secrets(content, name)
    thread = await access.row_of(call.use(Gateway).work(writable=False), args.id)
    staged = await blobs.stage(call, content)
    place = {"workspace": thread["workspace"], "path": _path(staged.id, name)}
    await call.nest("workspaces.upload", place, once(content))
    await blobs.keep(call, staged, f"threads/{args.id}")
    images = (kind for kind, start in _IMAGES.items() if start.match(content))
    (file,) = await call.db.execute(
        "INSERT INTO thread_files VALUES (?, ?, ?, ?, ?) RETURNING *",
        *(staged.id, args.id, name, next(images, "application/octet-stream"), staged.size),
    )
    return _view(file)


async def described(call: Call, thread: str, file: str) -> JsonObject:
    find = "SELECT * FROM thread_files WHERE id = ? AND thread = ?"
    if (row := await call.db.row(find, file, thread)) is None:
        raise NotFound("the chat has no such file")
    return _view(row)


class OneFile(OneThread):
    file: Id


@module.tool(kind=Kind.READ, resource="threads", needs=the_thread, person_only=True)
async def file(call: Call, args: OneFile) -> Download:
    """Download an attachment as it was sent."""
    found = await described(call, args.id, args.file)
    chunks = await call.use(Blobs).open(call, args.file, f"threads/{args.id}")
    return Download(found["name"], found["media_type"], chunks)
