"""Turns a page's HTML into text, with its headings, lists and links as in Markdown."""

import re
from contextlib import suppress
from html.parser import HTMLParser
from typing import NamedTuple
from urllib.parse import urljoin

_UNREAD = {"script", "style", "noscript", "template", "svg", "select", "iframe", "nav"}
_BLOCKS = {
    *("article", "aside", "blockquote", "details", "div", "dl", "figure", "footer", "form"),
    *("header", "hr", "main", "ol", "p", "section", "table", "ul"),
}
_HEADINGS = {f"h{level}": "#" * level for level in range(1, 7)}
_OPENERS = {
    **dict.fromkeys(_BLOCKS, "\n\n"),
    **dict.fromkeys(("br", "dd", "dt", "tr"), "\n"),
    **{tag: f"\n\n{marks} " for tag, marks in _HEADINGS.items()},
    "li": "\n- ",
    "td": " | ",
    "th": " | ",
    "pre": "\n\n```\n",
}
_CLOSERS = {**dict.fromkeys((*_BLOCKS, *_HEADINGS), "\n\n"), "pre": "\n```\n\n"}
_BASE_LENGTH = 2048
_LINKS = 5000  # Later ones keep their words alone, so that a page cannot grow without end.


class Page(NamedTuple):
    title: str
    text: str
    links: list[str]


def read_html(html: str, url: str) -> Page:
    reader = _Reader(url)
    with suppress(AssertionError):  # How the parser gives up on a malformed declaration.
        reader.feed(html + "<p>")  # Not `close`, which is slow on a page of unfinished tags.
    lines = (line.rstrip() for line in "".join(reader.parts).split("\n"))
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()
    return Page(" ".join("".join(reader.title).split())[:500], text, reader.links)


class _Reader(HTMLParser):
    def __init__(self, url: str) -> None:
        super().__init__()
        self.parts, self.links = ["\n"], list[str]()
        self.title: list[str] = []
        self._base, self._link = url, ""
        self._open = dict.fromkeys((*_UNREAD, "pre", "title"), 0)
        self._unread = 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in self._open:
            self._open[tag] += 1
            self._unread += tag in _UNREAD
        if self._unread:
            return
        if tag == "base":
            self._base = self._resolve(attrs)[:_BASE_LENGTH] or self._base
        elif tag == "a" and not self._link and len(self.links) < _LINKS:
            if link := self._resolve(attrs):
                self._link = link
                self.links.append(link)
                self.parts.append("[")
        elif tag == "img":
            self.handle_data(dict(attrs).get("alt") or "")
        elif tag in _OPENERS:
            self.parts.append(_OPENERS[tag])

    def handle_endtag(self, tag: str) -> None:
        if self._open.get(tag):
            self._open[tag] -= 1
            self._unread -= tag in _UNREAD
        if tag == "a" and self._link:
            self.parts.append(f"]({self._link})")
            self._link = ""
        elif tag in _CLOSERS and not self._unread:
            self.parts.append(_CLOSERS[tag])

    def handle_data(self, data: str) -> None:
        if self._unread:
            return
        if self._open["title"]:
            self.title.append(data)
            return
        if not self._open["pre"]:
            data = re.sub(r"\s+", " ", data)
            data = data.lstrip() if self.parts[-1][-1] in " \n" else data
        if data:
            self.parts.append(data)

    def _resolve(self, attrs: list[tuple[str, str | None]]) -> str:
        href = (dict(attrs).get("href") or "#").strip()
        with suppress(ValueError):
            link = urljoin(self._base, href)
            if href[:1] != "#" and link.startswith(("http://", "https://")):
                return link.replace(" ", "%20")
        return ""
