"""Bytes in and out: uploads, text, downloads, and copies to and from a workspace."""

from collections.abc import AsyncIterable, AsyncIterator, Sequence
from typing import Annotated

from pydantic import Field, PlainSerializer

from vyre_adapters import content, press
from vyre_kernel.contract import (
    About,
    Args,
    Blobs,
    Call,
    Conflict,
    Download,
    Invalid,
    Jobs,
    JsonObject,
    Kind,
    Need,
    NotFound,
    Row,
    Sha256,
    Unavailable,
    limits,
    to_json,
)
from vyre_modules.files import tree
from vyre_modules.files.manifest import FILE_BYTES, PREVIEW_BYTES, TEXT_BYTES, module
from vyre_modules.files.tree import Item, Place, Versioned, the_item

Offset = Annotated[int, Field(ge=0, le=FILE_BYTES)]
_WORKSPACES = ((Kind.READ, "workspaces"), (Kind.READ, "projects"))


class Destination(Args):
    name: Annotated[Place, Field(min_length=1)]
    """A name or a path, whose folders are made as needed. A file that exists gets a new version."""
    folder: Place = ""
    """The id or path of the folder that `name` starts from. By default, your own files."""
    replaces: Annotated[int, Field(ge=0)] | None = None
    """The version that you started from, or 0 for a new file. Any other is then a conflict."""

    @property
    def place(self) -> str:
        return f"{self.folder}/{self.name}".lstrip("/")


async def _the_destination(call: Call, args: Destination) -> Sequence[Need]:
    return [await tree.to_write(call, args.place)]


def owner_of(version: Row) -> str:
    """What its blobs are kept under. Unlike its resource, this never changes."""
    return f"files/{version['file']}"


async def _store(
    call: Call, args: Destination, chunks: AsyncIterable[bytes], sealed: str | None = None
) -> JsonObject:
    blobs, opening = call.use(Blobs), bytearray()

    async def noted() -> AsyncIterator[bytes]:
        async for chunk in content.at_most(chunks, FILE_BYTES, args.name):
            opening.extend(chunk[: TEXT_BYTES + 1 - len(opening)])
            yield chunk

    staged = await blobs.stage(call, noted())
    item = await tree.reach(call, args.place, is_file=True)
    if args.replaces not in (None, item["version"] or 0):
        raise Conflict(f"replaces: {item['name']} is at version {item['version'] or 0} by now.")
    if (item["sha256"], item["sealed"]) == (staged.sha256, sealed):
        return tree.view(item)
    await blobs.keep(call, staged, f"files/{item['id']}")
    is_document = content.media_type(item["name"]) in (content.PDF, content.DOCX)
    is_text = staged.size <= TEXT_BYTES and content.decode(bytes(opening)) is not None
    words = staged.id if is_text and not (sealed or is_document) else None
    saved = await add_version(call, item, (staged.id, words, staged.size, staged.sha256, sealed))
    if is_document and not sealed and staged.size <= PREVIEW_BYTES:
        later = {"id": item["id"], "version": saved["version"]}
        await call.use(Jobs).schedule(call, call.chain.lasting, "files.take_words", later)
    return saved


async def add_version(call: Call, item: Row, stored: Sequence[object]) -> JsonObject:
    """`stored` has the columns from `blob` to `sealed`."""
    number = (item["version"] or 0) + 1
    await call.db.execute(
        "INSERT INTO file_versions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        *(item["id"], number, *stored, call.chain.asker, call.now),
    )
    change = "UPDATE files SET version = ?, updated = ? WHERE id = ?"
    await call.db.execute(change, number, call.now, item["id"])
    facts = {"id": item["id"], "name": item["name"], "folder": item["parent"], "version": number}
    call.emit("file.saved", item["resource"], **facts)
    return tree.view(await tree.find(call, item["id"]))


@module.tool(kind=Kind.WRITE, resource="files", needs=_the_destination, upload=True)
async def upload(call: Call, args: Destination) -> JsonObject:
    """Keep a file of any type, of up to 10 GB."""
    assert call.body
    return await _store(call, args, call.body)


class SealedDestination(Destination):
    sealed: Annotated[list[str], Field(min_length=1)]
    """What to call each sealed value in it."""


@module.tool(kind=Kind.WRITE, resource="files", needs=_the_destination, upload=True, internal=True)
async def upload_sealed(call: Call, args: SealedDestination) -> JsonObject:
    """Keep a file that was made from sealed fields."""
    assert call.body
    return await _store(call, args, call.body, to_json(args.sealed).decode())


class NewText(Destination):
    text: Annotated[str, PlainSerializer(lambda text: f"({len(text):,} characters)")]


@module.tool(kind=Kind.WRITE, resource="files", needs=_the_destination, most_bytes=TEXT_BYTES)
async def write(call: Call, args: NewText) -> JsonObject:
    """Create a text file, or give one a new version. Earlier versions are kept."""
    return await _store(call, args, content.once(args.text.encode()))


@module.tool(kind=Kind.WRITE, resource="files", needs=the_item, internal=True)
async def take_words(call: Call, args: Versioned) -> JsonObject:
    """Keep the text of a PDF or DOCX beside it, encrypted, for reading and search."""
    blobs = call.use(Blobs)
    with content.reading(call):
        item = await tree.find(call, args.id)
        version = await tree.version_of(call, item, args.version)
        chunks = await blobs.open(call, version["blob"], owner_of(version))
    try:
        text = await press.words(call.use(About), chunks)
    except (Invalid, Unavailable) as obstacle:
        call.emit("file.unread", item["resource"], name=item["name"], why=str(obstacle))
        return {}
    staged = await blobs.stage(call, text[:TEXT_BYTES].encode())
    note = "UPDATE file_versions SET words = ? WHERE file = ? AND blob = ? RETURNING 1"
    if await call.db.execute(note, staged.id, item["id"], version["blob"]):
        await blobs.keep(call, staged, owner_of(version))
    return {}


