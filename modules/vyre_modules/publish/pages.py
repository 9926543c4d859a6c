"""Turns Markdown into a site's pages."""

import posixpath
import re
from collections.abc import Collection
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote, urlsplit

from vyre_adapters import content, markdown
from vyre_kernel.contract import Invalid

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

PARTS = 500_000  # Ordinary prose has one for every twenty characters.


def names(paths: Collection[str]) -> dict[str, str]:
    """What each file is called on the site. A README is its folder's index, if that has none."""
    served = {path: re.sub(r"(?i)\.(md|markdown)$", ".html", path) for path in paths}
    taken = set(served.values())
    origins: dict[str, str] = {}
    for path, name in served.items():
        index = posixpath.join(posixpath.dirname(path), "index.html")
        if posixpath.basename(path).lower() in ("readme.md", "index.md") and index not in taken:
            served[path] = name = index
        if (other := origins.setdefault(name, path)) != path:
            raise Invalid(f"{other} and {path} would both be {name}. Rename one.")
    return served


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return markdown.bounded(MarkdownIt("js-default"), PARTS)


def render(path: str, raw: bytes, served: dict[str, str]) -> bytes:
    """HTML in the Markdown stays text."""
    if (text := content.decode(raw)) is None:
        raise Invalid(f"{path} is not UTF-8 text. Save it as UTF-8.")
    parser = _parser()
    tokens = parser.parse(re.sub(r"(?s)\A---\r?\n\w+:.*?\n---\r?\n", "", text))
    title = ""
    for number, token in enumerate(tokens):
        if token.type == "heading_open":
            words = "".join(child.content for child in tokens[number + 1].children or ())
            token.attrs["id"] = re.sub(r"[^\w-]", "", words.lower().replace(" ", "-"))
            title = title or words
        for child in token.children or ():
            for attribute in {"href", "src"} & child.attrs.keys():
                child.attrs[attribute] = _target(path, str(child.attrs[attribute]), served)
    body = parser.renderer.render(tokens, parser.options, {})
    return content.page(title or served[path], body).encode()


def _target(page: str, link: str, served: dict[str, str]) -> str:
    try:
        url, folder = urlsplit(link), posixpath.dirname(page)
    except ValueError:
        raise Invalid(f"{page} links to {link}, which is not an address.") from None
    if url.scheme or url.netloc or not url.path:
        return link
    target = posixpath.normpath(posixpath.join(folder, unquote(url.path)).lstrip("/"))
    if target.partition("/")[0] == "..":
        raise Invalid(f"{page} links to {link}, which lies outside the folder.")
    if served.get(target, target) == target:
        return link
    relative = posixpath.relpath("/" + served[target], "/" + folder)
    return url._replace(path=quote(relative)).geturl()
