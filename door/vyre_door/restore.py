"""What `vyre restore` and `vyre backup check` run. The recovery key comes on standard input.

It writes one line of JSON: what it found or did, or `error`.
"""

import argparse
import asyncio
import os
import shutil
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from vyre_adapters.backup import layout
from vyre_adapters.backup.unpacking import unpack
from vyre_door import registry
from vyre_door.settings import Settings
from vyre_kernel import limits, roles
from vyre_kernel.errors import CannotStart, VyreError
from vyre_kernel.home import Home, sync_folder
from vyre_kernel.identity import Principal
from vyre_kernel.space import Space, open_space
from vyre_kernel.values import JsonObject, to_json

_NOT_DATA = {layout.DRAFT, "vyred.lock", "lost+found", layout.FOLDER, layout.INSTALLS}
_RESCUE_LIFE = limits.DAY


def restore(
    home: Home, source: BinaryIO, key: str, rescue: str | None, lock_out: Sequence[str]
) -> JsonObject:
    """Builds the whole home in a folder inside it, and moves it up only once that has worked."""
    _require_empty(home.root)
    draft = Home(home.root / layout.DRAFT)
    with home.lock():
        _require_empty(home.root)
        shutil.rmtree(draft.root, ignore_errors=True)
        draft.root.mkdir()
        try:
            manifest = unpack(source, key, draft.root)
            facts = asyncio.run(_begin_epoch(draft, manifest, rescue, lock_out))
            os.sync()
            _move_up(draft, home)
        finally:
            shutil.rmtree(draft.root)
            for folder in (home.data, home.keys):
                with suppress(OSError):
                    folder.rmdir()
    return msgspec.structs.asdict(manifest) | facts


def _move_up(draft: Home, home: Home) -> None:
    # Keys with no data refuse to start, so a power cut here leaves no half that runs.
    order = {draft.keys: -1, draft.data: 1}
    parts = sorted(draft.root.iterdir(), key=lambda part: order.get(part, 0))
    try:
        for part in parts:
            part.rename(home.root / part.name)
        sync_folder(home.root)
    except BaseException:
        for part in reversed(parts):
            if not part.exists():
                (home.root / part.name).rename(part)
        raise


def _require_empty(root: Path) -> None:
    for entry in root.iterdir() if root.exists() else ():
        if entry.name in _NOT_DATA:
            continue
        if entry.is_symlink() or entry.is_mount():
            raise CannotStart(
                f"{entry} is a link or a disk of its own, and a restore fills one folder on one"
                " disk. Set VYRE_HOME to a new folder that has room, and move its parts afterwards."
            )
        if not entry.is_dir() or any(entry.iterdir()):
            raise CannotStart(
                f"{root} is not empty, and a restore never writes over data. Move it away, or set"
                " VYRE_HOME to a new folder."
            )


async def _begin_epoch(
    home: Home, manifest: layout.Manifest, rescue: str | None, lock_out: Sequence[str]
) -> JsonObject:
    url = Settings.load(home.root).address
    async with open_space(home, url, registry.installed_modules()) as space:
        await space.begin_epoch(f"It was restored from a backup of {manifest.made}.")
        owners = [one for one in space.identity.live("person") if roles.OWNER in one.roles]
        rescued = None if rescue is None else _named(owners, "--rescue", rescue)
        locked = [_named(owners, "--lock-out", name) for name in lock_out]
        if not (let_in := [one.name for one in owners if one == rescued or one not in locked]):
            raise CannotStart(
                "--lock-out names every owner, so nobody could sign in. Add --rescue."
            )
        for owner in locked:
            await _lock_out(space, owner.id)
        hosts = await space.store.read("SELECT DISTINCT host FROM passkeys ORDER BY host")
        return {
            "space": space.about.space,
            "url": url,
            "owners": sorted(let_in),
            "passkey_hosts": [host for (host,) in hosts],
            "rescue_code": await _rescue(space, rescued.id) if rescued else None,
        }


def _named(owners: list[Principal], option: str, name: str) -> Principal:
    named = [one for one in owners if name == one.id or name.casefold() == one.name.casefold()]
    if len(named) != 1:
        known = ", ".join(f"{one.name} ({one.id})" for one in owners)
        raise CannotStart(f"{option} takes the name or id of one owner: {known}.")
    return named[0]


async def _lock_out(space: Space, owner: str) -> None:
    async with space.work() as work:
        for passkey in await space.passkeys.of(work, owner):
            await space.passkeys.remove(work, owner, passkey["id"])
        await space.entrance.withdraw_codes(work, "recovery", owner)


async def _rescue(space: Space, owner: str) -> str:
    """Whoever restores holds every key already. The code makes their way in a logged one."""
    async with space.work() as work:
        expires = work.now + _RESCUE_LIFE
        return await space.entrance.issue_code(work, "restore", owner, expires=expires)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--file-fd", type=int, required=True, help="the backup, open for reading")
    parser.add_argument("--home", type=Path, help="without it, the backup is only checked")
    parser.add_argument("--rescue", metavar="OWNER")
    parser.add_argument("--lock-out", metavar="OWNER", action="append", default=[])
    options = parser.parse_args()
    os.umask(0o077)
    for stop in (signal.SIGTERM, signal.SIGHUP):  # The draft, which has the keys, is then removed.
        signal.signal(stop, signal.default_int_handler)
    key = sys.stdin.buffer.read().decode(errors="replace")
    try:
        with os.fdopen(options.file_fd, "rb", layout.CHUNK) as source:
            if options.home:
                outcome = restore(Home(options.home), source, key, options.rescue, options.lock_out)
            else:
                outcome = msgspec.structs.asdict(unpack(source, key, None))
    except (CannotStart, VyreError) as error:
        outcome = {"error": str(error).encode(errors="replace").decode()}
    except OSError as error:
        outcome = {"error": f"Nothing was restored: {error!s:.300}."}
    sys.stdout.buffer.write(to_json(outcome) + b"\n")


if __name__ == "__main__":
    main()
