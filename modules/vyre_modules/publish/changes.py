"""What differs between two snapshots, file by file, for the approver."""

import asyncio
import re
from typing import Literal

from vyre_adapters import content, differences
from vyre_kernel.contract import Args, Call, limits
from vyre_modules.publish.sites import Snapshot

_FILE_BYTES, _FILE_LINES = 64 * limits.KIB, 1000
_ALL_BYTES = 256 * limits.KIB


class Change(Args):
    path: str
    status: Literal["added", "changed", "removed"]
    size: int
    sha256: str
    patch: str | None  # Null for a file that is removed, is not text, or is past the limits.


async def _lines(call: Call, snapshot: Snapshot | None, path: str) -> list[str] | None:
    if snapshot is None or path not in snapshot.entries:
        return []
    if snapshot.entries[path].size > _FILE_BYTES:
        return None
    text = content.decode(await content.whole(await snapshot.open(call, path), _FILE_BYTES, path))
    if text is None or text.count("\n") > _FILE_LINES:
        return None
    return re.split("\r?\n", call.scrubber.text(text).removesuffix("\n"))


async def between(call: Call, old: Snapshot | None, new: Snapshot | None) -> list[Change]:
    had, has = old.entries if old else {}, new.entries if new else {}
    changes, room = [], _ALL_BYTES
    for path in sorted(had.keys() | has.keys()):
        before, after, patch = had.get(path), has.get(path), None
        if before and after and before.sha256 == after.sha256:
            continue
        if after and room > 0:
            earlier, later = await _lines(call, old, path), await _lines(call, new, path)
            if earlier is not None and later is not None:
                patch = "\n".join(await asyncio.to_thread(differences.hunks, earlier, later))
                room -= len(patch) + limits.KIB
        entry = after or had[path]
        changes.append(
            Change(
                path=path,
                status="removed" if after is None else "changed" if before else "added",
                size=entry.size,
                sha256=entry.sha256,
                patch=patch,
            )
        )
    return changes
