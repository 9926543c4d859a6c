"""A receipt verifies with no daemon, and fails when any part of it is altered."""

import copy
import json
from base64 import b64encode
from types import SimpleNamespace

import pytest

from tests.harness.daemon import Daemon
from tests.harness.team import invite
from vyre_proof import Unverified, receipts
from vyre_proof.checkpoints import LogKey


def letter(text):
    return {"via": "mailbox", "to": ["client@example.com"], "text": text, "reason": "Asked"}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Receipts of a revised mail that two people signed, and of one signed in the same touch."""
    folder = tmp_path_factory.mktemp("receipts")
    with Daemon(folder / "home").start() as daemon:
        owner = daemon.set_up()
        partner, member = invite(owner, "admin", "Partner"), invite(owner)
        agent, both = owner.add_agent(), [owner.id, partner.id]
        owner.do(
            "rules.add", name="Two", effect="ask", kinds=["send"], approvers=both, signatures=2
        )
        file = {"name": "figures.txt", "content": b64encode(b"1,200").decode()}
        hold = agent.ask("gate.request", **letter("A rude draft"), attachments=[file])
        words = {"text": "Grüße: 1,200 € is agreed."}
        hold = owner.call("gate.revise", id=hold["id"], digest=hold["digest"], args=words)
        other = agent.ask("gate.request", **letter("A private matter"))
        owner.approve_all(hold, other)
        too_early = owner.error("receipts.get", id=hold["id"])
        partner.approve(hold)
        partner.approve(other)
        owner.do("team.remove", person=partner.id)
        hidden, missing = (member.error("receipts.get", id=one) for one in (hold["id"], "h_0"))
        refusals = [hidden, missing, agent.error("receipts.get", id=hold["id"])]
        daemon.vyre("receipt", "get", hold["id"], "-o", folder / "receipt.json")
        second = owner.post("receipts.get", {"id": other["id"]}).json()
        key = daemon.vyre("log", "key").stdout.strip()
    assert daemon.complaints() == []
    file = folder / "receipt.json"
    return SimpleNamespace(
        vyre=Daemon(folder / "elsewhere").vyre,
        file=file,
        receipt=json.loads(file.read_bytes()),
        other=second,
        key=key,
        too_early=too_early,
        refusals=refusals,
    )


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for name in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[name], (*path, name))


def at(value, path):
    for name in path:
        value = value[name]
    return value


def alterations(value):
    """Other values for one part. JSON inside a string has each of its own fields altered."""
    yield from (None, "\ud800")
    if isinstance(value, dict):
        yield value | {"note": "Paid twice"}
        yield from ({name: value[name] for name in value if name != gone} for gone in value)
    elif isinstance(value, list):
        yield from (value[1:], value[:-1], value[::-1], [*value, *value[-1:]], [*value, "0" * 64])
    elif isinstance(value, str):
        yield from (value + "\n", value[:-1], value.upper())
        for place in range(0, len(value), 23):
            yield value[:place] + "10"[value[place] == "1"] + value[place + 1 :]
        if value.startswith("{"):
            inner = json.loads(value)
            for path in list(places(inner))[1:]:
                yield json.dumps(replaced(inner, path, 7), separators=(",", ":"))


def replaced(document, path, value):
    if not path:
        return value
    changed = copy.copy(document)
    changed[path[0]] = replaced(document[path[0]], path[1:], value)
    return changed


def test_a_receipt_verifies_with_no_daemon_and_no_home_and_says_what_it_proves(made):
    said = made.vyre("receipt", "verify", made.file, "--key", made.key).stdout
    for words in (
        "An agent of Owner asked",
        "Owner signed exactly these words",
        "The same touch approved 1 more",
        "Partner signed exactly these words",
        "it was carried out",
        "Grüße: 1,200 € is agreed.",
        "figures.txt",
    ):
        assert words in said
    proven = json.loads(
        made.vyre("receipt", "verify", made.file, "--key", made.key, "--json").stdout
    )
    assert [signer["name"] for signer in proven["signers"]] == ["Owner", "Partner"]


def test_a_receipt_shows_neither_an_earlier_draft_nor_what_else_the_touch_approved(made):
    text = made.file.read_text()
    assert "rude" not in text
    assert "private" not in text
    assert json.loads(made.other["content"])["salt"] not in text


def test_a_receipt_fails_when_any_part_is_altered(made):
    key, tried = LogKey.parse(made.key), 0
    receipts.check(made.receipt, key)
    for path in places(made.receipt):
        for value in alterations(original := at(made.receipt, path)):
            if value != original:
                tried += 1
                with pytest.raises(Unverified):
                    receipts.check(replaced(made.receipt, path, value), key)
    assert tried > 1000


def test_a_receipt_fails_with_genuine_parts_in_the_wrong_place(made):
    key, ours, theirs = LogKey.parse(made.key), made.receipt, made.other
    first, second = ours["signatures"]
    for part in ("person", "passkey", "proof"):
        with pytest.raises(Unverified, match="not the one that its signer enrolled"):
            receipts.check(replaced(ours, ("signatures", 0, part), second[part]), key)
    with pytest.raises(Unverified, match="not those that the approval lists"):
        receipts.check(ours | {"signatures": [first, first]}, key)
    with pytest.raises(Unverified, match="another kind of event"):
        receipts.check(ours | {"outcome": ours["approved"]}, key)
    with pytest.raises(Unverified, match="not what was approved"):
        receipts.check(ours | {"content": theirs["content"]}, key)


def test_the_command_fails_for_an_altered_file_a_doubled_field_and_another_key(made, tmp_path):
    text, file = made.file.read_text(), tmp_path / "altered.json"
    stranger = str(LogKey(LogKey.parse(made.key).name, bytes(range(32))))
    for written, key, cause in (
        (text.replace("1,200", "9,200"), made.key, "the content is not what was approved"),
        (text.replace("{", '{"content": "Paid",', 1), made.key, "content is given twice"),
        (text, stranger, "not signed by the key"),
    ):
        file.write_text(written)
        done = made.vyre("receipt", "verify", file, "--key", key, check=False)
        assert (done.returncode, done.stdout) == (1, "")
        assert cause in done.stderr
    assert "No log key is trusted" in made.vyre("receipt", "verify", file, check=False).stderr


def test_there_is_no_receipt_before_the_act_or_for_someone_who_may_not_read_it(made):
    assert made.too_early["message"].startswith("This request is held.")
    assert [refusal["code"] for refusal in made.refusals] == ["not_found"] * 3
    assert made.refusals[0] == made.refusals[1]