async def words_of(call: Call, version: Row) -> str | None:
    if version["words"] is None:
        return None
    return content.decode(await call.use(Blobs).read(call, version["words"], owner_of(version)))


def refuse_sealed(item: Row, version: Row) -> None:
    if version["sealed"]:
        raise Conflict(
            f"{item['name']} is sealed: it holds sealed fields. A person can open it, and it can"
            " be attached to a mail."
        )


class Passage(Versioned):
    start: Offset = 0
    """The character to start from: `next` of the call before."""
    length: Annotated[int, Field(ge=1, le=TEXT_BYTES)] = 100_000


@module.tool(kind=Kind.READ, resource="files", needs=the_item)
async def read(call: Call, args: Passage) -> JsonObject:
    """Read a text file, or the text of a PDF or DOCX. `next` is null at its end."""
    item = await tree.held(call, args.id)
    version = await tree.version_of(call, item, args.version)
    refuse_sealed(item, version)
    if (words := await words_of(call, version)) is None:
        raise Conflict(
            f"{item['name']} has no text to read. That takes UTF-8 of up to"
            f" {TEXT_BYTES // limits.MIB} MB, or a PDF or DOCX a moment after its upload."
        )
    text, end = call.scrubber.text(words), args.start + args.length
    passage = {"text": text[args.start : end], "next": end if end < len(text) else None}
    return tree.view(item) | tree.version_view(version) | passage


async def guarded(
    call: Call, item: Row, version: Row, start: int = 0, end: int = FILE_BYTES
) -> AsyncIterator[bytes]:
    """The bytes, unless they hold a vault value. A range is judged with what surrounds it."""
    call.refuse_secrets((await words_of(call, version) or "").encode(), item["name"])
    first, last = max(start - content.SECRET_BYTES, 0), end + content.SECRET_BYTES
    chunks = await call.use(Blobs).open(call, version["blob"], owner_of(version), first, last)
    checked = content.without_secrets(call.scrubber, chunks, item["name"])
    return content.sliced(checked, start - first, end - first)


class Span(Args):
    start: Offset = 0
    end: Offset = FILE_BYTES
    """The first byte that is left out."""


class Part(Versioned, Span):
    pass


@module.tool(kind=Kind.READ, resource="files", needs=the_item)
async def download(call: Call, args: Part) -> Download:
    """Download a file, or a range of its bytes."""
    item = await tree.held(call, args.id)
    version = await tree.version_of(call, item, args.version)
    start = min(args.start, version["size"])
    if call.chain.delegated:
        refuse_sealed(item, version)
        chunks = await guarded(call, item, version, start, args.end)
    else:
        blob, owner = version["blob"], owner_of(version)
        chunks = await call.use(Blobs).open(call, blob, owner, start, args.end)
    return Download(item["name"], content.media_type(item["name"]), chunks)


class Pinned(Item):
    sha256: Sha256 | None = None
    """Which version. By default, the newest."""
    even_sealed: bool = False


@module.tool(kind=Kind.READ, resource="files", needs=the_item, internal=True)
async def take(call: Call, args: Pinned) -> Download:
    """A file for another module to send or use. One that holds a vault value is refused."""
    item = await tree.held(call, args.id)
    tree.refuse_binned(item)
    version = await tree.version_of(call, item, None)
    if args.sha256:
        same = "SELECT * FROM file_versions WHERE file = ? AND sha256 = ? ORDER BY sealed DESC"
        if (found := await call.db.row(same, item["id"], args.sha256)) is None:
            raise Conflict(f"sha256: no version of {item['name']} has this hash.")
        version = found
    if not args.even_sealed:
        refuse_sealed(item, version)
    chunks = await guarded(call, item, version)
    return Download(item["name"], content.media_type(item["name"]), chunks)


class InWorkspace(Args):
    workspace: Annotated[str, Field(max_length=100)] | None = None
    """The workspace's id. In a chat, leave it out."""
    path: Annotated[str, Field(max_length=4096)]
    """The file's path, from the top of the workspace."""


class Outward(Item, InWorkspace):
    pass


class Inward(Destination, InWorkspace):
    pass


async def _to_copy(call: Call, args: Outward) -> Sequence[Need]:
    return [Need(Kind.READ, (await tree.find(call, args.id))["resource"])]


@module.tool(
    kind=Kind.WRITE,
    resource="files",
    needs=_to_copy,
    also=(*_WORKSPACES, (Kind.READ, "files"), (Kind.WRITE, "workspaces")),
)
async def to_workspace(call: Call, args: Outward) -> JsonObject:
    """Copy a file into a chat's workspace."""
    with content.reading(call):
        file = (await call.nest("files.take", {"id": args.id})).download
    assert file
    where = {"workspace": args.workspace, "path": args.path}
    return (await call.nest("workspaces.upload", where, file.chunks)).result or {}


@module.tool(kind=Kind.WRITE, resource="files", needs=_the_destination, also=_WORKSPACES)
async def from_workspace(call: Call, args: Inward) -> JsonObject:
    """Keep a file of a chat's workspace, so that it can be attached, linked or shared."""
    where = {"workspace": args.workspace, "path": args.path}
    if (file := (await call.nest("workspaces.download", where)).download) is None:
        raise NotFound("no such file")
    return await _store(call, args, file.chunks)
