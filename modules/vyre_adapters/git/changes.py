"""Reads what git says has changed."""

import codecs
import os
import re
from typing import NotRequired

from typing_extensions import TypedDict

from vyre_adapters.git.program import Git
from vyre_kernel.contract import limits

PATCH_BYTES = 2 * limits.MIB  # About 40,000 lines, more than anybody reads.
LISTED_FILES = 2000

_PLAIN = ("--no-renames", "--no-ext-diff", "--no-textconv", "--no-color")
_STATUS = {"A": "added", "D": "deleted"}


class Change(TypedDict):
    path: str
    status: str
    added: int | None  # Both are null for a file that is not text.
    removed: int | None
    patch: NotRequired[str | None]  # Null once the limit on a diff is reached.


class Changes(TypedDict):
    files: list[Change]
    truncated: bool


class Commit(TypedDict):
    id: str
    author: str
    time: str
    message: str


async def between(git: Git, old: str, new: str, *paths: str, patches: bool) -> Changes:
    span = (*_PLAIN, "-r", old, new, "--", *paths)
    fields = (await git.text("diff-tree", "--raw", "--numstat", "-z", *span)).split("\0")
    count = len(fields) // 3  # Two fields for each file, and then one more for each.
    files: list[Change] = []
    for number in range(min(count, LISTED_FILES)):
        added, removed, path = fields[2 * count + number].split("\t", 2)
        counts = (None, None) if added == "-" else (int(added), int(removed))
        status = _STATUS.get(fields[2 * number][-1], "modified")
        files.append(Change(path=path, status=status, added=counts[0], removed=counts[1]))
    truncated = count > LISTED_FILES
    if patches and files:
        text, cut = await _patch(git, "diff-tree", "-p", *span)
        by_path = split(text)
        for file in files:
            file["patch"] = by_path.get(file["path"])
        truncated = truncated or cut
    return {"files": files, "truncated": truncated}


async def commits(git: Git, revisions: list[str], most: int) -> list[Commit]:
    """Newest first."""
    options = ("-z", f"--max-count={most}", "--topo-order", "--format=%H%n%an <%ae>%n%cI%n%B")
    listed = await git.text("log", *options, "--stdin", stdin=lines(revisions))
    records = (record.split("\n", 3) for record in listed.split("\0") if record)
    return [Commit(id=r[0], author=r[1], time=r[2], message=r[3].rstrip()) for r in records]


async def as_stored(git: Git, ids: list[str]) -> list[tuple[list[str], str]]:
    """Each commit's header lines and message. `git log` leaves some out, and stops at a NUL."""
    raw, found, at = await git.raw("cat-file", "--batch", stdin=lines(ids)), [], 0
    for _ in ids:
        start = raw.index(b"\n", at) + 1
        end = start + int(raw[at:start].split()[2])
        head, _, message = raw[start:end].decode(errors="backslashreplace").partition("\n\n")
        found.append((head.split("\n"), message.rstrip()))
        at = end + 1
    return found


async def patches_of(git: Git, revisions: list[str]) -> tuple[dict[str, dict[str, str]], bool]:
    """Each commit's patches by path, newest first, and whether the limit cut them short."""
    mark = os.urandom(16).hex()
    options = ("-p", "--root", "--topo-order", "--diff-merges=first-parent", f"--format={mark}%H")
    text, cut = await _patch(git, "log", *options, *_PLAIN, "--stdin", stdin=lines(revisions))
    return {part[:40]: split(part[40:]) for part in text.split(mark)[1:]}, cut


def split(patch: str) -> dict[str, str]:
    """A patch by path. Every line of a file has a sign before it, so none can pose as a header."""
    by_path: dict[str, str] = {}
    for section in re.split(r"^diff --git ", patch, flags=re.MULTILINE)[1:]:
        names, _, body = section.partition("\n")
        name = names[: len(names) // 2]
        if name.startswith('"'):
            escaped = codecs.decode(name[1:-1].encode(), "unicode_escape")
            name = escaped.encode("latin-1").decode(errors="replace")
        by_path[name[2:]] = by_path.get(name[2:], "") + body
    return by_path


def lines(items: list[str]) -> bytes:
    return "".join(f"{item}\n" for item in items).encode()


async def _patch(git: Git, *words: str, stdin: bytes = b"") -> tuple[str, bool]:
    done = await git.attempt(*words, stdin=stdin, most=PATCH_BYTES)
    whole = done.code == 0 and not done.truncated
    kept = done.stdout if whole else done.stdout.rpartition(b"\ndiff --git ")[0]
    return kept.decode(errors="replace"), not whole
