"""Encryption and keyed hashes under the home's sealing key."""

import hmac
import os

from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

_NONCE = 12


class Seal:
    def __init__(self, key: bytes) -> None:
        self._cipher = ChaCha20Poly1305(hmac.digest(key, b"vyre seal", "sha256"))
        self._mac_key = hmac.digest(key, b"vyre mac", "sha256")

    def close(self, plain: bytes, place: str) -> bytes:
        """Seals `plain` for one place, so that it cannot be moved to another row."""
        nonce = os.urandom(_NONCE)
        return nonce + self._cipher.encrypt(nonce, plain, place.encode())

    def open(self, sealed: bytes, place: str) -> bytes:
        return self._cipher.decrypt(sealed[:_NONCE], sealed[_NONCE:], place.encode())

    def mac(self, purpose: str, message: bytes) -> bytes:
        """A fingerprint that, unlike a plain hash, tells a reader of the database nothing."""
        return hmac.digest(self._mac_key, purpose.encode() + b"\0" + message, "sha256")
