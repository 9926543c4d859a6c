"""A software authenticator. It answers WebAuthn options as a browser and a passkey would."""

import json
import os
from hashlib import sha256

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from webauthn.helpers import bytes_to_base64url, encode_cbor

from vyre_kernel.contract import JsonObject

_PRESENT, _VERIFIED, _SYNCED, _ATTESTED = 0x01, 0x04, 0x18, 0x40
_ES256_ON_P256 = {1: 2, 3: -7, -1: 1}  # COSE's key type, algorithm and curve.


class Passkey:
    """Like a synced passkey, it keeps its counter at zero, so the counter stops no replay."""

    def __init__(self, origin: str) -> None:
        self.origin = origin
        self.id = os.urandom(16)
        self.key = ec.generate_private_key(ec.SECP256R1())

    def create(
        self, options: JsonObject, *, origin: str | None = None, verified: bool = True
    ) -> JsonObject:
        point = self.key.public_key().public_numbers()
        public = {**_ES256_ON_P256, -2: point.x.to_bytes(32), -3: point.y.to_bytes(32)}
        attested = bytes(16) + len(self.id).to_bytes(2) + self.id + encode_cbor(public)
        data = _authenticator_data(options["rp"]["id"], verified, _ATTESTED) + attested
        return self._reply(
            clientDataJSON=self._client_data("webauthn.create", options, origin),
            attestationObject=encode_cbor({"fmt": "none", "attStmt": {}, "authData": data}),
        )

    def sign(
        self, options: JsonObject, *, origin: str | None = None, verified: bool = True
    ) -> JsonObject:
        client = self._client_data("webauthn.get", options, origin)
        data = _authenticator_data(options["rpId"], verified)
        signature = self.key.sign(data + sha256(client).digest(), ec.ECDSA(hashes.SHA256()))
        return self._reply(clientDataJSON=client, authenticatorData=data, signature=signature)

    def _client_data(self, kind: str, options: JsonObject, origin: str | None) -> bytes:
        told = {"type": kind, "challenge": options["challenge"], "origin": origin or self.origin}
        return json.dumps({**told, "crossOrigin": False}, separators=(",", ":")).encode()

    def _reply(self, **response: bytes) -> JsonObject:
        name = bytes_to_base64url(self.id)
        parts = {part: bytes_to_base64url(raw) for part, raw in response.items()}
        return {"id": name, "rawId": name, "type": "public-key", "response": parts}


def _authenticator_data(host: str, verified: bool, more: int = 0) -> bytes:
    flags = _PRESENT | _SYNCED | more | (_VERIFIED if verified else 0)
    return sha256(host.encode()).digest() + bytes([flags]) + bytes(4)
