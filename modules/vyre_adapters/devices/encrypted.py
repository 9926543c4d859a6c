"""A folder that gocryptfs encrypts, mounted where only one tree of processes can see it.

That tree has its own mounts and process ids. When its first process ends, the kernel ends all
the others, gocryptfs among them, and the key and the mount are gone.
"""

import asyncio
import os
import shutil
from asyncio.subprocess import PIPE, STDOUT, Process
from pathlib import Path

from vyre_adapters import sandbox
from vyre_kernel.contract import Unavailable

_FUSE = Path("/dev/fuse")
_APART = (
    *("--unshare-user", "--unshare-pid", "--as-pid-1", "--uid", "0", "--gid", "0"),
    *("--cap-add", "ALL", "--dev-bind", "/", "/"),
    # Bubblewrap's own /proc has parts covered, and no sandbox can start beneath such a one.
    *("--", "unshare", "--mount-proc"),
)
_READY = b"Filesystem mounted and ready"


async def check(home: Path) -> list[str]:
    """The command that starts such a tree, or `Unavailable` with what to do."""
    bwrap = await sandbox.check(home)
    if not (shutil.which("gocryptfs") and shutil.which("fusermount3")):
        raise Unavailable("It needs gocryptfs. Install it: sudo apt install gocryptfs fuse3")
    if not os.access(_FUSE, os.R_OK | os.W_OK):
        raise Unavailable(
            f"It needs FUSE, and cannot open {_FUSE}. Run `sudo modprobe fuse`, and let Vyre's OS"
            f" user read and write {_FUSE}. In a container, add `--device {_FUSE}`."
        )
    return [bwrap, *_APART, "--"]


async def mount(sealed: Path, opened: Path, key: bytes) -> Process:
    """Inside the tree. The key goes through a pipe. The process runs for as long as the mount."""
    for folder in (sealed, opened):
        folder.mkdir(mode=0o700, exist_ok=True)
    password = key.hex().encode() + b"\n"
    if not (sealed / "gocryptfs.diriv").exists():  # It is the last file that `-init` makes.
        (sealed / "gocryptfs.conf").unlink(missing_ok=True)
        # The key is random, so nothing is gained by making guesses slow.
        making = await _start("-q", "-init", "-scryptn", "10", str(sealed))
        await making.communicate(password)
    process = await _start("-fg", "-nosyslog", "-noprealloc", str(sealed), str(opened))
    assert process.stdin and process.stdout
    process.stdin.write(password)
    process.stdin.close()
    last = b""
    while said := await process.stdout.readline():
        if _READY in said:
            return process
        last = said
    raise Unavailable(f"gocryptfs could not mount the workspace: {last.decode().strip()}")


async def _start(*options: str) -> Process:
    return await asyncio.create_subprocess_exec(
        "gocryptfs", *options, stdin=PIPE, stdout=PIPE, stderr=STDOUT
    )


async def ended(process: Process) -> None:
    """What it says may name files, so that is dropped."""
    assert process.stdout
    while await process.stdout.read(1 << 16):
        pass
