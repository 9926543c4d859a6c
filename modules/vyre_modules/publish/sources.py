"""The files of a site, from a folder of files or of a workspace, read as the caller."""

from collections.abc import AsyncIterator
from typing import NamedTuple

from vyre_kernel.contract import Call, Invalid, JsonObject, TooLarge
from vyre_modules.publish.manifest import DEPTH, SITE_FILES


class Source(NamedTuple):
    path: str
    tool: str
    arguments: JsonObject

    async def open(self, call: Call) -> AsyncIterator[bytes]:
        file = (await call.nest(self.tool, self.arguments)).download
        assert file
        return file.chunks


def _too_many() -> TooLarge:
    return TooLarge(f"A site has at most {SITE_FILES:,} files and folders, {DEPTH} deep.")


class Gathering:
    def __init__(self, call: Call) -> None:
        self._call, self._seen = call, 0
        self.sources: list[Source] = []
        self.left_out: list[str] = []

    def _admits(self, above: str, name: str) -> bool:
        self._seen += 1
        if self._seen > SITE_FILES or above.count("/") > DEPTH:
            raise _too_many()
        if (name.startswith(".") and name != ".well-known") or name == "node_modules":
            self.left_out.append(above + name)
            return False
        return True

    async def of_files(self, folder: str, above: str = "") -> None:
        cursor: str | None = ""
        while cursor is not None:
            asked = {"folder": folder, "cursor": cursor, "limit": 1000}
            page = await self._call.call("files.list", asked)
            for item in page["files"]:
                if not self._admits(above, item["name"]):
                    continue
                if item["type"] == "folder":
                    await self.of_files(item["id"], f"{above}{item['name']}/")
                else:
                    pinned = {"id": item["id"], "sha256": item["sha256"]}
                    self.sources.append(Source(above + item["name"], "files.take", pinned))
            cursor = page["cursor"]

    async def of_workspace(self, workspace: str | None, folder: str, above: str = "") -> None:
        listing = await self._call.call(
            "workspaces.files", {"workspace": workspace, "path": folder}
        )
        if listing["truncated"]:
            raise _too_many()
        for entry in listing["entries"]:
            if not self._admits(above, entry["name"]):
                continue
            path = above + entry["name"]
            inside = f"{folder}/{entry['name']}" if folder else entry["name"]
            if entry["type"] == "folder":
                await self.of_workspace(workspace, inside, path + "/")
            elif entry["type"] == "file":
                where = {"workspace": workspace, "path": inside}
                self.sources.append(Source(path, "workspaces.download", where))
            else:
                raise Invalid(f"{path} is a link or a special file. A site takes plain files only.")
