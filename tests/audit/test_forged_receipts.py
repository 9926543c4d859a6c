"""Whoever holds the log's key can log anything. That still makes no passkey's signature."""

import json
from hashlib import sha256
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from vyre_proof import Unverified, checkpoints, events, merkle, receipts
from vyre_proof.checkpoints import Checkpoint, LogKey

VECTORS = Path(__file__).parents[2] / "spec/vectors"
KEY = LogKey.parse((VECTORS / "receipt.key").read_text())
TEXT = (VECTORS / "receipt.json").read_text()


def logged_again(text):
    """The receipt's events, whatever they now say, in a new log under a new key."""
    receipt, private = json.loads(text), Ed25519PrivateKey.generate()
    parts = [receipt[name] for name in ("asked", "approved", "outcome")]
    parts += [part for signature in receipt["signatures"] for part in signature.values()]
    leaves = [bytes(32)] * max(json.loads(part["event"])["seq"] for part in parts)
    for part in parts:
        old = events.decode(part["event"].encode())
        data = part.get("data", "").encode()
        entry = events.Entry(old.time, old.type, old.chain, old.resource, old.decision, data)
        leaves[old.seq - 1], body = events.link(entry, old.seq, events.NO_EVENT)
        part["event"] = body.decode()
    for part in parts:
        spans = merkle.inclusion_spans(json.loads(part["event"])["seq"] - 1, len(leaves))
        part["path"] = [merkle.root_of(leaves[start:end]).hex() for start, end in spans]
    head = Checkpoint(f"{KEY.name}/0", len(leaves), merkle.root_of(leaves))
    receipt["checkpoint"] = checkpoints.sign(head, KEY.name, private)
    return receipt, LogKey(KEY.name, private.public_key().public_bytes_raw())


def test_the_vector_proves_what_the_spec_says():
    proven = receipts.check(json.loads(TEXT), KEY)
    assert proven.content["text"].strip() == "Grüße: 1,200 € is agreed."
    assert [(one.name, one.others) for one in proven.signers] == [("Owner", 1), ("Partner", 0)]
    assert proven.outcome == "done"
    assert receipts.check(*logged_again(TEXT)).digest == proven.digest


def test_other_words_fail_although_the_log_vouches_for_them():
    old, forged = json.loads(TEXT)["content"], TEXT.replace("1,200", "9,200")
    digests = (sha256(words.encode()).hexdigest() for words in (old, json.loads(forged)["content"]))
    with pytest.raises(Unverified, match="a passkey's signature does not hold"):
        receipts.check(*logged_again(forged.replace(*digests)))


@pytest.mark.parametrize(
    ("part", "field", "value", "cause"),
    [
        ("asked", "resource", "holds/h_0", "request is that of another act"),
        ("asked", "decision", "d_0", "not the one that ran"),
        ("outcome", "resource", "holds/h_0", "outcome is that of another act"),
        ("outcome", "round", 0, "outcome is that of another act or try"),
        ("proof", "origin", "https://example.com", "signature does not hold"),
        ("proof", "signature", "MAYCAQECAQE", "signature does not hold"),
        ("passkey", "host", "example.com", "signature does not hold"),
        ("passkey", "key", "AAAA", "not the one that its signer enrolled"),
    ],
)
def test_logged_events_that_do_not_fit_together_fail(part, field, value, cause):
    receipt = json.loads(TEXT)
    logged = receipt.get(part) or receipt["signatures"][0][part]
    half = "event" if field in ("resource", "decision") else "data"
    logged[half] = json.dumps(json.loads(logged[half]) | {field: value})
    with pytest.raises(Unverified, match=cause):
        receipts.check(*logged_again(json.dumps(receipt)))
