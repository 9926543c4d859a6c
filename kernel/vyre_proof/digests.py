"""What a passkey signs: a hold's digest, and the challenge that commits to a list of them."""

import struct
from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any, NamedTuple

import rfc8785

from vyre_proof import Unverified

_CHALLENGE = struct.Struct(">32sQ32s")
CHALLENGE_SIZE = _CHALLENGE.size


class Challenge(NamedTuple):
    nonce: bytes
    expires: int
    commitment: bytes

    def encode(self) -> bytes:
        return _CHALLENGE.pack(*self)

    @classmethod
    def decode(cls, encoded: bytes) -> "Challenge":
        if len(encoded) != CHALLENGE_SIZE:
            raise Unverified("the challenge has the wrong length")
        return cls(*_CHALLENGE.unpack(encoded))


def canonical(value: Mapping[str, Any]) -> bytes:
    """The RFC 8785 form. Raises `ValueError` for a number that it cannot carry exactly."""
    return rfc8785.dumps(value)


def digest(canonical_content: bytes) -> str:
    return sha256(canonical_content).hexdigest()


def approval(space: str, person: str, holds: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """The claim that `person` approves each (hold id, digest)."""
    listed = [{"id": hold, "digest": signed} for hold, signed in sorted(holds)]
    return {"purpose": "vyre.approve.v1", "space": space, "person": person, "holds": listed}


def statement(claim: Mapping[str, Any], nonce: bytes, expires: int) -> dict[str, Any]:
    return {**claim, "nonce": nonce.hex(), "expires": expires}


def challenge(claim: Mapping[str, Any], nonce: bytes, expires: int) -> Challenge:
    return Challenge(nonce, expires, sha256(canonical(statement(claim, nonce, expires))).digest())
