"""Markdown from anyone, as HTML that runs nothing and loads nothing."""

from functools import cache
from typing import TYPE_CHECKING

from markupsafe import Markup, escape

from vyre_adapters.markdown import SHOWN_PARTS, bounded
from vyre_kernel.contract import TooLarge

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from nh3 import Cleaner

_HIGHLIGHTED_LENGTH = 20_000  # Lexers are slow, so longer code stays plain.
_TAGS = "a blockquote br code em h1 h2 h3 h4 h5 h6 hr li ol p pre s span strong ul"
_TABLE_TAGS = "table tbody td th thead tr"


def markdown(text: str) -> Markup:
    """HTML in the text stays text, and an image becomes a link."""
    try:
        html = _cleaner().clean(_parser().render(text))
    except TooLarge:
        html = f"<pre>{escape(text)}</pre>"
    return Markup(f'<div class="prose">{html}</div>')


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    options = {"html": False, "breaks": True, "highlight": _highlight}
    parser = MarkdownIt("commonmark", options).enable(["table", "strikethrough"]).disable("image")
    return bounded(parser, SHOWN_PARTS)


@cache
def _cleaner() -> "Cleaner":
    from nh3 import Cleaner

    return Cleaner(
        tags={*_TAGS.split(), *_TABLE_TAGS.split()},
        attributes={"a": {"href"}, "ol": {"start"}, "span": {"class"}},
        set_tag_attribute_values={"a": {"target": "_blank"}, "pre": {"tabindex": "0"}},
        url_schemes={"http", "https", "mailto"},
    )


def _highlight(code: str, language: str, attributes: str) -> str:
    from pygments import highlight
    from pygments.formatters import HtmlFormatter
    from pygments.lexers import get_lexer_by_name

    if len(code) > _HIGHLIGHTED_LENGTH or language.lower() not in _languages():
        return ""
    formatter = HtmlFormatter(nowrap=True, classprefix="code-")
    return highlight(code, get_lexer_by_name(language, stripnl=False), formatter)


@cache
def _languages() -> set[str]:
    from pygments.lexers import get_all_lexers

    return {alias for _, aliases, _, _ in get_all_lexers(plugins=False) for alias in aliases}
