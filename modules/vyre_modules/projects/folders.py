"""Reads and writes a folder that a sandbox writes too. No link is followed, whenever it appears.

These functions block: call them in a thread.
"""

import errno
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, BinaryIO

from pydantic import AfterValidator, Field
from typing_extensions import TypedDict

from vyre_kernel.contract import Invalid, NotFound
from vyre_modules.projects import bounds

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_CAUSES = {
    errno.ENOENT: "does not exist",
    errno.ELOOP: "is a link, and links are not followed",
    errno.ENOTDIR: "leads through a file or a link, and links are not followed",
    errno.EISDIR: "is a folder",
    errno.ENXIO: "is not a plain file",
}


def _relative(path: str) -> str:
    parts = [part for part in path.removeprefix("/workspace/").split("/") if part not in ("", ".")]
    if ".." in parts or "\0" in path or (path[:1] == "/" and not path.startswith("/workspace/")):
        raise ValueError("give a path inside the folder, such as src/main.py")
    return "/".join(parts)


def _named(path: str) -> str:
    if not path:
        raise ValueError("give the name of a file or folder")
    return path


FolderPath = Annotated[str, Field(max_length=4096), AfterValidator(_relative)]
FilePath = Annotated[FolderPath, AfterValidator(_named)]


class Entry(TypedDict):
    name: str
    type: str  # file, folder, link or other
    size: int | None


class Listing(TypedDict):
    entries: list[Entry]
    truncated: bool


class Text(TypedDict):
    text: str | None  # Null for a file that is too large, or not UTF-8.
    size: int


def listing(entries: list[Entry]) -> Listing:
    entries.sort(key=lambda entry: (entry["type"] != "folder", entry["name"].casefold()))
    most = bounds.FOLDER_ENTRIES
    return {"entries": entries[:most], "truncated": len(entries) > most}


def as_text(content: bytes, size: int) -> Text:
    with suppress(UnicodeDecodeError):
        if size <= bounds.TEXT_BYTES and b"\0" not in content:
            return {"text": content.decode(), "size": size}
    return {"text": None, "size": size}


@contextmanager
def _inside(root: Path, folder: str, path: str, create: bool = False) -> Iterator[int]:
    """Opens `folder` one step at a time. A fault, in the block too, is reported for `path`."""
    try:
        descriptor = os.open(root, _FOLDER)
    except FileNotFoundError:
        raise NotFound("the workspace was removed meanwhile") from None
    try:
        for part in filter(None, folder.split("/")):
            if create:
                with suppress(FileExistsError):
                    os.mkdir(part, dir_fd=descriptor)
            deeper = os.open(part, _FOLDER, dir_fd=descriptor)
            os.close(descriptor)
            descriptor = deeper
        yield descriptor
    except OSError as fault:
        cause = _CAUSES.get(fault.errno or 0, f"cannot be used ({fault.strerror})")
        raise Invalid(f"path: {path} {cause}.") from None
    except RecursionError:
        raise Invalid(f"path: {path} is nested too deep. Use a command.") from None
    finally:
        os.close(descriptor)


def entries(root: Path, path: str) -> Listing:
    found: list[Entry] = []
    with _inside(root, path, path) as folder, os.scandir(folder) as scan:
        for entry in scan:
            if len(found) > bounds.FOLDER_ENTRIES:
                break
            if entry.name == ".git":
                continue
            with suppress(FileNotFoundError):
                status = entry.stat(follow_symlinks=False)
                kinds = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}
                kind = kinds.get(stat.S_IFMT(status.st_mode), "other")
                name = os.fsencode(entry.name).decode(errors="replace")
                size = status.st_size if kind == "file" else None
                found.append(Entry(name=name, type=kind, size=size))
    return listing(found)


def size_of(root: Path, path: str) -> int | None:
    """The size of a plain file or of a link itself. None for anything else."""
    parent, _, name = path.rpartition("/")
    with suppress(Invalid), _inside(root, parent, path) as folder:
        status = os.lstat(name, dir_fd=folder)
        if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            return status.st_size
    return None


def open_file(root: Path, path: str) -> BinaryIO:
    parent, _, name = path.rpartition("/")
    with _inside(root, parent, path) as folder:
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        if not stat.S_ISREG(mode := os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise OSError(errno.EISDIR if stat.S_ISDIR(mode) else errno.ENXIO, "")
        return os.fdopen(descriptor, "rb")


def read(root: Path, path: str) -> Text:
    with open_file(root, path) as file:
        size = os.fstat(file.fileno()).st_size
        return as_text(file.read(size) if size <= bounds.TEXT_BYTES else b"", size)


def place(root: Path, path: str, source: Path) -> None:
    """Moves a finished file in, in place of any file or link. A script stays executable."""
    parent, _, name = path.rpartition("/")
    with _inside(root, parent, path, create=True) as folder:
        with suppress(FileNotFoundError):
            if stat.S_ISREG(mode := os.lstat(name, dir_fd=folder).st_mode):
                source.chmod(mode & 0o777)
        os.rename(source, name, dst_dir_fd=folder)


def delete(root: Path, path: str) -> None:
    parent, _, name = path.rpartition("/")
    with _inside(root, parent, path) as folder:
        if stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
            shutil.rmtree(name, dir_fd=folder)
        else:
            os.unlink(name, dir_fd=folder)
