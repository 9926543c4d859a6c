"""Making a snapshot, and listing sites. A snapshot never changes."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from hashlib import sha256
from typing import Annotated, Self

from pydantic import Field, PlainSerializer, model_validator

from vyre_adapters import content
from vyre_kernel.contract import (
    About,
    Access,
    Args,
    Blobs,
    Call,
    Identity,
    Invalid,
    JsonObject,
    Kind,
    Limit,
    Need,
    Row,
    Rows,
    iso_time,
    new_id,
    to_json,
)
from vyre_modules.publish import pages, sites
from vyre_modules.publish.manifest import (
    LIST,
    NEW,
    PAGE_BYTES,
    SITE_BYTES,
    SITES,
    SNAPSHOTS,
    module,
)
from vyre_modules.publish.sites import Entry, OneSite, Shelf, the_site
from vyre_modules.publish.sources import Gathering

Place = Annotated[str, Field(max_length=4096)]
_Unlogged = Annotated[str, PlainSerializer(lambda text: f"({len(text):,} characters)")]
_SUMMARY = "id, files, size, author, created, published"


class Draft(OneSite):
    folder: Place | None = None
    """The id or path of a folder in Files."""
    path: Place | None = None
    """Or a folder of a workspace, such as dist. A dot is the whole workspace."""
    workspace: Annotated[str, Field(max_length=100)] | None = None
    """The workspace of `path`. In a chat, leave it out."""
    markdown: _Unlogged | None = None
    """Or the text of a single page."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if [self.folder, self.path, self.markdown].count(None) != 2:
            raise ValueError("give one of folder, path and markdown")
        return self


async def _site_or_new(call: Call, args: Draft) -> Sequence[Need]:
    site = await sites.site_named(call, args.site)
    return [Need(Kind.WRITE, site["resource"] if site else NEW)]


async def _files(
    call: Call, args: Draft, gathering: Gathering
) -> AsyncIterator[tuple[str, AsyncIterator[bytes]]]:
    if args.markdown is not None:
        page = await _page(call, "index.md", args.markdown.encode(), pages.names(["index.md"]))
        yield "index.html", page
        return
    if args.folder is not None:
        await gathering.of_files(args.folder)
    else:
        await gathering.of_workspace(args.workspace, args.path or "")
    served = pages.names([source.path for source in gathering.sources])
    if "index.html" not in served.values():
        raise Invalid("The folder has no index.html, index.md or README.md to be its first page.")
    for source in gathering.sources:
        call.refuse_secrets(source.path.encode(), "A file's name")
        chunks = await source.open(call)
        if served[source.path] != source.path:
            raw = await content.whole(chunks, PAGE_BYTES, source.path)
            chunks = await _page(call, source.path, raw, served)
        yield served[source.path], chunks


async def _page(call: Call, path: str, raw: bytes, served: dict[str, str]) -> AsyncIterator[bytes]:
    call.refuse_secrets(raw, path)
    return content.once(await asyncio.to_thread(pages.render, path, raw, served))


@module.tool(
    kind=Kind.WRITE,
    resource="sites",
    needs=_site_or_new,
    also=[(Kind.READ, resource) for resource in ("files", "workspaces", "projects")],
    most_bytes=PAGE_BYTES,
)
async def draft(call: Call, args: Draft) -> JsonObject:
    """Take a snapshot of a folder or of Markdown, with a private preview. Nothing goes live."""
    entries: dict[str, Entry] = {}
    gathering, blobs, snapshot = Gathering(call), call.use(Blobs), new_id("snap_")

    async def packed() -> AsyncIterator[bytes]:
        start = 0
        async for path, chunks in _files(call, args, gathering):
            hashed, size = sha256(), 0
            async for chunk in content.without_secrets(call.scrubber, chunks, path):
                hashed.update(chunk)
                size += len(chunk)
                yield chunk
            entries[path] = Entry(start, size, hashed.hexdigest())
            start += size

    with content.reading(call):
        staged = await blobs.stage(call, content.at_most(packed(), SITE_BYTES, "The site"))
    call.judge(*await _site_or_new(call, args))
    site = await sites.site_named(call, args.site) or await _add_site(call, args.site)
    listed = to_json(dict(sorted(entries.items())))
    await blobs.keep(call, staged, f"snapshots/{snapshot}")
    await call.db.execute(
        "INSERT INTO site_snapshots VALUES (?, ?, ?, ?, ?, ?, ?, NULL, ?, ?)",
        *(snapshot, site["id"], staged.id, len(entries), staged.size, call.chain.asker, call.now),
        *(sha256(listed).hexdigest(), listed),
    )
    older = f"""id IN (SELECT id FROM site_snapshots WHERE site = ? AND published IS NULL
                       ORDER BY rowid DESC LIMIT -1 OFFSET {SNAPSHOTS})"""
    await sites.drop(call, older, site["id"])
    call.emit("site.drafted", site["resource"], name=args.site, snapshot=snapshot)
    made = _snapshot_view(call, site, await sites.snapshot_of(call, site, snapshot))
    return {"site": args.site, **made, "left_out": gathering.left_out}


async def _add_site(call: Call, name: str) -> Row:
    if (await call.db.rows("SELECT count(*) FROM sites"))[0][0] >= SITES:
        raise Limit(f"There are {SITES:,} sites, which is the limit. Erase one.")
    await call.db.execute("INSERT INTO sites VALUES (?, ?, NULL)", new_id("site_"), name)
    site = await sites.site_of(call, name)
    await call.use(Access).give(call, call.chain.person, Kind, site["resource"])
    return site


def _snapshot_view(call: Call, site: Row, row: Row) -> JsonObject:
    return {
        "snapshot": row["id"],
        "files": row["files"],
        "size": row["size"],
        "author": call.use(Identity).describe([row["author"]])[0],
        "created": iso_time(row["created"]),
        "published": iso_time(row["published"]),
        "preview": f"{call.use(About).url}/v1/sites/{site['name']}/{row['id']}/",
    }


def _site_view(call: Call, site: Row) -> JsonObject:
    return {
        "name": site["name"],
        "resource": f"sites/{site['id']}",
        "live": site["live"],
        "address": call.use(Shelf).address(site["name"]),
    }


async def _listing(call: Call, args: Args) -> Sequence[Need]:
    return [Need(Kind.READ, LIST)]


@module.tool(name="publish.list", kind=Kind.READ, resource="sites", needs=_listing)
async def list_(call: Call, args: Args) -> JsonObject:
    """List the sites that you may see."""
    seen = call.readable(Rows("sites", "'sites/' || sites.id", {}))
    rows = await call.db.rows(
        f"SELECT * FROM sites WHERE {seen.sql} ORDER BY name", *seen.parameters
    )
    return {"sites": [_site_view(call, row) for row in rows], "domain": call.use(Shelf).domain}


@module.tool(kind=Kind.READ, resource="sites", needs=the_site)
async def get(call: Call, args: OneSite) -> JsonObject:
    """Describe a site, with its snapshots from the newest."""
    site = await sites.site_of(call, args.site)
    newest = f"SELECT {_SUMMARY} FROM site_snapshots WHERE site = ? ORDER BY rowid DESC"
    snapshots = [_snapshot_view(call, site, row) for row in await call.db.rows(newest, site["id"])]
    may = [kind.value for kind in Kind if call.may(Need(kind, site["resource"]))]
    return _site_view(call, site) | {"snapshots": snapshots, "may": may}
