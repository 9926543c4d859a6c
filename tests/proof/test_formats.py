import json
import re
from pathlib import Path

import pytest

from tests.proof import independent
from vyre_kernel.states import MOVES
from vyre_proof import Unverified, checkpoints, digests, exports, merkle
from vyre_proof.events import BadEvent

SPEC = Path(__file__).parents[2] / "spec"
EXPORT = (SPEC / "vectors/export.jsonl").read_bytes()
KEY = checkpoints.LogKey.parse((SPEC / "vectors/export.key").read_text())
LINES = EXPORT.splitlines()
LEAVES = [merkle.leaf_hash(bytes([number])) for number in range(18)]


def test_the_spec_has_the_kernels_state_table():
    text = (SPEC / "guarantees.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \| `(\w+)` \| `(\w+)` \|$", text, re.MULTILINE)
    assert {(state, move): to for state, move, to in rows} == MOVES


def test_each_of_the_ten_guarantees_has_a_test_of_its_name():
    names = re.findall(r"^## `(\w+)`", (SPEC / "guarantees.md").read_text(), re.MULTILINE)
    tests = "".join(path.read_text() for path in SPEC.parent.glob("tests/*/test_*.py"))
    assert len(names) == 10
    assert [name for name in names if f"def test_{name}_" not in tests] == []


def test_tamper_evident_a_live_log_verifies_by_the_spec_alone(lab):
    lab.owner.approve_all(*(lab.owner.ask("bank.pay", amount=n, memo="é\u2028😀") for n in (1, 2)))
    lab.change(lambda work: lab.space.log.erase(work, 1, 2))
    assert independent.verify(lab.owner.post("log.export").content, str(lab.space.log.key)) == 2


def test_the_vectors_verify():
    assert independent.verify(EXPORT, str(KEY)) == 1
    assert checkpoints.check(exports.check(LINES, KEY), KEY).size == len(LINES) - 1
    digest = json.loads((SPEC / "vectors/digest.json").read_text())
    assert digests.canonical(digest["content"]) == digest["canonical"].encode()
    assert digests.digest(digest["canonical"].encode()) == digest["digest"]
    tree = json.loads((SPEC / "vectors/merkle.json").read_text())
    assert tree["roots"] == [independent.root(LEAVES[:size]).hex() for size in range(8)]
    for index, proof in enumerate(tree["inclusion"]):
        assert [node.hex() for node in nodes(merkle.inclusion_spans(index, 7))] == proof
    for old, proof in enumerate(tree["consistency"]):
        assert [node.hex() for node in nodes(merkle.consistency_spans(old, 7))] == proof


def test_tamper_evident_an_edited_cut_or_reordered_export_names_its_first_bad_event():
    for at, line in enumerate(LINES[:-1]):
        before, after = LINES[:at], LINES[at + 1 :]
        for lines in (
            [*before, line.replace(b'"time":1', b'"time":2', 1), *after],
            [*before, line.replace(b'"salt":"', b'"salt":"0', 1), *after],
            [*before, line.partition(b',"data":')[0] + b',"data":null}', *after],
            [*before, line[:-1] + b',"more":1}', *after],
            [*before, *after],
            [*before, after[0], line, *after[1:]],
            [*before, line[:50]],
            [*before, LINES[-1]],
            before,
        ):
            with pytest.raises(BadEvent) as fault:
                exports.check(lines, KEY)
            assert fault.value.seq == at + 1


def test_tamper_evident_each_character_of_a_checkpoint_matters():
    note = json.loads(LINES[-1])["checkpoint"]
    for at, letter in enumerate(note):
        with pytest.raises(Unverified):
            checkpoints.check(note[:at] + ("2" if letter == "1" else "1") + note[at + 1 :], KEY)


def nodes(spans):
    return [independent.root(LEAVES[start:end]) for start, end in spans]


def corrupted(part):
    if isinstance(part, bytes):
        return [bytes([part[0] ^ 1]) + part[1:]]
    edits = [[*part[:n], *corrupted(node), *part[n + 1 :]] for n, node in enumerate(part)]
    return [*edits, [*part, LEAVES[0]], *([part[1:], part[:-1]] if part else [])]


@pytest.mark.parametrize("size", range(1, len(LEAVES)))
def test_tamper_evident_a_merkle_proof_fails_with_any_part_corrupted(size):
    root = independent.root(LEAVES[:size])
    assert merkle.root_of(LEAVES[:size]) == root
    for n in range(size):
        inclusion = [LEAVES[n], n, size, root, nodes(merkle.inclusion_spans(n, size))]
        old = independent.root(LEAVES[: n + 1])
        consistency = [n + 1, old, size, root, nodes(merkle.consistency_spans(n + 1, size))]
        for check, parts in (
            (merkle.check_inclusion, inclusion),
            (merkle.check_consistency, consistency),
        ):
            check(*parts)
            for at, part in enumerate(parts):
                for wrong in [part + 64] if isinstance(part, int) else corrupted(part):
                    with pytest.raises(Unverified):
                        check(*parts[:at], wrong, *parts[at + 1 :])
