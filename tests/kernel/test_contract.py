"""What the kernel promises a module: nested calls, jobs, subscriptions, routes and files."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.daemon import eventually
from vyre_kernel.contract import Allowance, Effect, Ruling, limits


def test_one_way_in_a_nested_call_keeps_its_chain_and_is_logged(lab):
    chain = lab.owner.call("notes.relay", tool="notes.add")["chain"]
    assert chain[1:] == [lab.owner.id, "module:notes"]
    calls = [(event["data"]["tool"], event["chain"]) for event in lab.owner.events("call.allowed")]
    assert ("notes.add", chain) in calls


def test_chain_narrows_a_module_lends_no_power_and_cannot_ask(lab):
    agent = lab.owner.add_agent(tools=["notes.relay"])
    assert agent.error("notes.relay", tool="notes.add")["code"] == "not_found"
    for tool, arguments in (("system.echo", {"text": ""}), ("bank.pay", {"amount": 1})):
        assert lab.owner.error("notes.relay", tool=tool, arguments=arguments)["code"] == "not_found"
    assert lab.notes() == lab.paid == []


def test_default_deny_an_error_while_deciding_denies(lab):
    lab.may_complain, missing = True, lab.owner.error("no.such")
    assert lab.owner.error("notes.undecidable") == missing
    lab.rulings = lambda *call: 1 / 0
    assert lab.owner.error("notes.add") == missing
    assert lab.notes() == []


def test_logged_first_a_failed_call_keeps_nothing_and_spoils_no_other(lab):
    lab.may_complain, texts = True, ["fail", "crash", "good"] * 10
    with ThreadPoolExecutor(10) as pool:
        replies = pool.map(lambda text: lab.owner.post("notes.add", {"text": text}), texts)
    assert [reply.status_code for reply in replies] == [409, 503, 200] * 10
    lab.owner.error("notes.relay", tool="notes.add", arguments={"text": "fail"}, forgive=True)
    logged = [event["data"]["text"] for event in lab.owner.events("note.added")]
    assert lab.notes() == logged == ["good"] * 10


@pytest.mark.parametrize("pragma", ["max_page_count = 1", "query_only = ON"])
def test_logged_first_a_full_or_unwritable_log_runs_nothing(lab, pragma):
    lab.may_complain, store = True, lab.space.store
    proof = lab.owner.proof(lab.owner.ask("bank.pay", amount=1))
    lab.run(store.writer.execute_fetchall, f"PRAGMA {pragma}")
    for size in (100_000, 2000, 0):  # Uses up what room the last pages have.
        eventually(lambda size=size: lab.owner.post("system.echo", {"text": "x" * size}).is_error)
    assert lab.owner.error("notes.add", text="x" * 9000)["code"] == "unavailable"
    assert lab.owner.error("gate.approve", **proof)["code"] == "unavailable"
    assert lab.notes() == lab.paid == []

    lab.run(store.writer.executescript, "PRAGMA max_page_count = 99999; PRAGMA query_only = OFF")
    assert lab.owner.call("gate.approve", **proof)["holds"][0]["state"] == "done"
    lab.restart()


def test_logged_first_no_act_runs_before_the_head_is_written(lab):
    lab.may_complain, held = True, lab.owner.ask("bank.pay", amount=1)
    obstacle = lab.home / "keys/head.new"
    obstacle.mkdir()
    assert (lab.owner.approve(held)["state"], lab.paid) == ("held", [])
    obstacle.rmdir()


def test_deny_is_absence_a_page_is_full_though_hidden_rows_come_first(lab):
    for folder in ["hidden"] * 5 + ["shared-not"] + ["shared"] * 4:
        lab.owner.call("notes.add", folder=folder, text=folder)
    member = lab.add_person("Member")
    lab.grant(member.id, ["read"], "notes/shared")
    assert member.call("notes.list")["notes"] == ["shared"] * 3


def test_a_row_that_is_shared_by_its_id_is_listed(lab):
    member, held = lab.add_person("Member"), lab.owner.ask("bank.pay", amount=1)
    lab.grant(member.id, ["read"], f"holds/{held['id']}")
    assert [hold["id"] for hold in member.call("gate.list")["holds"]] == [held["id"]]


def test_an_argument_never_leaves_its_segment_of_a_resource(lab):
    member = lab.add_person("Member")
    lab.grant(member.id, ["write"], "notes/shared")
    assert member.error("notes.add", folder="shared/../hidden")["code"] == "not_found"


def test_parallel_calls_and_restarts_do_not_overspend_a_rate(lab):
    member = lab.add_person("Member")
    lab.grant(member.id, ["write"], "notes", rate=Allowance(3, limits.HOUR))
    with ThreadPoolExecutor(10) as pool:
        statuses = list(pool.map(lambda _: member.post("notes.add").status_code, range(10)))
    assert sorted(statuses) == [200] * 3 + [429] * 7
    assert lab.restart() and member.error("notes.add")["code"] == "limit"
    lab.advance(limits.HOUR)
    member.call("notes.add")


def test_one_touch_cannot_spend_a_budget_twice(lab):
    member = lab.add_person("Member")
    lab.grant(member.id, ["spend"], "bank", budget=Allowance(10))
    holds = member.approve_all(*(member.ask("bank.pay", amount=n) for n in (6, 7)))
    assert [hold["state"] for hold in holds] == ["done", "held"]


def test_a_call_that_a_rule_holds_never_runs_with_a_mask_for_its_secret(lab):
    lab.rulings = lambda chain, tool, _: [Ruling("ask", Effect.ASK)] * (tool.name == "notes.add")
    assert lab.owner.error("notes.add", pin="123456-pin")["code"] == "conflict"
    lab.owner.do("notes.add", text="signed")
    assert lab.notes() == ["signed"]


def test_chain_narrows_a_job_outlives_a_restart_but_not_its_caller(lab):
    agent = lab.owner.add_agent(tools=["notes.later", "notes.add"])
    for caller, text in ((agent, "agent"), (lab.owner, "owner")):
        caller.call("notes.later", tool="notes.add", arguments={"text": text}, due=lab.now + 9)
    lab.owner.call("keys.revoke", agent="assistant")
    assert lab.restart().notes() == []
    lab.advance(9)
    eventually(lambda: not lab.rows("SELECT 1 FROM jobs"))
    assert lab.notes() == ["owner"]


def test_a_subscriber_hears_each_event_once_in_order_even_after_failing(lab):
    lab.may_complain = True
    for text in ("a", "unhearable", "b", "fail", "c"):
        lab.owner.post("notes.add", {"text": text})
    lab.restart()
    eventually(lambda: not lab.rows("SELECT 1 FROM deliveries"))
    assert lab.rows("SELECT text FROM heard") == [("a",), ("b",), ("c",)]


def test_one_way_in_a_route_acts_as_its_credential(lab):
    key, post = lab.owner.add_agent(tools=["notes.add"]).key, lab.owner.http.post
    chain = [lab.owner.id, lab.link("assistant"), "module:notes"]
    assert post(f"/hooks/{key}", json={}).json() == {"chain": chain}
    assert post("/hooks/wrong", json={}).status_code == 404
    assert post(f"/hooks/{key}", json={"text": "x" * 100}).status_code == 413


@pytest.mark.parametrize("size", [0, 256 * limits.KIB, 600_000])
def test_an_upload_is_encrypted_comes_back_whole_and_leaves_nothing_if_it_fails(lab, size):
    content, route = os.urandom(size), "/v1/upload/notes.upload"
    blob = lab.owner.http.post(route, content=content).json()["result"]["blob"]
    assert lab.owner.http.post(route + '?args={"text":"fail"}', content=content).status_code == 409
    (stored,) = [path for path in (lab.home / "data/blobs").rglob("*") if path.is_file()]
    assert not size or content[:32] not in stored.read_bytes()
    reply = lab.owner.post("notes.download", {"text": blob})
    assert reply.content == content
    assert reply.headers["Content-Disposition"] == "attachment; filename*=UTF-8''a%0D%0Ab.html"
    assert lab.owner.error("notes.download", folder="other", text=blob)["code"] == "not_found"


@pytest.mark.parametrize("how", ["revoked", "replaced", "narrowed"])
def test_chain_narrows_a_stream_shows_only_what_may_be_seen_and_ends_with_its_key(lab, how):
    agent = lab.owner.add_agent(tools=["gate.watch", "bank.pay"])
    with agent.stream("gate.watch") as items:
        assert next(items) == {"ready": True}
        lab.owner.ask("bank.pay", amount=1)
        held = agent.ask("bank.pay", amount=2)
        assert next(items)["id"] == held["id"]
        if how == "revoked":
            lab.owner.call("keys.revoke", agent="assistant")
        elif how == "replaced":
            lab.owner.add_agent()
        else:
            lab.owner.do("keys.update", agent="assistant", tools=[])
        assert list(items) == []


def test_a_stream_ends_with_its_sign_in(lab):
    with lab.owner.stream("gate.watch") as items:
        next(items)
        lab.advance(limits.SIGN_IN_LIFE)
        lab.call([lab.owner.id], "bank.pay", amount=1)
        assert list(items) == []


def test_person_decides_a_null_is_signed_and_no_default_runs_in_its_place(lab):
    done = lab.owner.approve(lab.owner.ask("bank.pay", amount=1, memo=None))
    assert (done["content"]["memo"], lab.memo) == (None, None)


@pytest.mark.parametrize("effects", [(Effect.ASK, Effect.ALLOW), (Effect.ALLOW, Effect.ASK)])
def test_at_most_once_a_retry_after_a_rule_has_changed_is_not_a_second_request(lab, effects):
    for effect in effects:
        lab.rulings = lambda *call, effect=effect: [Ruling("rule", effect)]
        reply = lab.owner.post("notes.add", **{"Idempotency-Key": "once"})
    assert reply.status_code == 409
    assert len(lab.notes() + lab.rows("SELECT id FROM holds")) == 1
