"""Web Push with no payload (RFC 8030), from a sender that VAPID identifies (RFC 8292)."""

from base64 import urlsafe_b64encode

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

from vyre_adapters.http import HttpClient, Login
from vyre_adapters.web_addresses import read_address
from vyre_kernel.contract import Permit, Seal, Upstream, limits, to_json

_CURVE = ec.SECP256R1()
_TOKEN_LIFE = 12 * limits.HOUR  # A service refuses more than a day.
_SECONDS = 20
# A phone that is off for a day gets one message, not one for each that was sent.
_HEADERS = {"TTL": str(limits.DAY // limits.SECOND), "Topic": "vyre", "Urgency": "high"}


def service_of(endpoint: str) -> str:
    return read_address(endpoint)._replace(target="").url


def _base64url(raw: bytes) -> str:
    return urlsafe_b64encode(raw).rstrip(b"=").decode()


class Sender:
    def __init__(self, seal: Seal, contact: str) -> None:
        secret = int.from_bytes(seal.mac("vapid", b"")) % (_CURVE.group_order - 1) + 1
        self._key, self._contact = ec.derive_private_key(secret, _CURVE), contact

    @property
    def public_key(self) -> str:
        """What a browser subscribes with. Its service then takes pushes from this sender alone."""
        form = serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint
        return _base64url(self._key.public_key().public_bytes(*form))

    async def push(
        self, client: HttpClient, permit: Permit, endpoint: Login, service: str, now: int
    ) -> None:
        signed = {"Authorization": f"vapid t={self._token(service, now)}, k={self.public_key}"}
        async with client.stream(
            permit, "POST", "", headers=_HEADERS | signed, login=endpoint, seconds=_SECONDS
        ) as response:
            if response.status in (404, 410):
                raise Upstream("That device no longer takes them. Turn them on there again.")
            if not 200 <= response.status < 300:
                raise Upstream(f"The push service answered {response.status}.")

    def _token(self, service: str, now: int) -> str:
        claims = {"aud": service, "exp": (now + _TOKEN_LIFE) // limits.SECOND, "sub": self._contact}
        text = ".".join(_base64url(to_json(p)) for p in ({"typ": "JWT", "alg": "ES256"}, claims))
        r, s = utils.decode_dss_signature(self._key.sign(text.encode(), ec.ECDSA(hashes.SHA256())))
        return f"{text}.{_base64url(r.to_bytes(32) + s.to_bytes(32))}"
