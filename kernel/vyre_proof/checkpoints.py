"""Checkpoints: C2SP tlog-checkpoint bodies in C2SP signed notes, signed with Ed25519."""

import re
from base64 import b64decode, b64encode
from hashlib import sha256
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from vyre_proof import Unverified

_ED25519 = b"\x01"
_BODY = re.compile(r"([^\n\ud800-\udfff]+)\n(0|[1-9][0-9]{0,18})\n([A-Za-z0-9+/]{43}=)\n")
_KEY = re.compile(r"([^\s+\ud800-\udfff]+)\+[0-9a-f]{8}\+([A-Za-z0-9+/]{44})")
_SIGNATURE = re.compile(r"— (\S+) ([A-Za-z0-9+/]{91}=)")


class Checkpoint(NamedTuple):
    origin: str
    size: int
    root: bytes


class LogKey(NamedTuple):
    """The public key of a log. Its text form is a signed-note verifier key."""

    name: str
    public: bytes

    @property
    def id(self) -> bytes:
        return sha256(self.name.encode() + b"\n" + _ED25519 + self.public).digest()[:4]

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{_base64(_ED25519 + self.public)}"

    @classmethod
    def parse(cls, text: str) -> "LogKey":
        parts = _KEY.fullmatch(text.strip())
        key = cls(parts[1], b64decode(parts[2])[1:]) if parts else None
        if key is None or str(key) != text.strip():
            raise Unverified("that is not a log key, which looks like vyre/NAME+8HEX+BASE64")
        return key


def sign(checkpoint: Checkpoint, name: str, private: Ed25519PrivateKey) -> str:
    key = LogKey(name, private.public_key().public_bytes_raw())
    body = f"{checkpoint.origin}\n{checkpoint.size}\n{_base64(checkpoint.root)}\n"
    return f"{body}\n— {name} {_base64(key.id + private.sign(body.encode()))}\n"


def check(note: str, key: LogKey) -> Checkpoint:
    """The checkpoint in `note`, if `key` signed it. Other keys' signatures are passed over."""
    text, _, signatures = note.rpartition("\n\n")
    body = _BODY.fullmatch(text + "\n")
    if not body or not signatures.endswith("\n"):
        raise Unverified("the checkpoint is malformed")
    for line in signatures.split("\n"):
        parts = _SIGNATURE.fullmatch(line)
        if not parts or parts[1] != key.name or (signed := b64decode(parts[2]))[:4] != key.id:
            continue
        try:
            Ed25519PublicKey.from_public_bytes(key.public).verify(signed[4:], body[0].encode())
        except InvalidSignature:
            break
        if _base64(signed) == parts[2]:
            return Checkpoint(body[1], int(body[2]), b64decode(body[3]))
    raise Unverified(f"the checkpoint is not signed by the key {key.name}")


def _base64(raw: bytes) -> str:
    return b64encode(raw).decode()
