"""Folders, names, moves, earlier versions, the bin, and erasing."""

from collections.abc import Sequence

import msgspec

from vyre_kernel.contract import (
    Access,
    Args,
    Blobs,
    Call,
    Conflict,
    Content,
    Grant,
    Identity,
    JsonObject,
    Kind,
    Need,
    Row,
    new_id,
)
from vyre_modules.files import contents, tree
from vyre_modules.files.manifest import module
from vyre_modules.files.tree import BENEATH, Item, Name, Number, Place, the_item
from vyre_modules.files.trigrams import Trigrams


class NewFolder(Args):
    name: Place
    """A name, or a path whose folders are made as needed."""
    folder: Place = ""
    """Where it starts from. By default, your own files."""

    @property
    def place(self) -> str:
        return f"{self.folder}/{self.name}".strip("/")


async def _the_new_folder(call: Call, args: NewFolder) -> Sequence[Need]:
    return [await tree.to_write(call, args.place)]


@module.tool(kind=Kind.WRITE, resource="files", needs=_the_new_folder)
async def add_folder(call: Call, args: NewFolder) -> JsonObject:
    """Make a folder, unless it exists."""
    return tree.view(await tree.reach(call, args.place, is_file=False))


async def _below_the_top(call: Call, place: str) -> Row:
    item = await tree.held(call, place)
    if item["parent"] is None:
        raise Conflict("A person's top folder stays as it is. Name something inside it.")
    return item


async def _claim(call: Call, item: Row, folder: Row, name: str) -> None:
    call.refuse_secrets(name.encode(), "name")
    other = await tree.child(call, folder["id"], name)
    if other and other["id"] != item["id"]:
        raise Conflict(f"name: the folder already has a {name}. Give another name.")


class Move(Item):
    folder: Place | None = None
    """The folder to move it to."""
    name: Name | None = None
    """Its new name."""


@module.tool(kind=Kind.WRITE, resource="files", needs=the_item)
async def move(call: Call, args: Move) -> JsonObject:
    """Rename a file or folder, or move it. Its own shares and links go with it."""
    item = await _below_the_top(call, args.id)
    tree.refuse_binned(item)
    folder = await tree.find(call, item["parent"])
    call.judge(Need(Kind.WRITE, folder["resource"]))
    if args.folder is not None:
        folder = await tree.held(call, args.folder)
    name = args.name or item["name"]
    await _claim(call, item, folder, name)
    old, new = item["resource"], f"{folder['resource']}/{item['id']}"
    if old != new:
        await _relocate(call, item, folder, new)
    await call.db.execute(
        "UPDATE files SET parent = ?, name = ?, folded = ? WHERE id = ?",
        *(folder["id"], name, name.casefold(), item["id"]),
    )
    call.emit("file.moved", new, name=name, earlier_name=item["name"], earlier_resource=old)
    return tree.view(await tree.find(call, item["id"]))


