"""The newest checkpoint that this CLI has seen. The log must always prove that it extends it.

It is kept outside the home, so that putting back a whole older home does not put it back too.
"""

import os
import sys

from vyre.client import Client
from vyre.endpoints import Endpoint, Local
from vyre.errors import VyreError
from vyre.shell import inputs, output, private_files, vigil
from vyre_proof import Unverified
from vyre_proof.checkpoints import Checkpoint, LogKey
from vyre_proof.witnessing import Seen


class Alarm(VyreError):
    code = "unverified"

    def __init__(self, fault: object) -> None:
        super().__init__(
            f"ALARM: {fault}. If you restored a backup or recovered, run `vyre log trust`."
            " Otherwise treat the server as tampered with."
        )


class Witness:
    """A home's key is the one in its keys/. A remote server's is the one that it first showed."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.key: LogKey | None = None
        self.seen: Checkpoint | None = None
        self._home_key = endpoint.home.read("keys/log.pub") if isinstance(endpoint, Local) else None
        self._file = vigil.checkpoint_file(endpoint)

    def load(self) -> "Witness":
        try:
            kept = self._file.read_bytes() if self._file.exists() else None
            self._kept = Seen.parse(kept, self._home_key)
        except Unverified as fault:
            raise Alarm(f"the key or the checkpoint kept in {self._file} is bad: {fault}") from None
        self.key, self.seen = self._kept.key, self._kept.checkpoint
        return self

    def observe(self, client: Client) -> tuple[LogKey, Checkpoint]:
        """Gets the daemon's checkpoint, checks its proof, and keeps it."""
        shown = client.call("log.checkpoint", {"since": self.load()._kept.size}).result
        try:
            new = self._kept.advance(shown)
        except Unverified as fault:
            raise Alarm(fault) from None
        self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        private_files.write(self._file, [new.to_keep()])
        if os.geteuid() == 0:  # `sudo vyre` shares a device's file with the service's own user.
            owner = self._file.parent.stat()
            os.chown(self._file, owner.st_uid, owner.st_gid, follow_symlinks=False)
        assert new.key and new.checkpoint
        return new.key, new.checkpoint

    def forget(self) -> None:
        self._file.unlink(missing_ok=True)


def observe(client: Client) -> tuple[LogKey, Checkpoint]:
    return Witness(client.transport.endpoint).observe(client)


def greet(client: Client) -> None:
    """For a device that has just paired. If it knew another history, its person must accept."""
    witness = Witness(client.transport.endpoint)
    try:
        witness.observe(client)
    except Alarm as alarm:
        if not sys.stdin.isatty():
            raise
        output.note(str(alarm))
        inputs.confirm("Was the server restored or recovered on purpose? Accept its log?", False)
        witness.forget()
        witness.observe(client)
