"""WebAuthn ceremonies. Each proves that a verified person signed one claim, once.

The daemon keeps no list of open challenges, so asking for one costs it nothing. Instead the second
half of each nonce is a keyed hash that only this Space, in this epoch, can make.
"""

import hmac
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from vyre_kernel import limits
from vyre_kernel.errors import BadProof, VyreError
from vyre_kernel.front import Front, host_of
from vyre_kernel.seal import Seal
from vyre_kernel.transaction import Work
from vyre_kernel.values import JsonObject, from_json, iso_time, to_json
from vyre_proof import digests

if TYPE_CHECKING:
    from webauthn.helpers.structs import CollectedClientData

_TRANSPORTS = ("usb", "nfc", "ble", "smart-card", "hybrid", "internal")


class Claim(NamedTuple):
    """What is signed, and a `setting` that must be the same at signing as at asking."""

    words: JsonObject
    setting: str = ""


class Proof(NamedTuple):
    person: str
    evidence: JsonObject  # Enough for anyone to check the signature again.


class Passkeys:
    """`webauthn` is imported where it is used: it is slow to load, and most calls skip it."""

    def __init__(self, front: Front, seal: Seal, epoch: Callable[[], str]) -> None:
        self._front, self._seal, self._epoch = front, seal, epoch

    @property
    def host(self) -> str:
        """Of the address in links."""
        return host_of(self._front.url)

    def creation_options(
        self, claim: Claim, person: str, name: str, now: int, host: str
    ) -> JsonObject:
        from webauthn import generate_registration_options
        from webauthn.helpers import options_to_json_dict, structs

        options = generate_registration_options(
            rp_id=host,
            rp_name="Vyre",
            user_id=person.encode(),
            user_name=name,
            # The name rides behind the challenge, and the claim commits to it.
            challenge=self._issue(claim, now) + name.encode(),
            timeout=limits.CHALLENGE_LIFE,
            authenticator_selection=structs.AuthenticatorSelectionCriteria(
                resident_key=structs.ResidentKeyRequirement.REQUIRED,
                user_verification=structs.UserVerificationRequirement.REQUIRED,
            ),
        )
        return options_to_json_dict(options)

    async def request_options(
        self, work: Work, claim: Claim, person: str | None, host: str
    ) -> JsonObject:
        from webauthn import generate_authentication_options
        from webauthn.helpers import base64url_to_bytes, options_to_json_dict, structs

        usable = "SELECT id, transports FROM passkeys WHERE person = ? AND host = ?"
        options = generate_authentication_options(
            rp_id=host,
            challenge=self._issue(claim, work.now),
            timeout=limits.CHALLENGE_LIFE,
            user_verification=structs.UserVerificationRequirement.REQUIRED,
            allow_credentials=[
                structs.PublicKeyCredentialDescriptor(
                    id=base64url_to_bytes(passkey),
                    transports=[structs.AuthenticatorTransport(t) for t in from_json(transports)],
                )
                for passkey, transports in await work.db.rows(usable, person, host)
            ],
        )
        return options_to_json_dict(options)

    def name_in(self, credential: JsonObject) -> str:
        with _as_bad_proof():
            return _signed_challenge(credential)[digests.CHALLENGE_SIZE :].decode()

    async def register(
        self, work: Work, claim: Claim, person: str, credential: JsonObject, made_in: str
    ) -> None:
        """`made_in` names the browser, so that a person can tell their passkeys apart."""
        from webauthn import verify_registration_response
        from webauthn.helpers import bytes_to_base64url

        origin, host = self._place(credential)
        with _as_bad_proof():
            signed = _signed_challenge(credential)
            challenge = self._recognise(signed[: digests.CHALLENGE_SIZE], claim, work.now)
            made = verify_registration_response(
                credential=credential,
                expected_challenge=signed,
                expected_rp_id=host,
                expected_origin=origin,
                require_user_verification=True,
            )
            offered = credential["response"].get("transports") or ()
            transports = [transport for transport in _TRANSPORTS if transport in offered]
        await _spend(work, challenge)
        passkey = bytes_to_base64url(made.credential_id)
        added = await work.db.execute(
            "INSERT OR IGNORE INTO passkeys VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, NULL) RETURNING 1",
            *(passkey, person, host, made.credential_public_key, made.sign_count),
            *(to_json(transports).decode(), made.credential_backed_up, made_in, work.now),
        )
        if not added:
            raise BadProof("That passkey is already registered.")
        public_key = bytes_to_base64url(made.credential_public_key)
        work.emit("passkey.added", f"principals/{person}", id=passkey, host=host, key=public_key)
        work.db.anchored = True

    async def verify(
        self, work: Work, claim: Claim, credential: JsonObject, person: str | None
    ) -> Proof:
        """Checks a signature over `claim`, by `person` if one is given, and spends its nonce."""
        from webauthn import verify_authentication_response
        from webauthn.helpers import bytes_to_base64url

        origin, host = self._place(credential)
        passkey = await work.db.row(
            """SELECT passkeys.* FROM passkeys JOIN principals ON principals.id = passkeys.person
               WHERE passkeys.id = ? AND host = ? AND revoked IS NULL""",
            *(str(credential.get("id")), host),
        )
        if passkey is None or person not in (None, passkey["person"]):
            raise BadProof(f"That is not one of your passkeys for {host}.")
        with _as_bad_proof():
            signed = _signed_challenge(credential)
            challenge = self._recognise(signed, claim, work.now)
            checked = verify_authentication_response(
                credential=credential,
                expected_challenge=signed,
                expected_rp_id=host,
                expected_origin=origin,
                credential_public_key=passkey["public_key"],
                credential_current_sign_count=passkey["sign_count"],
                require_user_verification=True,
            )
        await _spend(work, challenge)
        await work.db.execute(
            "UPDATE passkeys SET sign_count = ?, used = ? WHERE id = ?",
            *(checked.new_sign_count, work.now, passkey["id"]),
        )
        parts = ("clientDataJSON", "authenticatorData", "signature")
        evidence = {
            "statement": digests.statement(claim.words, challenge.nonce, challenge.expires),
            "passkey": {"id": passkey["id"], "key": bytes_to_base64url(passkey["public_key"])},
            "origin": origin,
            **{part: credential["response"][part] for part in parts},
        }
        return Proof(passkey["person"], evidence)

    async def of(self, work: Work, person: str) -> list[JsonObject]:
        rows = await work.db.rows(
            "SELECT * FROM passkeys WHERE person = ? ORDER BY created", person
        )
        return [
            {
                "id": row["id"],
                "host": row["host"],
                "synced": bool(row["synced"]),
                "made_in": row["made_in"],
                "created": iso_time(row["created"]),
                "used": row["used"] and iso_time(row["used"]),
            }
            for row in rows
        ]

    async def remove(self, work: Work, person: str, passkey: str) -> None:
        await work.db.execute("DELETE FROM passkeys WHERE person = ? AND id = ?", person, passkey)
        work.emit("passkey.removed", f"principals/{person}", id=passkey)
        work.db.anchored = True

    def _place(self, credential: JsonObject) -> tuple[str, str]:
        """The address that it must have been used at, and its host: its own, if that is ours."""
        with _as_bad_proof():
            claimed = _client_data(credential).origin
        origin = claimed if claimed in self._front.addresses else self._front.url
        return origin, host_of(origin)

    def _issue(self, claim: Claim, now: int) -> bytes:
        return self._challenge(claim, os.urandom(16), now + limits.CHALLENGE_LIFE).encode()

    def _challenge(self, claim: Claim, random: bytes, expires: int) -> digests.Challenge:
        issued = to_json([random, expires, self._epoch(), claim.setting, claim.words])
        nonce = random + self._seal.mac("nonce", issued)[:16]
        return digests.challenge(claim.words, nonce, expires)

    def _recognise(self, signed: bytes, claim: Claim, now: int) -> digests.Challenge:
        nonce, expires, _ = digests.Challenge.decode(signed)
        challenge = self._challenge(claim, nonce[:16], expires)
        if not hmac.compare_digest(challenge.encode(), signed):
            raise BadProof("The passkey signed something else, or an earlier try. Sign again.")
        if expires <= now:
            raise BadProof("The challenge has expired. Sign again.")
        return challenge