async def _relocate(call: Call, item: Row, folder: Row, new: str) -> None:
    old, access = item["resource"], call.use(Access)
    if new.startswith(old + "/"):
        raise Conflict("folder: a folder cannot go inside itself.")
    ((longest,),) = await call.db.rows(
        f"SELECT max(length(resource)) FROM files WHERE {BENEATH}", old
    )
    tree.check_room(folder, 1 + (longest - len(old)) // (len(item["id"]) + 1))
    differing = await call.db.row(
        """SELECT 1 FROM grants WHERE resource GLOB 'files/*' AND resource NOT IN (?1, ?2)
           AND (instr(?1, resource || '/') = 1) != (instr(?2, resource || '/') = 1)""",
        *(old, new),
    )
    if differing and (call.chain.delegated or not call.may(Need(Kind.ADMIN, old))):
        raise Conflict(
            f"folder: this move changes who has {item['name']}, so a person who manages it must"
            " make it."
        )
    rows = await call.db.rows(f"SELECT body FROM grants WHERE {BENEATH}", old)
    await access.revoke_under(call, old)
    for grant in (msgspec.json.decode(body, type=Grant) for (body,) in rows):
        if grant.parent is None:  # A delegated grant ends with the one that it came from.
            renamed = new_id(grant.id.rpartition("_")[0] + "_")
            resource = new + grant.resource.removeprefix(old)
            await access.grant(call, msgspec.structs.replace(grant, id=renamed, resource=resource))
    shift = f"UPDATE files SET resource = ?2 || substr(resource, length(?1) + 1) WHERE {BENEATH}"
    await call.db.execute(shift, old, new)


class Earlier(Item):
    version: Number


@module.tool(kind=Kind.WRITE, resource="files", needs=the_item)
async def revert(call: Call, args: Earlier) -> JsonObject:
    """Bring back an earlier version of a file, as its newest."""
    item = await tree.held(call, args.id)
    tree.refuse_binned(item)
    version = await tree.version_of(call, item, args.version)
    stored = [version[column] for column in ("blob", "words", "size", "sha256", "sealed")]
    return await contents.add_version(call, item, stored)


@module.tool(kind=Kind.WRITE, resource="files", needs=the_item)
async def remove(call: Call, args: Item) -> JsonObject:
    """Move a file or folder to the bin, from which it can be restored."""
    item = await _below_the_top(call, args.id)
    binning = f"UPDATE files SET binned = ?2 WHERE {BENEATH} AND binned IS NULL"
    await call.db.execute(binning, item["resource"], item["id"])
    call.emit("file.binned", item["resource"], name=item["name"])
    return tree.view(await tree.find(call, item["id"]))


class Return(Item):
    name: Name | None = None
    """Another name, if its own has been taken."""


@module.tool(kind=Kind.WRITE, resource="files", needs=the_item)
async def restore(call: Call, args: Return) -> JsonObject:
    """Bring a file or folder back from the bin, to where it was."""
    item = await _below_the_top(call, args.id)
    folder, name = await tree.find(call, item["parent"]), args.name or item["name"]
    if folder["binned"]:
        raise Conflict(f"The folder of {item['name']} is in the bin. Restore that first.")
    if item["binned"]:
        await _claim(call, item, folder, name)
        rename = "UPDATE files SET name = ?, folded = ? WHERE id = ?"
        await call.db.execute(rename, name, name.casefold(), item["id"])
        await call.db.execute("UPDATE files SET binned = NULL WHERE binned = ?", item["id"])
        call.emit("file.restored", item["resource"], name=name)
    return tree.view(await tree.find(call, item["id"]))


class Erasure(Content):
    id: str
    files: int
    versions: int
    size: int


async def _prepare_erasure(call: Call, args: Item) -> Erasure:
    item = await _below_the_top(call, args.id)
    if not item["binned"]:
        raise Conflict(f"{item['name']} is not in the bin. Move it there first.")
    ((files, versions, size),) = await call.db.rows(
        f"""SELECT count(DISTINCT file), count(*), coalesce(sum(size), 0)
            FROM files JOIN file_versions ON file = id WHERE {BENEATH}""",
        item["resource"],
    )
    title = f"Erase {item['name']} for good"
    return Erasure(title=title, id=item["id"], files=files, versions=versions, size=size)


@module.tool(
    kind=Kind.DELETE,
    resource="files",
    needs=the_item,
    prepare=_prepare_erasure,
    card="file_erasure",
    local=True,
)
async def erase(call: Call, erasure: Erasure) -> JsonObject:
    """Erase a file or folder that is in the bin, with every version, share and link."""
    if await _prepare_erasure(call, Item(id=erasure.id)) != erasure:
        raise Conflict("It has changed since this was asked.")
    item = await tree.find(call, erasure.id)
    resource = item["resource"]
    linked = f"SELECT file_links.id FROM file_links JOIN files ON file = files.id WHERE {BENEATH}"
    for (link,) in await call.db.rows(linked, resource):
        await call.use(Identity).revoke(call, link)
    gone = f"DELETE FROM files WHERE {BENEATH} RETURNING id"
    for (file,) in await call.db.execute(gone, resource):
        await call.use(Blobs).erase(call, f"files/{file}")
    await call.use(Access).revoke_under(call, resource)
    call.db.on_commit(call.use(Trigrams).forget)
    call.emit("file.erased", resource, name=item["name"])
    return {}
