"""Records a folder's files as a git tree, in a repository that the folder cannot influence.

`git add` would run git inside any repository that it met in the folder, with that one's settings.
The commands here only list and read files.
"""

import asyncio
import os
from pathlib import Path
from typing import NamedTuple

from vyre_adapters.git.program import Git
from vyre_kernel.contract import TooLarge, limits
from vyre_modules.projects import bounds, folders

_CHANGED = """
git diff-files -z --name-only --ignore-submodules=all
git ls-files -z --others --exclude-standard
"""
_ANY_OBJECT = b"e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
_NESTED_REPOSITORIES = 8


class Staged(NamedTuple):
    tree: str
    skipped: list[str]  # Files that are too large. The tree has them as they were before.


async def stage(git: Git, folder: Path) -> Staged:
    """`git` has `folder` as its work tree, and an index of its own."""
    for _ in range(_NESTED_REPOSITORIES):
        listed = b"".join([chunk async for chunk in git.stream(_CHANGED)])
        paths = listed.split(b"\0")[:-1]
        if len(paths) > bounds.SNAPSHOT_FILES:
            raise _too_much(f"{bounds.SNAPSHOT_FILES:,} files")
        if not (nested := [path for path in paths if path.endswith(b"/")]):
            break
        # Git lists the files of an inner repository once the index has any entry beneath it.
        entries = [b"100644 %s\t%s.vyre-entry\0" % (_ANY_OBJECT, path) for path in nested]
        await git.raw("update-index", "--replace", "-z", "--index-info", stdin=b"".join(entries))
    kept, gone, skipped = await asyncio.to_thread(_sort, folder, paths)
    if gone:
        await git.raw("update-index", "--force-remove", "-z", "--stdin", stdin=_joined(gone))
    script = "git update-index --add --remove --replace -z --stdin && git write-tree"
    return Staged(await git.script(script, stdin=_joined(kept)), skipped)


def _sort(folder: Path, paths: list[bytes]) -> tuple[list[bytes], list[bytes], list[str]]:
    kept, gone, skipped, total = [], [], [], 0
    for path in paths:
        size = folders.size_of(folder, os.fsdecode(path))
        if size is None:
            gone.append(path)
        elif size > bounds.FILE_BYTES:
            skipped.append(path.decode(errors="replace"))
        else:
            kept.append(path)
            total += size
    if total > bounds.SNAPSHOT_BYTES:
        raise _too_much(f"{bounds.SNAPSHOT_BYTES // limits.MIB:,} MB")
    return kept, gone, skipped


def _joined(paths: list[bytes]) -> bytes:
    return b"".join(path + b"\0" for path in paths)


def _too_much(limit: str) -> TooLarge:
    return TooLarge(
        f"The changes are over the limit of {limit}. List generated ones in .gitignore."
    )
