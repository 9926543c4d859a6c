"""Names, paths and ids: finding an item, what touching it takes, and how it is described."""

import re
import unicodedata
from collections.abc import Sequence
from hashlib import sha256
from typing import Annotated

from pydantic import AfterValidator, Field

from vyre_adapters import content
from vyre_kernel.contract import (
    Access,
    Args,
    Call,
    Conflict,
    Identity,
    JsonObject,
    Kind,
    Line,
    Need,
    NotFound,
    Row,
    Rows,
    TooLarge,
    from_json,
    iso_time,
    new_id,
)
from vyre_modules.files.manifest import DEPTH, NEW

_ID = re.compile("f_[0-9a-f]{24}")
ROWS = Rows("files", "files.resource", {})
# Each item, with its newest version if it is a file.
WITH_VERSION = "files LEFT JOIN file_versions ON file = id AND number = version"
ITEMS = f"SELECT * FROM {WITH_VERSION}"
# An item and all beneath it. Every id has one length, and "0" sorts right after "/".
BENEATH = "resource >= ?1 AND resource < ?1 || '0'"


def _name(text: str) -> str:
    name = unicodedata.normalize("NFC", text.strip())
    if not name.strip(".") or re.search(r"[/\\]", name):
        raise ValueError("give a name or a path inside the folder, with no .. or backslash")
    if len(name.encode()) > 255 or _ID.fullmatch(name):
        raise ValueError("a name has at most 255 bytes, and does not look like an id")
    return name


def _path(text: str) -> str:
    parts = [part for part in text.split("/") if part not in ("", ".")]
    return "/".join(p if n == 0 and _ID.fullmatch(p) else _name(p) for n, p in enumerate(parts))


Name = Annotated[Line, Field(max_length=255), AfterValidator(_name)]
Place = Annotated[Line, Field(max_length=4096), AfterValidator(_path)]
Number = Annotated[int, Field(ge=1, lt=1 << 31)]


class Item(Args):
    id: Place
    """An id, a path in your own files such as Invoices/May.pdf, or a folder's id and a path."""


class Versioned(Item):
    version: Number | None = None
    """By default, the newest."""


def home_of(call: Call) -> str:
    """The id of the person's top folder, which is made when they first keep something."""
    return "f_" + sha256(call.chain.person.encode()).hexdigest()[:24]


async def walk(call: Call, place: str) -> tuple[Row | None, list[str]]:
    """The last item on the way that exists, and the names left. None is a home yet to be made."""
    names = place.split("/") if place else []
    start = names.pop(0) if names and _ID.fullmatch(names[0]) else home_of(call)
    item = await call.db.row(f"{ITEMS} WHERE id = ?", start)
    if item is None and start != home_of(call):
        raise NotFound("no such file or folder")
    while item and names and (inner := await child(call, item["id"], names[0])):
        item, names = inner, names[1:]
    return item, names


async def child(call: Call, folder: str, name: str) -> Row | None:
    named = f"{ITEMS} WHERE parent = ? AND folded = ? AND binned IS NULL"
    return await call.db.row(named, folder, name.casefold())


async def find(call: Call, place: str) -> Row:
    item, left = await walk(call, place)
    if item is None or left:
        raise NotFound("no such file or folder")
    return item


async def held(call: Call, place: str) -> Row:
    """The item, judged where it is now: it may have moved since the call was decided."""
    item = await find(call, place)
    call.judge(Need(call.tool.kind, item["resource"]))
    return item


async def the_item(call: Call, args: Item) -> Sequence[Need]:
    with content.reading(call):
        return [Need(call.tool.kind, (await find(call, args.id))["resource"])]


async def to_write(call: Call, place: str) -> Need:
    with content.reading(call):
        item, _ = await walk(call, place)
    return Need(Kind.WRITE, item["resource"] if item else NEW)


async def version_of(call: Call, item: Row, number: int | None) -> Row:
    if not item["is_file"]:
        raise Conflict(f"{item['name']} is a folder. Name a file.")
    one = "SELECT * FROM file_versions WHERE file = ? AND number = ?"
    if (version := await call.db.row(one, item["id"], number or item["version"])) is None:
        raise NotFound("no such version")
    return version


def refuse_binned(item: Row) -> None:
    if item["binned"]:
        raise Conflict(f"{item['name']} is in the bin. Restore it first.")


def check_room(folder: Row, levels: int = 1) -> None:
    refuse_binned(folder)
    if folder["is_file"]:
        raise Conflict(f"{folder['name']} is a file, so nothing can go inside it.")
    if folder["resource"].count("/") + levels > DEPTH + 1:
        raise TooLarge(f"Folders go at most {DEPTH} deep.")


async def reach(call: Call, place: str, *, is_file: bool) -> Row:
    """The item at `place`, made if need be, with the folders that lead to it."""
    item, names = await walk(call, place)
    call.judge(Need(Kind.WRITE, item["resource"] if item else NEW))
    item = item or await _make_home(call)
    for left, name in zip(range(len(names), 0, -1), names, strict=True):
        check_room(item, left)
        item = await _insert(call, new_id("f_"), item, name, is_file and left == 1)
    refuse_binned(item)
    if item["is_file"] != is_file:
        raise Conflict(f"{item['name']} is a {'folder' if is_file else 'file'}. Use another name.")
    return item


async def _make_home(call: Call) -> Row:
    person = call.use(Identity).principals[call.chain.person]
    home = await _insert(call, home_of(call), None, f"Files of {person.name}", False)
    await call.use(Access).give(call, person.id, Kind, home["resource"])
    return home


async def _insert(call: Call, item: str, folder: Row | None, name: str, is_file: bool) -> Row:
    call.refuse_secrets(name.encode(), "name")
    resource = f"{folder['resource'] if folder else 'files'}/{item}"
    await call.db.execute(
        "INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, NULL, ?, NULL)",
        *(item, folder and folder["id"], name, name.casefold(), resource, is_file, call.now),
    )
    if not is_file:
        call.emit("folder.added", resource, name=name)
    return await find(call, item)


def view(item: Row) -> JsonObject:
    described = {
        "id": item["id"],
        "name": item["name"],
        "type": "file" if item["is_file"] else "folder",
        "updated": iso_time(item["updated"]),
        "binned": bool(item["binned"]),
    }
    if item["is_file"]:
        described |= {"media_type": content.media_type(item["name"]), **version_view(item)}
    return described


def version_view(version: Row) -> JsonObject:
    return {
        "version": version["number"],
        "size": version["size"],
        "sha256": version["sha256"],
        "sealed": from_json(version["sealed"] or "[]"),
    }
