"""A daemon whose home, data/ and keys/ each lie on a real file system that a test can fill."""

import os
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.harness.daemon import BIN, Daemon
from tests.harness.programs import lacking, program

DISKS = (".", "data", "keys")
_MOUNT = 'for d in . data keys; do mkdir -p "$0/$d" && mount -t tmpfs -o size=2g disk "$0/$d"; done'


class OnOwnDisks(Daemon):
    """The mounts are in a namespace of their own, and go with the process that holds it."""

    def __init__(self, home):
        super().__init__(home)
        holding = [program("unshare"), "-rm", "sh", "-ec", f"{_MOUNT}; echo; exec cat", home]
        self._holder = subprocess.Popen(holding, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if not self._holder.stdout.readline():
            self._holder.communicate()
            lacking("user namespaces")
        holder = str(self._holder.pid)
        self._inside = [program("nsenter"), "-t", holder, "-U", "-m", "--preserve-credentials"]
        self._place, self.home = home, Path(f"/proc/{holder}/root{home}")
        self.program = [*self._inside, BIN / "vyred"]

    def start(self):
        return super().start("--home", self._place)

    def doctor(self):
        command = [*self._inside, BIN / "vyre", "doctor"]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True)

    def fill(self, *disks):
        for disk in disks or DISKS:
            space = os.statvfs(self.home / disk)
            self._resize(disk, (space.f_blocks - space.f_bfree + 1024) * space.f_frsize)
            with (self.home / disk / "filler").open("ab", buffering=0) as filler, suppress(OSError):
                while True:
                    filler.write(bytes(4096))

    def make_room(self):
        for disk in DISKS:
            (self.home / disk / "filler").unlink(missing_ok=True)
            self._resize(disk, "2g")

    @contextmanager
    def full(self, *disks):
        self.fill(*disks)
        try:
            yield
        finally:
            self.make_room()

    def _resize(self, disk, size):
        remount = ["mount", "--options-mode", "ignore", "-o", f"remount,size={size}"]
        subprocess.run([*self._inside, *remount, self._place / disk], check=True)

    def __exit__(self, *error):
        try:
            super().__exit__(*error)
        finally:
            self._holder.communicate()
