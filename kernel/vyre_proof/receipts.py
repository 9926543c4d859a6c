"""Receipts: the proof that people signed an act's exact words. `spec/receipts.md` defines them."""

import json
from hashlib import sha256
from typing import Annotated, Any, Literal, NamedTuple

import msgspec

from vyre_proof import Unverified, checkpoints, digests, events, merkle
from vyre_proof.checkpoints import Checkpoint, LogKey
from vyre_proof.events import Event

_Json = dict[str, Any]
_Hash = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{64}\Z")]
_NOTE_LINES = 5
_OUTCOMES = {"hold.done": "done", "hold.settled_done": "settled", "hold.doubted": "unknown"}


class _Placed(msgspec.Struct, forbid_unknown_fields=True):
    event: str
    path: Annotated[list[_Hash], msgspec.Meta(max_length=64)]


class _Logged(_Placed):
    data: str


class _Signature(msgspec.Struct, forbid_unknown_fields=True):
    person: _Logged
    passkey: _Logged
    proof: _Logged


class _Receipt(msgspec.Struct, forbid_unknown_fields=True):
    format: Literal["vyre.receipt.v1"]
    content: str
    asked: _Placed
    signatures: Annotated[list[_Signature], msgspec.Meta(min_length=1)]
    approved: _Logged
    outcome: _Logged
    checkpoint: str


class Signer(NamedTuple):
    person: str
    name: str  # As they enrolled.
    passkey: str  # Its public key, in COSE form.
    origin: str
    time: int
    others: int  # How many other acts the same touch approved.


class Proven(NamedTuple):
    hold: str
    digest: str
    content: _Json
    asked_by: tuple[str, ...]
    asked: int
    signers: list[Signer]
    outcome: str  # "done", "settled" (a person found that it was done) or "unknown".
    ended: int
    result: _Json | None
    checkpoint: Checkpoint


def check(document: object, key: LogKey) -> Proven:
    """What a receipt, parsed from JSON, proves to someone who trusts `key`."""
    try:
        receipt = msgspec.convert(document, _Receipt)
    except (msgspec.ValidationError, UnicodeError) as fault:
        raise Unverified(f"it is not a receipt, or not a whole one ({fault})") from None
    try:
        return _check(receipt, key)
    except Unverified:
        raise
    except Exception:  # Whoever holds the log's key can put any value anywhere in an event's data.
        raise Unverified("a part of it is malformed") from None


def _check(receipt: _Receipt, key: LogKey) -> Proven:
    head = checkpoints.check(receipt.checkpoint, key)
    _require(receipt.checkpoint.count("\n") == _NOTE_LINES, "the checkpoint has extra lines")
    approved, approval = _read(receipt.approved, head, "the approval", "hold.approved")
    digest = digests.digest(receipt.content.encode())
    _require(digest == approval["digest"], "the content is not what was approved")

    asked = _place(receipt.asked, head, "the request", "hold.prepared")
    ended, ending = _read(receipt.outcome, head, "the outcome", *_OUTCOMES)
    _require(asked.resource == approved.resource, "the request is that of another act")
    # A revision is prepared under the reviser's decision. The act runs under the asker's.
    if ended.type == "hold.done":
        _require(asked.decision == ended.decision, "the request is not the one that ran")
    same_try = (ended.resource, ending["round"]) == (approved.resource, approval["round"])
    _require(same_try and approved.seq < ended.seq, "the outcome is that of another act or try")

    hold = approved.resource.removeprefix("holds/")
    signed = {"id": hold, "digest": digest}
    signers = [_signer(one, head, key, signed, approved) for one in receipt.signatures]
    everyone = [signer.person for signer in signers] == approval["signers"]
    _require(everyone, "the signatures are not those that the approval lists")
    return Proven(
        hold=hold,
        digest=digest,
        content=json.loads(receipt.content),
        asked_by=asked.chain,
        asked=asked.time,
        signers=signers,
        outcome=_OUTCOMES[ended.type],
        ended=ended.time,
        result=ending.get("result"),
        checkpoint=head,
    )


def _signer(
    signature: _Signature, head: Checkpoint, key: LogKey, signed: _Json, approved: Event
) -> Signer:
    joined, person = _read(signature.person, head, "a signer's enrolment", "person.added")
    added, passkey = _read(signature.passkey, head, "a passkey's enrolment", "passkey.added")
    accepted, proof = _read(signature.proof, head, "a signature", "proof.accepted")
    statement = proof["statement"]
    account = f"principals/{statement['person']}"
    theirs = joined.resource == added.resource == accepted.resource == account
    enrolled = proof["passkey"] == {"id": passkey["id"], "key": passkey["key"]}
    _require(theirs and enrolled, "a passkey is not the one that its signer enrolled")
    _require(added.seq < accepted.seq < approved.seq, "a signature is out of order")
    here = (statement["purpose"], f"vyre/{statement['space']}") == ("vyre.approve.v1", key.name)
    _require(here and signed in statement["holds"], "a signature is for something else")
    _check_assertion(proof, passkey["host"])
    others = len(statement["holds"]) - 1
    return Signer(
        statement["person"], person["name"], passkey["key"], proof["origin"], accepted.time, others
    )


def _check_assertion(proof: _Json, host: str) -> None:
    from webauthn import base64url_to_bytes, verify_authentication_response
    from webauthn.helpers.exceptions import WebAuthnException

    statement, passkey = proof["statement"], proof["passkey"]
    nonce, expires = bytes.fromhex(statement["nonce"]), statement["expires"]
    reply = {part: proof[part] for part in ("clientDataJSON", "authenticatorData", "signature")}
    names = {"id": passkey["id"], "rawId": passkey["id"], "type": "public-key"}
    try:
        verify_authentication_response(
            credential={**names, "response": reply},
            expected_challenge=digests.challenge(statement, nonce, expires).encode(),
            expected_rp_id=host,
            expected_origin=proof["origin"],
            credential_public_key=base64url_to_bytes(passkey["key"]),
            credential_current_sign_count=0,
            require_user_verification=True,
        )
    except WebAuthnException:
        raise Unverified("a passkey's signature does not hold") from None


def _place(placed: _Placed, head: Checkpoint, what: str, *types: str) -> Event:
    body = placed.event.encode()
    try:
        event, path = events.decode(body), [bytes.fromhex(node) for node in placed.path]
        merkle.check_inclusion(merkle.leaf_hash(body), event.seq - 1, head.size, head.root, path)
    except (Unverified, ValueError):
        raise Unverified(f"{what} is not in the log that the checkpoint covers") from None
    _require(event.type in types, f"{what} is another kind of event")
    return event


def _read(logged: _Logged, head: Checkpoint, what: str, *types: str) -> tuple[Event, _Json]:
    event = _place(logged, head, what, *types)
    _require(sha256(logged.data.encode()).hexdigest() == event.commit, f"{what} was edited")
    return event, json.loads(logged.data)


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise Unverified(fault)
