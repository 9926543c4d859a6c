"""Each check of a verifier, met by a forgery that no other check would stop."""

import json
from base64 import b64decode, b64encode

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tests.audit import test_forged_receipts as forged
from vyre_kit.passkey import Passkey
from vyre_proof import Unverified, checkpoints, digests, events, exports, merkle, receipts
from vyre_proof.checkpoints import Checkpoint, LogKey
from vyre_proof.witnessing import Seen

PRIVATE = Ed25519PrivateKey.generate()
KEY = LogKey("vyre/a", PRIVATE.public_key().public_bytes_raw())


def note(leaves, origin="vyre/a/0"):
    head = Checkpoint(origin, len(leaves), merkle.root_of(leaves))
    return checkpoints.sign(head, KEY.name, PRIVATE)


def history(*resources, kind="note.added"):
    """Its leaves, and each event's line."""
    leaves, lines = [events.NO_EVENT], []
    for resource in resources:
        entry = events.Entry(0, kind, (), resource, "", b"{}")
        leaf, body = events.link(entry, len(leaves), leaves[-1])
        leaves.append(leaf)
        lines.append(exports.event_line(leaf, body, entry.data))
    return leaves[1:], lines


LEAVES, LINES = history("a", "b")
FORK, FORK_LINES = history("x", "b")
NOTE, END = note(LEAVES), exports.checkpoint_line(note(LEAVES))


def test_a_key_or_a_challenge_that_is_not_whole_is_refused():
    for text in ("None", str(KEY).replace("vyre/a", "vyre/b")):
        with pytest.raises(Unverified):
            LogKey.parse(text)
    with pytest.raises(Unverified):
        digests.Challenge.decode(b"short")


def test_a_note_has_one_spelling_and_other_keys_lines_are_passed_over():
    body, line = NOTE.split("\n\n")
    signed = line.split()[2]
    others = b64encode(bytes(68)).decode()
    assert checkpoints.check(f"{body}\n\n— {KEY.name} {others}\n{line}", KEY).size == 2
    respelt = signed[:-2] + chr(ord(signed[-2]) + 1) + "="
    assert b64decode(respelt) == b64decode(signed)
    for wrong in (NOTE[:-1], NOTE.replace(signed, respelt), NOTE.replace("— vyre/a", "— vyre/b")):
        with pytest.raises(Unverified):
            checkpoints.check(wrong, KEY)


@pytest.mark.parametrize(
    ("lines", "why"),
    [
        ([LINES[0], FORK_LINES[1], END], "event 1 was replaced"),
        ([*LINES, END, LINES[0]], "comes after the checkpoint"),
        ([LINES[0], END], "the checkpoint covers 2 events"),
        ([*LINES, exports.checkpoint_line(note(LEAVES[:1]))], "not covered"),
        ([*FORK_LINES, END], "rewritten history"),
        ([b'{"format": 99}'], "a newer Vyre"),
        ([LINES[0], b'{"format": 99}'], "event 2 cannot be read"),
    ],
)
def test_an_export_is_one_history_that_its_checkpoint_covers_exactly(lines, why):
    with pytest.raises(Unverified, match=why):
        exports.check(lines, KEY)


def test_an_export_must_agree_with_a_known_checkpoint_that_it_reaches_in_its_epoch():
    def check(leaves, origin="vyre/a/0"):
        return exports.check([*LINES, END], KEY, checkpoints.check(note(leaves, origin), KEY))

    assert check(LEAVES[:1]) == check(FORK, "vyre/a/1") == check([*FORK, FORK[0]]) == NOTE
    with pytest.raises(Unverified, match="forked"):
        check(FORK[:1])


def test_only_an_erasure_excuses_missing_data():
    leaves, lines = history("a", "log/1-1")
    lines[0] = lines[0].replace(b'"data":{}', b'"data":null')
    with pytest.raises(Unverified, match="lost its data"):
        exports.check([*lines, exports.checkpoint_line(note(leaves))], KEY)


def test_erasures_that_lie_apart_need_no_excuse_for_what_lies_between():
    leaves, lines = history("a", "b", "c", "log/1-1", "log/3-3", kind=events.ERASED)
    lines[:3:2] = [line.replace(b'"data":{}', b'"data":null') for line in lines[:3:2]]
    assert exports.check([*lines, exports.checkpoint_line(note(leaves))], KEY) == note(leaves)


