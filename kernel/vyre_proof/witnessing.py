"""A witness keeps the newest checkpoint that it has seen. The log must prove that it extends it."""

import json
from base64 import b64decode
from collections.abc import Mapping
from typing import Any, NamedTuple

from vyre_proof import Unverified, checkpoints, merkle
from vyre_proof.checkpoints import Checkpoint, LogKey


class Seen(NamedTuple):
    key: LogKey | None = None
    checkpoint: Checkpoint | None = None
    note: str = ""

    @classmethod
    def parse(cls, kept: bytes | None, trusted_key: str | None) -> "Seen":
        """With no key that is trusted for another reason, the one that was first shown counts."""
        try:
            fields = {} if kept is None else json.loads(kept)
            text = trusted_key or fields.get("key")
            key = LogKey.parse(text) if text else None
            if not (fields and key):
                return cls(key)
            return cls(key, checkpoints.check(fields["checkpoint"], key), fields["checkpoint"])
        except (ValueError, KeyError) as fault:
            raise Unverified(str(fault)) from None

    @property
    def size(self) -> int:
        return self.checkpoint.size if self.checkpoint else 0

    def advance(self, shown: Mapping[str, Any]) -> "Seen":
        """`shown` is the answer of `log.checkpoint` for `since=size`."""
        key = self.key or LogKey.parse(shown["key"])
        old, new = self.checkpoint, checkpoints.check(shown["checkpoint"], key)
        if old and old.origin != new.origin:
            raise Unverified("the log has begun a new epoch, so part of its history is lost")
        if old:
            proof = [b64decode(node) for node in shown["proof"]]
            merkle.check_consistency(old.size, old.root, new.size, new.root, proof)
        return Seen(key, new, shown["checkpoint"])

    def to_keep(self) -> bytes:
        return json.dumps({"key": str(self.key), "checkpoint": self.note}).encode()
