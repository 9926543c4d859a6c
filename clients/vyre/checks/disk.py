"""Each disk that the home lies on has room, and takes writes."""

import os
from collections.abc import Iterator
from pathlib import Path

from vyre.checks import Finding, Scene

_MIB = 1 << 20
_FOR_CALLS, _FOR_UPLOADS = _MIB, 512 * _MIB


def check(scene: Scene) -> Iterator[Finding]:
    if scene.home is None:
        return
    folders = [scene.home.path / name for name in ("keys", "data", ".")]
    by_disk = {folder.stat().st_dev: folder for folder in folders if folder.exists()}
    yield from map(_look, by_disk.values())


def _look(folder: Path) -> Finding:
    disk, named = os.statvfs(folder), f"The disk of {folder}"
    free = disk.f_bavail * disk.f_frsize
    if disk.f_flag & os.ST_RDONLY:
        return Finding("fail", f"{named} is read-only. Look for its errors in `dmesg`.")
    if free < _FOR_CALLS or (disk.f_files and not disk.f_favail):
        return Finding("fail", f"{named} is full. Make room on it, and Vyre carries on.")
    if free < _FOR_UPLOADS:
        advice = f"Make room: under {_FOR_UPLOADS // _MIB} MB, Vyre stores no file."
        return Finding("warn", f"{named} has {free // _MIB} MB free. {advice}")
    return Finding("ok", f"{named} has {free // _MIB:,} MB free.")