async def _spend(work: Work, challenge: digests.Challenge) -> None:
    # Kept well past their expiry, so that setting the clock back revives none.
    await work.db.execute("DELETE FROM spent_nonces WHERE expires < ?", work.now - limits.HOLD_LIFE)
    spend = "INSERT OR IGNORE INTO spent_nonces VALUES (?, ?) RETURNING 1"
    if not await work.db.execute(spend, challenge.nonce, challenge.expires):
        raise BadProof("That proof has been used. Sign again.")


def _signed_challenge(credential: JsonObject) -> bytes:
    return _client_data(credential).challenge


def _client_data(credential: JsonObject) -> "CollectedClientData":
    from webauthn.helpers import base64url_to_bytes, parse_client_data_json

    client = parse_client_data_json(base64url_to_bytes(credential["response"]["clientDataJSON"]))
    if client.cross_origin:
        raise BadProof("The passkey was used inside another site's page.")
    return client


@contextmanager
def _as_bad_proof() -> Iterator[None]:
    from webauthn.helpers.exceptions import WebAuthnException

    try:
        yield
    except VyreError:
        raise
    except WebAuthnException as error:
        raise BadProof(f"The passkey's reply was refused: {str(error)[:200]}") from None
    except Exception:
        raise BadProof("credential: not a WebAuthn reply in the standard JSON form.") from None
