"""Serves what is live under the sites' own host names, and previews under the app's."""

import re
import secrets
from collections.abc import Collection
from typing import Annotated
from urllib.parse import quote

from pydantic import Field
from starlette.requests import Request
from starlette.responses import (
    HTMLResponse,
    PlainTextResponse,
    RedirectResponse,
    Response,
    StreamingResponse,
)
from starlette.types import ASGIApp, Receive, Scope, Send

from vyre_adapters import content
from vyre_kernel.contract import (
    Access,
    Call,
    Download,
    Gateway,
    Id,
    Kind,
    NotFound,
    Unauthenticated,
)
from vyre_modules.publish import sites
from vyre_modules.publish.manifest import PAGE_BYTES, PREVIEW_LIFE, module
from vyre_modules.publish.sites import OneSite, Preview, Shelf, Snapshot, the_site

_FROM_THE_TOP = re.compile(r"""(?i)(\b(?:href|src|poster)=["']?|url\(["']?)/(?!/)""")


def _locate(paths: Collection[str], asked: str) -> str | None:
    """Only a name in the snapshot is ever served, so no path can lead outside it."""
    choices = (asked, f"{asked}index.html" if asked[-1:] in ("", "/") else f"{asked}.html")
    return next((path for path in choices if path in paths), None)


@module.site
def _find(gateway: Gateway, host: str) -> ASGIApp | None:
    shelf = gateway.use(Shelf)
    name, _, domain = host.partition(".")
    if domain != shelf.suffix():
        return None

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        response = await _answer(gateway, shelf.live.get(name), Request(scope))
        await response(scope, receive, send)

    return serve


async def _answer(gateway: Gateway, snapshot: Snapshot | None, request: Request) -> Response:
    if request.method not in ("GET", "HEAD"):
        return PlainTextResponse("This site can only be read.", 405, {"allow": "GET, HEAD"})
    if gateway.use(Access).recovered:  # It may have been taken down in the history that was lost.
        return PlainTextResponse("This server is being restored. Try again later.", 503)
    if snapshot is None:
        return PlainTextResponse("There is no site here.", 404)
    asked = request.scope["path"].removeprefix("/")
    if path := _locate(snapshot.entries, asked):
        entry = snapshot.entries[path]
        status, span, headers = content.byte_range(request, entry.size, entry.sha256)
    elif f"{asked}/index.html" in snapshot.entries:
        return RedirectResponse(f"/{quote(asked)}/")
    elif (path := "404.html") in snapshot.entries:
        status, span, headers = 404, range(snapshot.entries[path].size), {}
    else:
        return PlainTextResponse("There is no such page.", 404)
    headers["cache-control"] = "no-cache"  # A browser asks each time, so a switch shows at once.
    if request.method == "HEAD" or not span:
        return Response(None, status, headers, content.media_type(path))
    work, first = gateway.work(writable=False), max(span.start - content.SECRET_BYTES, 0)
    around = await snapshot.open(work, path, range(first, span.stop + content.SECRET_BYTES))
    checked = content.without_secrets(work.scrubber, around, path)
    chunks = content.sliced(checked, span.start - first, span.stop - first)
    return StreamingResponse(chunks, status, headers, content.media_type(path))


class OneFile(OneSite):
    snapshot: Id
    path: Annotated[str, Field(max_length=4096)] = ""


@module.tool(kind=Kind.READ, resource="sites", needs=the_site, person_only=True)
async def download(call: Call, args: OneFile) -> Download:
    """Download one file of a snapshot."""
    site = await sites.site_of(call, args.site)
    snapshot = Snapshot.of(await sites.snapshot_of(call, site, args.snapshot))
    path = _locate(snapshot.entries, args.path) or _locate(snapshot.entries, args.path + "/")
    if path is None:
        raise NotFound("no such file")
    name = path.rpartition("/")[2]
    return Download(name, content.media_type(path), await snapshot.open(call, path))


@module.route("/v1/sites/{site}/{snapshot}/{path:path}", "GET")
async def open_preview(gateway: Gateway, request: Request) -> Response:
    """A sandboxed page sends no cookie for its styles and pictures, so its address is its pass."""
    if (chain := request.scope["chain"]) is None:
        raise Unauthenticated("Sign in first, then open this address again.")
    site, snapshot, path = (request.path_params[name] for name in ("site", "snapshot", "path"))
    await gateway.call(chain, "publish.get", {"site": site})
    shelf, token, now = gateway.use(Shelf), secrets.token_urlsafe(24), gateway.now()
    shelf.previews = {key: one for key, one in shelf.previews.items() if one.expires > now}
    shelf.previews[token] = Preview(chain, site, snapshot, now + PREVIEW_LIFE)
    return RedirectResponse(f"/v1/previews/{token}/{quote(path)}", 303)


@module.route("/v1/previews/{token}/{path:path}", "GET")
async def preview(gateway: Gateway, request: Request) -> Response:
    shelf, token = gateway.use(Shelf), request.path_params["token"]
    one = shelf.previews.get(token)
    if one is None or one.expires <= gateway.now():
        raise NotFound("no such preview")
    asked = {"site": one.site, "snapshot": one.snapshot, "path": request.path_params["path"]}
    file = (await gateway.call(one.chain, "publish.download", asked)).download
    assert file
    top = f"/v1/previews/{token}/"
    headers = content.preview_headers(request.scope["address"] + top)
    if file.media_type not in ("text/html", "text/css"):
        kind = file.media_type if _is_pictured(file, request) else "text/plain"
        return StreamingResponse(file.chunks, headers=headers, media_type=kind)
    text = (await content.whole(file.chunks, PAGE_BYTES, file.name)).decode(errors="replace")
    text = _FROM_THE_TOP.sub(rf"\1{top}", text)
    return HTMLResponse(content.without_hints(text), headers=headers, media_type=file.media_type)


def _is_pictured(file: Download, request: Request) -> bool:
    """An SVG that is opened as a page of its own could hold HTML."""
    if file.media_type == "image/svg+xml" and request.headers.get("sec-fetch-dest") == "document":
        return False
    return file.media_type.startswith(("image/", "video/", "audio/"))
