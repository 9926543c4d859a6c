"""The newest checkpoint that this CLI has seen. The log must always prove that it extends it.

It is kept outside the home, so that putting back a whole older home does not put it back too.
"""

import json
from base64 import b64decode

from vyre.client import Client
from vyre.endpoints import Endpoint, Local
from vyre.errors import VyreError
from vyre.shell import output, vigil
from vyre_proof import Unverified, checkpoints, merkle
from vyre_proof.checkpoints import Checkpoint, LogKey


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
            kept = json.loads(self._file.read_bytes()) if self._file.exists() else {}
            if key := self._home_key or kept.get("key"):
                self.key = LogKey.parse(key)
            if kept and self.key:
                self.seen = checkpoints.check(kept["checkpoint"], self.key)
        except (ValueError, KeyError, Unverified) as fault:
            raise Alarm(f"the key or the checkpoint kept in {self._file} is bad: {fault}") from None
        return self

    def observe(self, client: Client) -> tuple[LogKey, Checkpoint]:
        """Gets the daemon's checkpoint, checks its proof, and keeps it."""
        seen = self.load().seen
        shown = client.call("log.checkpoint", {"since": seen.size if seen else 0}).result
        try:
            key = self.key or LogKey.parse(shown["key"])
            new = checkpoints.check(shown["checkpoint"], key)
            if seen and seen.origin != new.origin:
                raise Unverified("the log has begun a new epoch, so part of its history is lost")
            if seen:
                proof = [b64decode(node) for node in shown["proof"]]
                merkle.check_consistency(seen.size, seen.root, new.size, new.root, proof)
        except Unverified as fault:
            raise Alarm(fault) from None
        self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        kept = {"key": str(key), "checkpoint": shown["checkpoint"]}
        output.write_privately(self._file, [json.dumps(kept).encode()])
        return key, new

    def forget(self) -> None:
        self._file.unlink(missing_ok=True)


def observe(client: Client) -> tuple[LogKey, Checkpoint]:
    return Witness(client.transport.endpoint).observe(client)
