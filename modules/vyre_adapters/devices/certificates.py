"""The server's key for devices, and the certificates that it gives them.

Both ends trust by fingerprint, so no certificate expires and neither end's clock matters.
"""

import hmac
import ssl
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from vyre_kernel.contract import Unavailable, write_durably

_PEM = serialization.Encoding.PEM
_SERVER = "Vyre server"


def private_key(path: Path) -> Ed25519PrivateKey:
    """Made on first use."""
    if not path.exists():
        plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        write_durably(path, Ed25519PrivateKey.generate().private_bytes(_PEM, *plain))
    key = serialization.load_pem_private_key(path.read_bytes(), None)
    assert isinstance(key, Ed25519PrivateKey)
    return key


def pin_of(certificate: bytes) -> str:
    """Of a certificate in DER."""
    return sha256(certificate).hexdigest()


def _lost(path: Path) -> Unavailable:
    return Unavailable(
        f"keys/{path.name} is missing or damaged. Put it back from a copy, or delete it and"
        " devices.pem, and join each computer again."
    )


class ServerKey:
    def __init__(self, keys: Path) -> None:
        path = keys / "devices.key"
        if (keys / "devices.pem").exists() and not path.exists():  # A new one would strand them.
            raise _lost(path)
        try:
            self._key = private_key(path)
        except ValueError:
            raise _lost(path) from None
        # Ed25519 signs the same words in the same way, so the pin outlives a restart.
        own, self.pin = self._certify(_SERVER, self._key.public_key())
        write_durably(keys / "devices.pem", own.encode())
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.minimum_version = ssl.TLSVersion.TLSv1_3
        self.context.num_tickets = 0  # Each connection proves its key afresh.
        self.context.load_cert_chain(keys / "devices.pem", keys / "devices.key")
        self.context.load_verify_locations(cadata=own)
        self.context.verify_mode = ssl.CERT_OPTIONAL  # A device that is joining has none yet.

    def certify(self, device: str, public_key: bytes) -> tuple[str, str]:
        """The device's certificate in PEM, and its pin."""
        return self._certify(device, Ed25519PublicKey.from_public_bytes(public_key))

    def workspace_key(self, device: str, session: str) -> bytes:
        purpose = f"vyre.workspace.v1 {device} {session}".encode()
        return hmac.digest(self._key.private_bytes_raw(), purpose, "sha256")

    def _certify(self, name: str, public: Ed25519PublicKey) -> tuple[str, str]:
        subject, issuer = (
            x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, one)])
            for one in (name, _SERVER)
        )
        life = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)
        serial = int.from_bytes(sha256(name.encode()).digest()[:16])
        certificate = (
            x509.CertificateBuilder(issuer, subject, public, serial, *life)
            .add_extension(x509.BasicConstraints(name == _SERVER, None), critical=True)
            .sign(self._key, None)
        )
        der = certificate.public_bytes(serialization.Encoding.DER)
        return certificate.public_bytes(_PEM).decode(), pin_of(der)
