from concurrent.futures import ThreadPoolExecutor

import pytest
from fido2.utils import websafe_decode, websafe_encode

from tests.harness.lab import Lab
from vyre_kernel.contract import Effect, Quorum, Refused, Ruling, limits
from vyre_kit.passkey import Passkey


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("proofs")) as lab:
        lab.owner = lab.set_up()
        lab.admin, lab.agent = lab.add_person("Admin", "role:admin"), lab.owner.add_agent()
        yield lab
    assert lab.complaints() == []


def signed_by(passkey, lab, held):
    proof = lab.owner.proof(held)
    options = lab.owner.call("gate.challenge", holds=proof["holds"])
    return {**proof, "credential": passkey.sign(options)}


def for_other_content(lab, held):
    other = lab.agent.ask("bank.pay", amount=2)
    return {**lab.owner.proof(held), "credential": lab.owner.proof(other)["credential"]}


def for_a_longer_list(lab, held):
    both = lab.owner.proof(held, lab.agent.ask("bank.pay", amount=2))
    return {**both, "holds": both["holds"][:1]}


def for_the_words_before_a_revision(lab, held):
    proof = lab.owner.proof(held)
    revised = lab.owner.call("gate.revise", **proof["holds"][0], args={"amount": 99})
    held["digest"] = proof["holds"][0]["digest"] = revised["digest"]
    return proof


def from_before_a_refusal(lab, held):
    kept, lab.outcome = lab.owner.proof(held), Refused("No.")
    assert lab.owner.approve(held)["state"] == "held"
    lab.outcome, lab.paid = None, []
    return kept


def replayed(lab, held):
    proof, lab.outcome = lab.owner.proof(held), Refused("No.")
    lab.owner.call("gate.approve", **proof)
    lab.outcome, lab.paid = None, []
    return proof


def by_another_person(lab, held):
    return signed_by(lab.admin.passkey, lab, held)


def by_a_strangers_key_under_a_known_id(lab, held):
    stranger = Passkey(lab.url)
    stranger.id = lab.owner.passkey.id
    return signed_by(stranger, lab, held)


def without_user_verification(lab, held):
    return lab.owner.proof(held, verified=False)


def from_another_origin(lab, held):
    return lab.owner.proof(held, origin="https://example.com")


def from_another_port(lab, held):
    return lab.owner.proof(held, origin="http://localhost:1")


def for_another_host_name(lab, held):
    proof = lab.owner.proof(held)
    options = lab.owner.call("gate.challenge", holds=proof["holds"]) | {"rpId": "example.com"}
    return {**proof, "credential": lab.owner.passkey.sign(options)}


def for_signing_in(lab, held):
    credential = lab.owner.passkey.sign(lab.owner.auth("login/options"))
    return {**lab.owner.proof(held), "credential": credential}


def expired(lab, held):
    proof = lab.owner.proof(held)
    lab.advance(limits.CHALLENGE_LIFE)
    return proof


def with_a_later_expiry(lab, held):
    proof = lab.owner.proof(held)
    options = lab.owner.call("gate.challenge", holds=proof["holds"])
    challenge = bytearray(websafe_decode(options["challenge"]))
    challenge[33] = 1
    options["challenge"] = websafe_encode(challenge)
    return {**proof, "credential": lab.owner.passkey.sign(options)}


def empty(lab, held):
    return {**lab.owner.proof(held), "credential": {}}


def malformed(lab, held):
    proof = lab.owner.proof(held)
    proof["credential"]["response"] = [1]
    return proof


@pytest.mark.parametrize(
    "make",
    [
        *(replayed, for_other_content, for_a_longer_list, for_the_words_before_a_revision),
        *(from_before_a_refusal, by_another_person, by_a_strangers_key_under_a_known_id),
        *(without_user_verification, from_another_origin, from_another_port, for_another_host_name),
        *(for_signing_in, expired, with_a_later_expiry, empty, malformed),
    ],
)
def test_person_decides_a_wrong_proof_is_refused_and_a_right_one_still_works(shared, make):
    shared.paid = []
    held = shared.agent.ask("bank.pay", amount=1, memo=make.__name__)
    assert shared.owner.error("gate.approve", **make(shared, held))["code"] == "bad_proof"
    assert shared.paid == []
    assert shared.owner.approve(held)["state"] == "done"
    assert len(shared.paid) == 1


