"""A damaged note, key, export or receipt is `Unverified`, or proves just what it did before."""

import json
from contextlib import suppress
from hashlib import sha256

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import example, given
from hypothesis import strategies as st

from tests.audit import test_forged_receipts as forged
from tests.proof import independent
from tests.proof.test_formats import EXPORT, KEY, LINES
from tests.trust.parsers.damage import edited, spoiled
from vyre_proof import Unverified, checkpoints, exports, receipts
from vyre_proof.checkpoints import Checkpoint, LogKey
from vyre_proof.witnessing import Seen

NOTE = json.loads(LINES[-1])["checkpoint"]
HEAD = checkpoints.check(NOTE, KEY)
RECEIPT = json.loads(forged.TEXT)
PROVEN = receipts.check(RECEIPT, forged.KEY)
SHOWN = {"key": str(KEY), "checkpoint": NOTE, "proof": []}
WORD = st.text(st.characters(categories=("L", "N", "P")), min_size=1)
KEY_BYTES = st.binary(min_size=32, max_size=32)


@given(WORD, st.integers(0, 2**63), KEY_BYTES, KEY_BYTES)
def test_any_signed_note_reads_back_here_and_by_the_spec_alone(epoch, size, root, secret):
    private = Ed25519PrivateKey.from_private_bytes(secret)
    public = private.public_key().public_bytes_raw()
    key = LogKey(f"vyre/{sha256(public).hexdigest()[:16]}", public)
    note = checkpoints.sign(
        head := Checkpoint(f"{key.name}/{epoch}", size, root), key.name, private
    )
    assert checkpoints.check(note, LogKey.parse(str(key))) == head
    assert independent.checkpoint(note, str(key))[-2:] == (size, root)


@given(edited(NOTE, ("\n", "\n\n", "— ", " ", "=", "\r")))
@example("\ud83d" + NOTE)
def test_a_damaged_note_gives_no_other_checkpoint(note):
    with suppress(Unverified):
        assert checkpoints.check(note, KEY) == HEAD


@given(edited(str(KEY), ("+", "=", "\n")))
@example("\udc80" + str(KEY))
def test_a_damaged_key_is_no_other_key(text):
    with suppress(Unverified):
        assert LogKey.parse(text) == KEY


@given(edited(EXPORT, (b"\n", b'"', b"\\", b"null", b"[" * 3000, b"\\ud83d", b"\xff", b" ")))
def test_a_damaged_export_verifies_only_if_it_holds_the_same_events(export):
    with suppress(Unverified):
        assert checkpoints.check(exports.check(export.split(b"\n"), KEY), KEY) == HEAD
        assert [line.strip() for line in export.split(b"\n") if line.strip()][:-1] == LINES[:-1]


@given(spoiled(RECEIPT))
def test_a_damaged_receipt_proves_nothing_else(receipt):
    with suppress(Unverified):
        assert receipts.check(receipt, forged.KEY) == PROVEN


@pytest.mark.parametrize("part", ["approved", "outcome", "person", "passkey", "proof"])
@given(data=st.data())
def test_whatever_a_log_vouches_for_a_receipt_proves_no_other_words(part, data):
    receipt = json.loads(forged.TEXT)
    logged = receipt.get(part) or receipt["signatures"][0][part]
    logged["data"] = json.dumps(data.draw(spoiled(json.loads(logged["data"]))))
    with suppress(Unverified):
        proven = receipts.check(*forged.logged_again(json.dumps(receipt)))
        assert proven.content == PROVEN.content
        assert [one.passkey for one in proven.signers] == [one.passkey for one in PROVEN.signers]


@given(spoiled(SHOWN).map(lambda kept: json.dumps(kept).encode()) | st.binary())
@example(b"[" * 5000)
def test_a_damaged_witness_file_is_not_taken_for_an_empty_one(kept):
    with suppress(Unverified):
        assert Seen.parse(kept, None).checkpoint == HEAD


@given(spoiled(SHOWN) | spoiled(SHOWN | {"proof": ["AAAA"]}), st.booleans())
def test_no_answer_of_a_server_crashes_its_witness(shown, first):
    with suppress(Unverified):
        assert (Seen() if first else Seen(KEY, HEAD, NOTE)).advance(shown).checkpoint == HEAD
