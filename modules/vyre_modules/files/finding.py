"""Listing and describing."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from vyre_kernel.contract import (
    Access,
    Args,
    Call,
    Conflict,
    Identity,
    JsonObject,
    Kind,
    Need,
    NotFound,
    Row,
    iso_time,
    paged,
    to_json,
)
from vyre_modules.files import tree
from vyre_modules.files.manifest import LIST, NEW, module
from vyre_modules.files.tree import ITEMS, ROWS, Item, Place, the_item

_AMONG = "IN (SELECT value FROM json_each(?))"


class Paged(Args):
    limit: Annotated[int, Field(ge=1, le=1000)] = 100
    cursor: Annotated[str, Field(max_length=1000)] = ""


class Folder(Paged):
    folder: Place = ""
    """A folder's id or path. By default, your own files."""


async def _the_folder(call: Call, args: Folder) -> Sequence[Need]:
    folder, left = await tree.walk(call, args.folder)
    if left:
        raise NotFound("no such folder")
    return [Need(Kind.READ, folder["resource"] if folder else LIST)]


async def listing(call: Call, args: Args) -> Sequence[Need]:
    return [Need(Kind.READ, LIST)]


async def _described(call: Call, item: Row) -> JsonObject:
    """With the folders above it, as far up as the caller may see."""
    resource = item["resource"]
    above = await call.db.rows(
        f"SELECT * FROM files WHERE id {_AMONG} ORDER BY resource",
        to_json(resource.split("/")[1:-1]).decode(),
    )
    seen = (folder for folder in above if call.may(Need(Kind.READ, folder["resource"])))
    return tree.view(item) | {
        "resource": resource,
        "above": [{"id": folder["id"], "name": folder["name"]} for folder in seen],
        "may": [kind.value for kind in Kind if call.may(Need(kind, resource))],
    }


@module.tool(name="files.list", kind=Kind.READ, resource="files", needs=_the_folder)
async def list_(call: Call, args: Folder) -> JsonObject:
    """List a folder, or your own files. `files.shared` gives the folders of other people."""
    folder, _ = await tree.walk(call, args.folder)
    if folder is None:
        may_begin = call.may(Need(Kind.WRITE, NEW))
        return {"folder": None, "files": [], "cursor": None, "may_write": may_begin}
    if folder["is_file"]:
        raise Conflict(f"folder: {folder['name']} is a file.")
    tree.refuse_binned(folder)
    seen = call.readable(ROWS)
    rows = await call.db.rows(
        f"""{ITEMS} WHERE parent = ? AND binned IS NULL AND is_file || folded > ? AND {seen.sql}
            ORDER BY is_file || folded LIMIT ?""",
        *(folder["id"], args.cursor, *seen.parameters, args.limit + 1),
    )
    page, cursor = paged(rows, args.limit, lambda row: f"{row['is_file']}{row['folded']}")
    return {
        "folder": await _described(call, folder),
        "files": [tree.view(row) for row in page],
        "cursor": cursor,
        "may_write": call.may(Need(Kind.WRITE, folder["resource"])),
    }


@module.tool(kind=Kind.READ, resource="files", needs=listing)
async def shared(call: Call, args: Args) -> JsonObject:
    """List the folders and files of other people that you may see."""
    policy = call.use(Access).policy
    subjects = policy.subjects[call.chain.person]
    granted = [path for one in subjects for path in policy.index.get((one, Kind.READ), ())]
    rows = await call.db.rows(
        f"""{ITEMS} WHERE (resource {_AMONG} OR parent IS NULL) AND binned IS NULL AND id != ?
            ORDER BY is_file, folded""",
        *(to_json(granted).decode(), tree.home_of(call)),
    )
    return {"files": [tree.view(row) for row in rows if call.may(Need(Kind.READ, row["resource"]))]}


@module.tool(kind=Kind.READ, resource="files", needs=the_item)
async def get(call: Call, args: Item) -> JsonObject:
    """Describe a file or folder, with the 1,000 newest versions."""
    item, identity = await tree.held(call, args.id), call.use(Identity)
    newest = "SELECT * FROM file_versions WHERE file = ? ORDER BY number DESC LIMIT 1000"
    versions = [
        tree.version_view(row)
        | {"author": identity.describe([row["author"]])[0], "created": iso_time(row["created"])}
        for row in await call.db.rows(newest, item["id"])
    ]
    return await _described(call, item) | {"versions": versions}


async def _page(call: Call, test: str, args: Paged) -> tuple[list[Row], str | None]:
    seen = call.readable(ROWS)
    rows = await call.db.rows(
        f"{ITEMS} WHERE {test} AND id > ? AND {seen.sql} ORDER BY id LIMIT ?",
        *(args.cursor, *seen.parameters, args.limit + 1),
    )
    return rows[: args.limit], rows[args.limit - 1]["id"] if rows[args.limit :] else None


@module.tool(name="files.bin", kind=Kind.READ, resource="files", needs=listing)
async def bin_(call: Call, args: Paged) -> JsonObject:
    """List what is in the bin."""
    rows, cursor = await _page(call, "binned IS NOT NULL AND binned = id", args)
    return {"files": [tree.view(row) for row in rows], "cursor": cursor}


@module.tool(kind=Kind.READ, resource="files", needs=listing)
async def folders(call: Call, args: Paged) -> JsonObject:
    """List every folder that you may see, with its path."""
    rows, cursor = await _page(call, "NOT is_file AND binned IS NULL", args)
    seen = call.readable(ROWS)
    above = {folder for row in rows for folder in row["resource"].split("/")}
    named = await call.db.rows(
        f"SELECT id, name FROM files WHERE id {_AMONG} AND {seen.sql}",
        *(to_json(above).decode(), *seen.parameters),
    )
    names = {row["id"]: row["name"] for row in named} | {tree.home_of(call): "Your files"}
    found = [
        {
            "id": row["id"],
            "resource": row["resource"],
            "path": " / ".join(names[one] for one in row["resource"].split("/") if one in names),
        }
        for row in rows
    ]
    return {"folders": sorted(found, key=lambda folder: folder["path"]), "cursor": cursor}
