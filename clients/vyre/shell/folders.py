"""Packs a folder on this machine for upload. The daemon never reads a path that it is given."""

import os
import subprocess
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from vyre.errors import Invalid

_LEFT_OUT = {".git", ".venv", "__pycache__", "node_modules"}


def _git(folder: Path, *words: str, into: IO[bytes] | None = None) -> bytes | None:
    """None if it fails."""
    command = ["git", "-C", str(folder), "-c", "core.fsmonitor=false", *words]
    try:
        done = subprocess.run(command, stdout=into or subprocess.PIPE, stderr=subprocess.DEVNULL)
    except FileNotFoundError:
        return None
    return None if done.returncode else done.stdout or b""


def write_history(folder: Path, into: IO[bytes]) -> bool:
    """Writes a bundle, if the folder is the top of a repository that has a commit."""
    if not (folder / ".git").exists() or not _git(folder, "rev-parse", "-q", "--verify", "HEAD"):
        return False
    if _git(folder, "rev-parse", "--is-shallow-repository") == b"true\n":
        raise Invalid("The clone is shallow. Run `git fetch --unshallow`, or add --no-history.")
    if _git(folder, "bundle", "create", "-q", "-", "HEAD", into=into) is None:
        raise Invalid(f"Git cannot read the history of {folder}. Add --no-history to leave it out.")
    return True


def branch(folder: Path) -> str | None:
    return (_git(folder, "branch", "--show-current") or b"").decode().strip() or None


def _files(folder: Path, ask_git: bool) -> Iterator[Path]:
    """In a repository, what git does not ignore. Links are listed, and not followed."""
    known = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    if ask_git and (listed := _git(folder, *known)):
        found = [folder / os.fsdecode(name) for name in dict.fromkeys(listed.split(b"\0")[:-1])]
    else:
        found = [path for path in folder.iterdir() if path.name not in _LEFT_OUT]
    for path in found:
        if path.is_symlink() or path.is_file():
            yield path
        elif path.is_dir():
            yield from _files(path, (path / ".git").exists())


def write_files(folder: Path, into: IO[bytes]) -> None:
    with tarfile.open(fileobj=into, mode="w") as archive:
        for path in _files(folder, ask_git=True):
            archive.add(path, str(path.relative_to(folder)))
