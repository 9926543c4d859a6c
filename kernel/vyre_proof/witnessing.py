"""A witness keeps the newest checkpoint that it has seen. The log must prove that it extends it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from vyre_proof import Unverified, checkpoints, merkle
from vyre_proof.checkpoints import Checkpoint, LogKey


class _Kept(msgspec.Struct):
    key: str
    checkpoint: str


class _Shown(_Kept):
    proof: list[bytes] = []


class Seen(NamedTuple):
    key: LogKey | None = None
    checkpoint: Checkpoint | None = None
    note: str = ""

    @classmethod
    def parse(cls, kept: bytes | None, trusted_key: str | None) -> "Seen":
        """With no key that is trusted for another reason, the one that was first shown counts."""
        if kept is None:
            return cls(LogKey.parse(trusted_key) if trusted_key else None)
        try:
            fields = msgspec.json.decode(kept, type=_Kept)
        except (ValueError, RecursionError) as fault:
            raise Unverified(str(fault)) from None
        key = LogKey.parse(trusted_key or fields.key)
        return cls(key, checkpoints.check(fields.checkpoint, key), fields.checkpoint)

    @property
    def size(self) -> int:
        return self.checkpoint.size if self.checkpoint else 0

    def advance(self, answer: Mapping[str, Any]) -> "Seen":
        """`answer` is that of `log.checkpoint` for `since=size`."""
        try:
            shown = msgspec.convert(answer, _Shown)
        except ValueError as fault:
            raise Unverified(f"the server's checkpoint is malformed ({fault})") from None
        key = self.key or LogKey.parse(shown.key)
        old, new = self.checkpoint, checkpoints.check(shown.checkpoint, key)
        if old and old.origin != new.origin:
            raise Unverified("the log has begun a new epoch, so part of its history is lost")
        if old:
            merkle.check_consistency(old.size, old.root, new.size, new.root, shown.proof)
        return Seen(key, new, shown.checkpoint)

    def to_keep(self) -> bytes:
        return msgspec.json.encode(_Kept(str(self.key), self.note))
