"""`kill -9` at each step of a send, with a real daemon and a real mail server."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest

from tests.harness.daemon import Daemon, eventually
from tests.harness.smtp import MailServer

MAIL = {"via": "work", "to": ["client@example.com"], "reason": "Due"}


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("kill") / "home") as daemon, MailServer() as mail:
        daemon.program = [sys.executable, Path(__file__).with_name("mortal.py")]
        owner = daemon.start().set_up()
        mail.connect(owner)
        yield daemon, owner, owner.add_agent(), mail
    assert daemon.complaints() == []


def dies_during(daemon, request, fuse=""):
    path = daemon.home.with_name("fuse")
    path.write_text(fuse)
    try:
        with pytest.raises(httpx2.TransportError):
            request()
        assert daemon.process.wait(30) == -9
    finally:
        path.unlink()
        daemon.restart()


def at_rest(owner, held):
    def settled():
        state = owner.call("gate.get", id=held["id"])["state"]
        return state not in ("approved", "running") and state

    return eventually(settled)


def finish_and_count(owner, mail, held, proof, text):
    """Does what a person would, and gives the number of mails that then have arrived."""

    def count():
        return sum(delivery.text.strip() == text for delivery in mail.deliveries)

    if at_rest(owner, held) == "unknown":
        assert owner.error("gate.approve", **proof)["code"] == "conflict"
        owner.call("gate.settle", id=held["id"], happened=bool(count()))
        assert owner.error("gate.approve", **proof)["code"] in ("bad_proof", "conflict")
    if at_rest(owner, held) == "held":
        owner.approve(held)
    assert at_rest(owner, held) == "done"
    return count()


@pytest.mark.parametrize("fuse", ["1 before", "1 after"])
def test_at_most_once_asking_again_after_a_crash_gives_one_hold(world, fuse):
    daemon, owner, agent, _ = world
    text = f"asked {fuse}"
    dies_during(daemon, lambda: agent.ask("gate.request", **MAIL, text=text), fuse)

    def holds():
        return [h for h in owner.call("gate.list")["holds"] if h["content"].get("text") == text]

    assert len(holds()) == fuse.endswith("after")
    held = agent.ask("gate.request", **MAIL, text=text)
    assert [hold["id"] for hold in holds()] == [held["id"]]


@pytest.mark.parametrize(
    ("fuse", "state", "arrived"),
    [
        ("1 before", "held", 0),  # The signature.
        ("1 after", "done", 1),
        ("2 before", "done", 1),  # `running`.
        ("2 after", "unknown", 0),
        ("3 before", "unknown", 1),  # `done`.
        ("3 after", "done", 1),
    ],
)
def test_at_most_once_a_kill_at_each_commit_loses_and_repeats_nothing(world, fuse, state, arrived):
    daemon, owner, agent, mail = world
    held, before = agent.ask("gate.request", **MAIL, text=fuse), len(mail.deliveries)
    proof = owner.proof(held)
    dies_during(daemon, lambda: owner.post("gate.approve", proof), fuse)
    assert (at_rest(owner, held), len(mail.deliveries) - before) == (state, arrived)
    assert finish_and_count(owner, mail, held, proof, fuse) == 1


@pytest.mark.parametrize(("step", "arrived"), [("on_rcpt", 0), ("on_data", 1)])
def test_at_most_once_a_kill_inside_smtp_is_unknown(world, monkeypatch, step, arrived):
    daemon, owner, agent, mail = world
    held, before = agent.ask("gate.request", **MAIL, text=step), len(mail.deliveries)
    proof = owner.proof(held)
    with monkeypatch.context() as patch:
        patch.setattr(mail, step, lambda what, process=daemon.process: process.kill())
        dies_during(daemon, lambda: owner.post("gate.approve", proof))
    assert (at_rest(owner, held), len(mail.deliveries) - before) == ("unknown", arrived)
    assert finish_and_count(owner, mail, held, proof, step) == 1


def test_at_most_once_an_admin_act_cut_short_did_not_happen(world):
    daemon, owner, _, _ = world
    held = owner.ask("keys.add", agent="cut short", sha256="1" * 64)
    proof = owner.proof(held)
    dies_during(daemon, lambda: owner.post("gate.approve", proof), "3 before")
    assert at_rest(owner, held) == "held"
    assert [key["agent"] for key in owner.call("keys.list")["keys"]] == ["assistant"]


@pytest.mark.parametrize(("reply", "state"), [("hang up", "unknown"), ("451 Later", "held")])
def test_at_most_once_a_mail_that_fails_is_not_tried_again(world, monkeypatch, reply, state):
    _, owner, agent, mail = world
    tries = []
    monkeypatch.setattr(mail, "on_data", lambda delivery: tries.append(delivery) or reply)
    held = agent.ask("gate.request", **MAIL, text=reply)
    assert (owner.approve(held)["state"], len(tries)) == (state, 1)


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
def test_at_most_once_no_library_repeats_or_redirects_a_request(world, service, method):
    _, owner, _, _ = world
    name, operations = method.lower(), {"act": {"kind": "change", "method": method, "path": "/a"}}
    owner.do("connections.add", name=name, type="http", base_url=service.url, operations=operations)
    moved = (307, {}, {"Location": service.url + "/b"})
    answers = [(None, "unknown"), ((503, {}), "unknown"), (moved, "unknown"), ((429, {}), "held")]
    for number, (answer, state) in enumerate(answers, 1):
        service.answer = lambda request, answer=answer: answer
        assert owner.approve(owner.ask(f"{name}.act", number=number))["state"] == state
        assert len(service.requests) == number


def test_at_most_once_a_repeated_request_is_one_hold_and_a_key_names_it_for_good(lab):
    def ask(amount=1, **key):
        return lab.owner.post("bank.pay", {"amount": amount}, **key).json()

    key = {"Idempotency-Key": "once"}
    with ThreadPoolExecutor(10) as pool:
        plain = {reply["held"]["id"] for reply in pool.map(ask, [2] * 10)}
        keyed = list(pool.map(lambda _: ask(**key)["held"], range(10)))
    assert len(plain) == len({held["id"] for held in keyed}) == 1
    lab.owner.approve(keyed[0])
    lab.advance(20 * 86_400_000)
    assert ask(**key)["held"] == {**keyed[0], "state": "done"}
    assert ask(3, **key)["error"]["code"] == "conflict"
    assert len(lab.paid) == 1
