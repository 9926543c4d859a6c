"""The certificates from one authority, and the account there, as files under `keys/`."""

import ssl
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from vyre_kernel.contract import from_json, to_json, write_durably


class Certificate(NamedTuple):
    context: ssl.SSLContext
    expires: float  # In seconds since 1970, as is `renews`.
    renews: float


class Account(NamedTuple):
    url: str
    issuer: str  # What a CAA record calls the authority.

    def caa_record(self, name: str) -> str:
        """It lets only this account have certificates for `name` (RFC 8657)."""
        return f'{name}. CAA 0 issue "{self.issuer}; accounturi={self.url}"'


class Drawer:
    """Every method reads or writes the disk."""

    def __init__(self, keys: Path, directory: str) -> None:
        self._folder = keys / "tls" / sha256(directory.encode()).hexdigest()[:16]

    def read(self, name: str) -> bytes | None:
        path = self._folder / name
        return path.read_bytes() if path.exists() else None

    def write(self, name: str, content: bytes) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_durably(self._folder / name, content)

    def account(self) -> Account | None:
        """None if there is none, or it is damaged: a new one mends both."""
        try:
            return Account(**from_json(self.read("account.json") or b""))
        except (ValueError, TypeError):
            return None

    def keep_account(self, account: Account) -> None:
        self.write("account.json", to_json(account._asdict()))

    def certificate(self, name: str) -> Certificate | None:
        """None if there is none, or it is damaged: a new one mends both."""
        from cryptography import x509

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(["http/1.1"])
        try:
            context.load_cert_chain(self._folder / f"{name}.pem")
            leaf = x509.load_pem_x509_certificates(self.read(f"{name}.pem") or b"")[0]
        except (OSError, ValueError):
            return None
        start, end = leaf.not_valid_before_utc.timestamp(), leaf.not_valid_after_utc.timestamp()
        return Certificate(context, end, end - (end - start) / 3)

    def keep_certificate(self, name: str, key: bytes, chain: bytes) -> None:
        """In one file, so that a crash never leaves a key beside another key's certificate."""
        self.write(f"{name}.pem", key + chain)
