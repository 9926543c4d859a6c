"""Files: folders, one file with its preview, versions and links, and making documents."""

from starlette.responses import Response

from vyre_kernel.values import JsonObject
from vyre_web.area import Area, Nav, Section
from vyre_web.visit import Visit

area = Area(
    nav=[Nav("Files", "/files", Section.WORK, 45, "folder", "files.list")],
    cards={"file_link": "files/link_card.html", "file_erasure": "files/erasure_card.html"},
)


async def _folder(visit: Visit, folder: str | None) -> Response:
    found = await visit.call("files.list", folder=folder, cursor=visit.query("cursor"))
    folders = await visit.listed("files.folders", "folders", limit=1000)
    return await visit.page("files/folder.html", folders=folders, is_home=not folder, **found)


@area.page("/files")
async def own(visit: Visit) -> Response:
    return await _folder(visit, None)


@area.page("/files/shared")
async def shared(visit: Visit) -> Response:
    found = await visit.call("files.shared")
    return await visit.page("files/found.html", tab="Shared with you", cursor=None, **found)


@area.page("/files/bin")
async def bin_(visit: Visit) -> Response:
    found = await visit.call("files.bin", cursor=visit.query("cursor"))
    return await visit.page("files/found.html", tab="Bin", **found)


@area.page("/files/search")
async def search(visit: Visit) -> Response:
    found: JsonObject = {"files": [], "cursor": None}
    if words := (visit.query("q") or "").strip():
        found = await visit.call("files.search", query=words, cursor=visit.query("cursor"))
    return await visit.page("files/found.html", tab="Search", **found)


@area.page("/files/{id}")
async def item(visit: Visit) -> Response:
    file = await visit.call("files.get", id=visit.path["id"])
    if file["type"] == "folder" and not file["binned"]:
        return await _folder(visit, file["id"])
    return await visit.page(
        "files/file.html",
        file=file,
        links=await visit.listed("files.links", "links", id=file["id"]),
        folders=await visit.listed("files.folders", "folders", limit=1000),
        chats=[
            chat
            for chat in await visit.listed("workspaces.list", "workspaces")
            if "write" in chat["may"]
        ],
    )


@area.page("/files/{id}/fill")
async def fill(visit: Visit) -> Response:
    kind, records = visit.query("type"), []
    if kind:
        asked = {"type": kind, "search": visit.query("q"), "limit": 200}
        records = (await visit.call("records.list", **asked))["records"]
    return await visit.page(
        "files/fill.html",
        file=await visit.call("files.get", id=visit.path["id"]),
        types=await visit.listed("records.types", "types"),
        records=records,
        folders=await visit.listed("files.folders", "folders", limit=1000),
    )
