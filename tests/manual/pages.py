"""The commands that the manual shows, and those that the product's own words name."""

import ast
import html
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("spec/*.md")])
_BLOCK = re.compile(r"^ *(?:```|~~~)(\w*)\n(.*?)^ *(?:```|~~~)$", re.DOTALL | re.MULTILINE)
_MENTION = re.compile(r"(?:`|<code>|[Rr]un: |^ +)(?:sudo )?(vyre [^`<\n]+?)(?=`|<|  |$)")


def blocks(page):
    """Each as (language, text)."""
    return _BLOCK.findall(page.read_text())


def commands(page):
    """The lines of its `sh` blocks, in order, with continued lines joined."""
    scripts = (re.sub(r"\\\n *", "", text) for language, text in blocks(page) if language == "sh")
    return [line.strip() for script in scripts for line in script.splitlines() if line.strip()]


def _sources(pattern):
    return sorted(ROOT.glob(f"[a-z]*/vyre*/**/{pattern}"))


def _words_of(node):
    """A string, with `…` for each value that is put into it."""
    if isinstance(node, ast.JoinedStr):
        return "".join(map(_words_of, node.values))
    return node.value if isinstance(node, ast.Constant) else "…"


def _strings(node):
    if isinstance(node, ast.JoinedStr) or isinstance(getattr(node, "value", None), str):
        yield _words_of(node)
    if not isinstance(node, ast.JoinedStr):
        for child in ast.iter_child_nodes(node):
            yield from _strings(child)


def texts():
    """All that a user may read, as (file, text)."""
    for page in PAGES:
        prose = _BLOCK.sub("", page.read_text()).replace("\\|", "|")
        yield page, re.sub(r"(?<!\n)\n *(?!\n)", " ", prose)
    for file in (*_sources("*.html"), *_sources("*.js"), *_sources("*.yaml")):
        yield file, re.sub(r"\{\{.*?\}\}|\{%.*?%\}|\$\{.*?\}", "…", file.read_text())
    for file in _sources("*.py"):
        if "vyre" in (source := file.read_text()):
            for text in _strings(ast.parse(source)):
                yield file, text


def mentions():
    """Each `vyre ...` outside a block, as (file, command)."""
    for file, text in texts():
        for command in _MENTION.findall(text):
            yield str(file.relative_to(ROOT)), html.unescape(command)
