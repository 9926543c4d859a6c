"""A software authenticator. It answers WebAuthn options as a browser and a passkey would."""

import os
from hashlib import sha256

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from fido2.cose import ES256
from fido2.utils import websafe_decode, websafe_encode
from fido2.webauthn import (
    AttestationObject,
    AttestedCredentialData,
    AuthenticatorData,
    CollectedClientData,
)

FLAG = AuthenticatorData.FLAG


class Passkey:
    """Like a synced passkey, it keeps its counter at zero, so the counter stops no replay."""

    def __init__(self, origin):
        self.origin = origin
        self.id = os.urandom(16)
        self.key = ec.generate_private_key(ec.SECP256R1())

    def create(self, options, *, origin=None, verified=True):
        public = ES256.from_cryptography_key(self.key.public_key())
        attested = AttestedCredentialData.create(bytes(16), self.id, public)
        data = self._data(options["rp"]["id"], verified, FLAG.AT, attested)
        return self._reply(
            clientDataJSON=self._client("webauthn.create", options, origin),
            attestationObject=AttestationObject.create("none", data, {}),
        )

    def sign(self, options, *, origin=None, verified=True):
        client = self._client("webauthn.get", options, origin)
        data = self._data(options["rpId"], verified)
        signature = self.key.sign(data + client.hash, ec.ECDSA(hashes.SHA256()))
        return self._reply(clientDataJSON=client, authenticatorData=data, signature=signature)

    def _client(self, kind, options, origin):
        challenge = websafe_decode(options["challenge"])
        return CollectedClientData.create(kind, challenge, origin or self.origin)

    def _data(self, host, verified, more=0, attested=b""):
        flags = FLAG.UP | FLAG.BE | FLAG.BS | more | (FLAG.UV if verified else 0)
        return AuthenticatorData.create(sha256(host.encode()).digest(), flags, 0, attested)

    def _reply(self, **response):
        name = websafe_encode(self.id)
        parts = {part: websafe_encode(raw) for part, raw in response.items()}
        return {"id": name, "rawId": name, "type": "public-key", "response": parts}