def test_person_decides_a_sign_in_proof_works_once(shared):
    credential = shared.owner.passkey.sign(shared.owner.auth("login/options"))
    shared.owner.auth("login", credential=credential)
    again = shared.owner.http.post("/v1/auth/login", json={"credential": credential})
    assert again.status_code == 403


def test_person_decides_an_admin_cannot_sign_for_someone_else(shared):
    held = shared.agent.ask("bank.pay", amount=3)
    listed = shared.owner.proof(held)["holds"]
    assert shared.admin.error("gate.challenge", holds=listed)["code"] == "bad_proof"


def test_person_decides_an_agent_cannot_carry_a_proof_or_stand_in_for_a_person(lab):
    agent = lab.owner.add_agent()
    lab.grant(lab.link("assistant"), ["call", "read", "write", "admin", "spend"], "")
    held = agent.ask("bank.pay", amount=1)
    proof = lab.owner.proof(held)
    for tool, arguments in {
        "gate.approve": proof,
        "gate.challenge": {"holds": proof["holds"]},
        "gate.revise": {**proof["holds"][0], "args": {}},
        "gate.reject": {"id": held["id"]},
        "gate.settle": {"id": held["id"], "happened": False},
        "keys.add": {"agent": "second", "sha256": "0" * 64},
    }.items():
        assert agent.error(tool, **arguments) == agent.error("no.such")
    assert (lab.paid, agent.call("gate.get", id=held["id"])["state"]) == ([], "held")


def test_person_decides_no_rule_lifts_the_need_to_sign(lab):
    lab.rulings = lambda chain, tool, _: [
        Ruling("trusted", Effect.ALLOW, Quorum([chain.person], 0) if "bank" in tool.name else None)
    ]
    assert lab.owner.ask("bank.pay", amount=1)["state"] == "held"
    assert lab.paid == []


def test_person_decides_a_rule_that_comes_after_the_asking_still_stops_the_act(lab):
    held = lab.owner.ask("bank.pay", amount=1)
    lab.rulings = lambda chain, tool, _: [Ruling("no", Effect.DENY)] * (tool.name == "bank.pay")
    assert (lab.owner.approve(held)["state"], lab.paid) == ("withdrawn", [])


def test_person_decides_content_edited_in_the_database_does_not_run(lab):
    held = lab.owner.ask("bank.pay", amount=1)
    edit = (
        """UPDATE holds SET content = CAST(replace(content, '"amount":1', '"amount":9') AS BLOB)"""
    )
    lab.change(lambda work: work.db.execute(edit))
    assert (lab.owner.approve(held)["state"], lab.paid) == ("held", [])


def test_at_most_once_twenty_approvals_at_once_send_one_mail(owner, agent, mail_server):
    mail_server.connect(owner)
    held = agent.ask("gate.request", via="work", to=["client@example.com"], text="Hi", reason="Due")
    proofs = [owner.proof(held) for _ in range(10)] * 2
    with ThreadPoolExecutor(20) as pool:
        replies = list(pool.map(lambda proof: owner.post("gate.approve", proof), proofs))
    assert sorted(reply.status_code for reply in replies) == [200] + [409] * 19
    assert len(mail_server.deliveries) == 1


def test_at_most_once_twenty_approvals_of_an_act_that_is_refused_try_it_once(lab):
    held, lab.outcome = lab.owner.ask("bank.pay", amount=1), Refused("No.")
    proofs = [lab.owner.proof(held) for _ in range(20)]
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda proof: lab.owner.post("gate.approve", proof), proofs))
    assert len(lab.paid) == 1
