"""Stored bytes on their way to a reader: their type, a range of them, and what they may do."""

import codecs
import mimetypes
import re
from collections.abc import AsyncIterable, AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from html import escape

from starlette.requests import Request

from vyre_kernel.contract import Invalid, Scrubber, TooLarge, Upstream, Work, limits

SECRET_BYTES = 128 * limits.KIB  # The longest vault value, in the longest of its encodings.

# Python has these as codecs. The first takes the square of the length.
_NO_CHARSETS = ("punycode", "idna", "unicode-escape", "raw-unicode-escape")

_TYPES = {
    "md": "text/markdown",
    "markdown": "text/markdown",
    "js": "text/javascript",
    "mjs": "text/javascript",
    "webp": "image/webp",
    "woff2": "font/woff2",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    **dict.fromkeys(("log", "toml", "yaml", "yml", "ini", "sh", "sql", "ts"), "text/plain"),
}
DOCX, PDF, MARKDOWN = _TYPES["docx"], "application/pdf", _TYPES["md"]

_STYLE = """
:root{color-scheme:light dark}
body{max-width:46rem;margin:0 auto;padding:1.5rem;font:1rem/1.6 system-ui,sans-serif;
overflow-wrap:break-word}
img{max-width:100%}pre{white-space:pre-wrap;font-size:.875rem}
img.sheet{display:block;margin:0 auto 1rem;box-shadow:0 0 0 1px #8885}
table{border-collapse:collapse}th,td{padding:.3rem .8rem;border:1px solid #8885;text-align:left}
blockquote{margin-left:0;padding-left:1rem;border-left:3px solid #8885}
"""


def media_type(name: str) -> str:
    guess, compression = mimetypes.guess_type("file." + (ending := name.rpartition(".")[2].lower()))
    return _TYPES.get(ending) or (None if compression else guess) or "application/octet-stream"


def decode(raw: bytes) -> str | None:
    """The text of a file as editors save it: UTF-8, or UTF-16 with its mark."""
    encoding = "utf-16" if raw.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError:
        return None
    return None if "\0" in text else text


def decode_as(raw: bytes, charset: str) -> str:
    """Text from outside, in the character set that it names. What is not a character becomes ?."""
    with suppress(LookupError, ValueError):
        if codecs.lookup(charset).name not in _NO_CHARSETS:
            return raw.decode(charset, "replace").encode(errors="replace").decode()
    raise Upstream("The reply names a character set that does not exist.")


@contextmanager
def reading(work: Work) -> Iterator[None]:
    """Lets a write read the store without taking the writer, before its slow part."""
    writable = work.db.writable
    work.db.writable = writable and work.db.writing
    try:
        yield
    finally:
        work.db.writable = writable


async def once(content: bytes) -> AsyncIterator[bytes]:
    yield content


async def at_most(chunks: AsyncIterable[bytes], most: int, what: str) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in chunks:
        if (size := size + len(chunk)) > most:
            raise TooLarge(f"{what} is larger than the limit of {most // limits.MIB:,} MB.")
        yield chunk


async def whole(chunks: AsyncIterable[bytes], most: int, what: str) -> bytes:
    return b"".join([chunk async for chunk in at_most(chunks, most, what)])


async def without_secrets(
    scrubber: Scrubber, chunks: AsyncIterable[bytes], what: str
) -> AsyncIterator[bytes]:
    """The same bytes. It raises before giving any part of a vault value."""
    kept = b""
    async for chunk in chunks:
        window = kept + chunk
        if name := scrubber.find(window):
            raise Invalid(f"{what} holds the value of the secret {name}, so it stays here.")
        kept = window[-SECRET_BYTES:]
        yield window[:-SECRET_BYTES]
    yield kept


async def sliced(chunks: AsyncIterable[bytes], start: int, end: int) -> AsyncIterator[bytes]:
    place = 0
    async for chunk in chunks:
        yield chunk[max(start - place, 0) : max(end - place, 0)]
        place += len(chunk)


def byte_range(request: Request, size: int, sha256: str) -> tuple[int, range, dict[str, str]]:
    """The status, the bytes to send and the headers, by RFC 9110. It serves one range at most."""
    tag, asked = f'"{sha256}"', request.headers
    headers = {"etag": tag, "accept-ranges": "bytes", "x-content-type-options": "nosniff"}
    if asked.get("if-none-match") == tag:
        return 304, range(0), headers
    status, span = 200, range(size)
    wanted = re.fullmatch(r"bytes=(?:(\d{1,18})-(\d{0,18})|-(\d{1,18}))", asked.get("range", ""))
    if wanted and asked.get("if-range", tag) == tag:
        first, last, tail = wanted.groups()
        if tail:
            span = range(max(size - int(tail), 0), size)
        else:
            span = range(int(first), min(int(last or size) + 1, size))
        status = 206 if span else 416
        headers["content-range"] = f"bytes {f'{span[0]}-{span[-1]}' if span else '*'}/{size}"
    return status, span, headers | {"content-length": str(len(span))}


def preview_headers(sources: str = "") -> dict[str, str]:
    """For anyone's content on the app's host: no script, and nothing loaded but from `sources`."""
    return {
        "content-security-policy": (
            f"sandbox; default-src 'none'; style-src 'unsafe-inline' {sources}; font-src data:;"
            f" img-src data: {sources}; media-src data: {sources}; base-uri 'none';"
            " form-action 'none'; frame-ancestors 'self'"
        ),
        "cache-control": "no-store",
        "referrer-policy": "no-referrer",
        "x-content-type-options": "nosniff",
        "x-dns-prefetch-control": "off",
    }


def without_hints(html: str) -> str:
    """Disarms `preconnect` and the like, which no content policy covers.

    Of two attributes with one name, a browser takes the first.
    """

    def first(link: re.Match[str]) -> str:
        return f'<link rel="{"stylesheet" if "stylesheet" in link[1].lower() else "none"}" '

    html = re.sub(r"(?i)<link(?=[\s/])(?=([^<>]*))", first, html)
    return re.sub(r"(?i)<(i?frame)(?=[\s/])", r'<\1 srcdoc="" src="" ', html)


def page(title: str, body: str) -> str:
    """A plain, readable page around `body`, which is HTML."""
    return (
        '<!doctype html>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n<style>{_STYLE}</style>\n<main>\n{body}</main>\n"
    )
