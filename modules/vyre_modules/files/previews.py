"""What a browser fetches: a file to save, or a preview that runs nothing and loads nothing."""

import asyncio
from base64 import b64encode
from contextlib import suppress
from html import escape
from typing import NamedTuple
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response, StreamingResponse

from vyre_adapters import content, markdown, press
from vyre_kernel.contract import (
    About,
    Chain,
    Download,
    Gateway,
    Invalid,
    JsonObject,
    NotFound,
    TooLarge,
    Unauthenticated,
    Unavailable,
    limits,
)
from vyre_modules.files.manifest import PREVIEW_BYTES, module

_IMAGES = {f"image/{kind}" for kind in ("png", "jpeg", "gif", "webp", "avif", "bmp", "svg+xml")}
_SHOWN_CHARACTERS = 256 * limits.KIB


class Asked(NamedTuple):
    chain: Chain
    tool: str
    arguments: JsonObject

    async def download(self, gateway: Gateway, **more: int) -> Download:
        file = (await gateway.call(self.chain, self.tool, self.arguments | more)).download
        assert file
        return file


async def send_file(
    gateway: Gateway, request: Request, asked: Asked, size: int, sha256: str
) -> Response:
    status, span, headers = content.byte_range(request, size, sha256)
    span = span if span and request.method == "GET" else range(0)
    file = await asked.download(gateway, start=span.start, end=span.stop)
    headers |= content.preview_headers()
    headers["content-disposition"] = f"attachment; filename*=UTF-8''{quote(file.name)}"
    return StreamingResponse(file.chunks, status, headers, "application/octet-stream")


def _person(request: Request) -> Chain:
    chain: Chain | None = request.scope["chain"]
    if chain is None:
        raise Unauthenticated("Sign in first.")
    return chain


def _version(request: Request) -> Asked:
    return Asked(_person(request), "files.download", dict(request.path_params))


@module.route("/v1/files/{id}/{version:int}", "GET")
async def save(gateway: Gateway, request: Request) -> Response:
    asked = _version(request)
    described = await gateway.call(asked.chain, "files.get", {"id": asked.arguments["id"]})
    for version in (described.result or {})["versions"]:
        if version["version"] == asked.arguments["version"]:
            return await send_file(gateway, request, asked, version["size"], version["sha256"])
    raise NotFound("no such version")


@module.route("/v1/files/{id}/{version:int}/preview", "GET")
async def of_file(gateway: Gateway, request: Request) -> Response:
    return await _preview(gateway, _version(request))


@module.route("/v1/attachments/{id}/{index:int}/preview", "GET")
async def of_attachment(gateway: Gateway, request: Request) -> Response:
    """Shows the request's own copy, which is what will be sent."""
    asked = Asked(_person(request), "gate.attachment", dict(request.path_params))
    return await _preview(gateway, asked)


async def _preview(gateway: Gateway, asked: Asked) -> Response:
    file = await asked.download(gateway)
    try:
        raw = await content.whole(file.chunks, PREVIEW_BYTES, "This file")
        html = await _html(gateway.use(About), file.name, raw)
    except (Invalid, TooLarge, Unavailable) as obstacle:
        words = f"<p>There is no preview. {escape(str(obstacle))} Download it to open it.</p>"
        html = content.page(file.name, words)
    return HTMLResponse(html, headers=content.preview_headers())


async def _html(about: About, name: str, raw: bytes) -> str:
    kind = content.media_type(name)
    if kind in _IMAGES:
        return content.page(name, _image(kind, b64encode(raw).decode(), name))
    if kind in (content.PDF, content.DOCX):
        pictures, count = await press.pictures(about, raw)
        sheets = [_image("image/png", one, f"Page {n}") for n, one in enumerate(pictures, 1)]
        if count > len(pictures):
            sheets.insert(0, f"<p>These are the first {len(pictures)} of {count:,} pages.</p>")
        if kind == content.DOCX:
            sheets.insert(0, "<p>The layout is simplified. Download the file to see all of it.</p>")
        return content.page(name, "".join(sheets))
    if (text := content.decode(raw)) is None:
        raise Invalid("It is not an image, a PDF, a DOCX or UTF-8 text.")
    if kind == "text/html":
        return await asyncio.to_thread(content.without_hints, text)
    shown = text[:_SHOWN_CHARACTERS]
    note = "<p>This is only the beginning. Download the file for the rest.</p>" * (shown != text)
    if kind == content.MARKDOWN:
        from markdown_it import MarkdownIt

        parser = markdown.bounded(MarkdownIt("js-default").disable("image"), markdown.SHOWN_PARTS)
        with suppress(TooLarge):
            return content.page(name, note + await asyncio.to_thread(parser.render, shown))
    return content.page(name, f"{note}<pre>{escape(shown)}</pre>")


def _image(kind: str, encoded: str, label: str) -> str:
    return f'<img class="sheet" alt="{escape(label)}" src="data:{kind};base64,{encoded}">'