def test_a_merkle_proof_places_no_leaf_outside_the_tree_and_lets_no_log_shrink():
    assert merkle.root_of([]) == merkle.EMPTY_ROOT
    for index in (-1, 1):
        with pytest.raises(Unverified, match="wrong shape"):
            merkle.check_inclusion(LEAVES[0], index, 1, LEAVES[0], [])
    with pytest.raises(Unverified, match="rolled back"):
        merkle.check_consistency(2, LEAVES[0], 1, LEAVES[0], [])
    assert merkle.consistency_spans(0, 2) == merkle.consistency_spans(3, 2) == []
    merkle.check_consistency(0, merkle.EMPTY_ROOT, 2, LEAVES[0], [])
    with pytest.raises(Unverified, match="forked"):
        merkle.check_consistency(0, merkle.EMPTY_ROOT, 0, LEAVES[0], [])


def test_a_witness_follows_one_epoch_and_one_history():
    def shown(leaves, *origin):
        proof = [b64encode(leaf).decode() for leaf in leaves[1:]]
        return {"key": str(KEY), "checkpoint": note(leaves, *origin), "proof": proof}

    seen = Seen.parse(Seen.parse(None, None).advance(shown(LEAVES[:1])).to_keep(), None)
    assert seen.advance(shown(LEAVES)).size == 2
    for answer, why in ((shown(FORK), "forked"), (shown(LEAVES, "vyre/a/1"), "new epoch")):
        with pytest.raises(Unverified, match=why):
            seen.advance(answer)


def change(receipt, part, half, **values):
    logged = receipt.get(part) or receipt["signatures"][0][part]
    logged[half] = json.dumps(json.loads(logged[half]) | values)


def statement(receipt):
    return json.loads(receipt["signatures"][0]["proof"]["data"])["statement"]


def check_logged(receipt):
    return receipts.check(*forged.logged_again(json.dumps(receipt)))


@pytest.mark.parametrize(
    ("part", "half", "values", "why"),
    [
        ("approved", "data", {"digest": "0"}, "not what was approved"),
        ("approved", "data", {"signers": []}, "not those that the approval lists"),
        ("approved", "event", {"type": "hold.rejected"}, "another kind of event"),
        ("outcome", "event", {"seq": 1}, "another act or try"),
        ("person", "event", {"resource": "principals/x"}, "not the one that its signer enrolled"),
        ("passkey", "event", {"seq": 900}, "out of order"),
        ("proof", "event", {"seq": 900}, "out of order"),
    ],
)
def test_a_receipts_events_must_fit_together(part, half, values, why):
    change(receipt := json.loads(forged.TEXT), part, half, **values)
    with pytest.raises(Unverified, match=why):
        check_logged(receipt)


@pytest.mark.parametrize("parts", [2, 3])
def test_a_receipt_cannot_lend_one_persons_passkey_to_another(parts):
    receipt = json.loads(forged.TEXT)
    for part in ("person", "passkey", "proof")[:parts]:
        change(receipt, part, "event", resource="principals/x")
    with pytest.raises(Unverified, match="not the one that its signer enrolled"):
        check_logged(receipt)


@pytest.mark.parametrize("other", [{"purpose": "vyre.login.v1"}, {"space": "x"}, {"holds": []}])
def test_a_receipts_signature_is_for_this_act_in_this_space(other):
    receipt = json.loads(forged.TEXT)
    change(receipt, "proof", "data", statement=statement(receipt) | other)
    with pytest.raises(Unverified, match="for something else"):
        check_logged(receipt)


def test_a_receipts_parts_are_the_logged_ones_under_a_plain_checkpoint():
    for part, half, more, why in (
        ("approved", "data", " ", "was edited"),
        ("approved", "event", " ", "not in the log"),
        (None, "checkpoint", "A remark\n", "extra lines"),
    ):
        receipt = json.loads(forged.TEXT)
        receipt.get(part, receipt)[half] += more
        with pytest.raises(Unverified, match=why):
            receipts.check(receipt, forged.KEY)


def test_a_receipt_needs_a_signer_whom_the_passkey_verified():
    from fido2 import cbor
    from fido2.cose import ES256
    from fido2.utils import websafe_encode

    receipt, passkey = json.loads(forged.TEXT), Passkey("http://localhost")
    key = websafe_encode(cbor.encode(ES256.from_cryptography_key(passkey.key.public_key())))
    named, words = {"id": websafe_encode(passkey.id), "key": key}, statement(receipt)
    challenge = digests.challenge(words, bytes.fromhex(words["nonce"]), words["expires"])
    options = {"rpId": "localhost", "challenge": websafe_encode(challenge.encode())}
    change(receipt, "passkey", "data", **named, host="localhost")
    change(receipt, "proof", "data", passkey=named, origin=passkey.origin)
    change(receipt, "proof", "data", **passkey.sign(options)["response"])
    assert check_logged(receipt).signers[0].passkey == key
    change(receipt, "proof", "data", **passkey.sign(options, verified=False)["response"])
    with pytest.raises(Unverified, match="does not hold"):
        check_logged(receipt)
