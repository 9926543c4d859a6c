"""Each check on a hold's way, met by a request that no other check would stop."""

import asyncio
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import pytest

from vyre_kernel import limits
from vyre_kernel.approvals import is_signed
from vyre_kernel.authorize import Effect, Quorum
from vyre_kernel.chain import Chain
from vyre_kernel.errors import Conflict, Invalid, NotFound, Refused, Upstream
from vyre_kernel.faults import StoreFault
from vyre_kernel.holds import Change
from vyre_kernel.kinds import Kind
from vyre_kernel.rules import Ruling
from vyre_kernel.visibility import Where


def seen(held):
    return {"id": held["id"], "digest": held["digest"]}


def state(lab, held):
    return lab.rows("SELECT state FROM holds WHERE id = ?", held["id"])[0][0]


def row(lab, held):
    return dict(lab.change(lambda work: lab.space.holds.get(work, held["id"])))


def edit(lab, sql, *parameters):
    lab.change(lambda work: work.db.execute(sql, *parameters))


def alter(lab, tool, **changes):
    tools = lab.space.tools.by_name
    tools[tool] = replace(tools[tool], **changes)


def approved(lab, asker, amount=1):
    """A hold that is signed and has not begun."""
    lab.space.worker.stopping = True
    held = lab.owner.approve(asker.ask("bank.pay", amount=amount))
    assert held["state"] == "approved"
    lab.space.worker.stopping = False
    return held


def begin(lab, held):
    lab.run(lab.space.worker._run_all, [held["id"]], asyncio.Event())
    return state(lab, held)


def by_two(lab):
    admin = lab.add_person("Admin", "role:admin")
    two = [Ruling("two", quorum=Quorum([lab.owner.id, admin.id], 2))]
    lab.rulings = lambda chain, tool, arguments: two if tool.name == "bank.pay" else ()
    return admin


def test_a_missing_changed_or_closed_hold_takes_no_decision(lab):
    holds, held = lab.space.holds, lab.owner.ask("bank.pay", amount=1)
    for look in (holds.get, lambda work, hold: holds.need(work, "read", hold)):
        with pytest.raises(NotFound):
            lab.change(lambda work, look=look: look(work, "h_0"))
    with pytest.raises(Conflict, match="has changed"):
        lab.change(lambda work: holds.current(work, held["id"], "0" * 64))
    other, stale = lab.owner.ask("bank.pay", amount=2), row(lab, held)
    lab.owner.call("gate.reject", id=held["id"])
    with pytest.raises(Conflict, match="is rejected"):
        lab.change(lambda work: holds.current(work, held["id"], held["digest"]))
    with pytest.raises(Conflict, match="no longer open"):
        lab.change(lambda work: lab.space.asking.arguments(work, held["id"]))
    with pytest.raises(Conflict, match="cannot be done"):
        lab.change(lambda work: holds.move(work, stale | {"state": "rejected"}, "approved"))
    with pytest.raises(ValueError, match="not enough values"):
        lab.change(lambda work: holds.move(work, stale, "approved"))
    assert (state(lab, held), state(lab, other)) == ("rejected", "held")


def test_holds_are_listed_counted_and_erased_only_as_their_states_allow(lab):
    holds, (first, second, waiting) = (
        lab.space.holds,
        [lab.owner.ask("bank.pay", amount=amount) for amount in (1, 2, 3)],
    )
    lab.owner.approve_all(first, second)
    everything, nothing = Where("1", ()), Where("0", ())
    for visible, count in ((everything, 1), (nothing, 0)):
        assert len(lab.change(lambda w, v=visible: holds.page(w, v, ["held"], None, 9))) == count
        assert sum(lab.change(lambda w, v=visible: holds.count(w, v)).values()) == count
    assert len(lab.change(lambda work: holds.in_states(work, "held"))) == 1
    assert not lab.change(lambda work: holds.erase(work, waiting["id"]))
    assert lab.change(lambda work: holds.erase(work, first["id"]))
    assert [b"Erased" in row(lab, one)["content"] for one in (first, second)] == [True, False]


def test_a_revocation_withdraws_only_that_links_open_holds(lab):
    agent = lab.owner.add_agent()
    lab.owner.approve(done := agent.ask("bank.pay", amount=1))
    theirs, own = agent.ask("bank.pay", amount=2), lab.owner.ask("bank.pay", amount=3)
    lab.owner.call("keys.revoke", agent="assistant")
    assert [state(lab, one) for one in (done, theirs, own)] == ["done", "withdrawn", "held"]


def test_only_an_askers_own_open_holds_count_as_repeats_and_against_the_limits(lab, monkeypatch):
    agent = lab.owner.add_agent()
    monkeypatch.setattr(limits, "OPEN_HOLDS", 1)
    first = agent.ask("bank.pay", amount=1)
    assert agent.ask("bank.pay", amount=1)["id"] == first["id"]
    assert agent.error("bank.pay", amount=2)["code"] == "limit"
    lab.owner.approve_all(first, lab.owner.ask("bank.pay", amount=1))
    assert agent.ask("bank.pay", amount=1)["id"] != first["id"]
    lab.space.asking._rate = limits.RateLimit(1, "new requests")
    lab.owner.do("bank.pay", amount=2)
    assert "Too many new requests" in lab.owner.error("bank.pay", amount=3)["message"]


def test_a_revision_is_checked_as_a_new_call_would_be(lab):
    held = lab.owner.add_agent().ask("bank.pay", amount=1)

    def refusal(**changes):
        return lab.owner.error("gate.revise", **seen(held), args=changes)["code"]

    never = [Ruling("never", Effect.DENY)]
    lab.rulings = lambda chain, tool, _: never * (tool.name == "bank.pay" and not chain.delegated)
    assert refusal(amount=2) == "not_found"
    lab.rulings = lambda *call: ()
    alter(lab, "bank.pay", most_bytes=50)
    assert refusal(memo="x" * 50) == "too_large"
    alter(lab, "bank.pay", internal=True)
    assert refusal(amount=2) == "conflict"
    held = lab.owner.call("gate.revise", **seen(held), args={})
    del lab.space.tools.by_name["bank.pay"]
    assert refusal() == "conflict"


def test_another_approver_revises_a_payment_but_not_an_admin_act(lab):
    admin = by_two(lab)
    held = admin.call(
        "gate.revise", **seen(lab.owner.ask("bank.pay", amount=1)), args={"amount": 2}
    )
    alter(lab, "bank.pay", kind=Kind.ADMIN)
    assert admin.error("gate.revise", **seen(held), args={"amount": 3})["code"] == "conflict"
    assert lab.owner.call("gate.revise", **seen(held), args={"amount": 3})["content"]["amount"] == 3


def test_a_revision_does_not_overwrite_one_that_came_while_it_was_prepared(lab):
    held, prepare = lab.owner.ask("bank.pay", amount=1), lab.space.tools.by_name["bank.pay"].prepare

    async def overtaken(call, payment):
        async with lab.space.work() as work:
            await work.db.execute("UPDATE holds SET digest = 'newer'")
        return await prepare(call, payment)

    alter(lab, "bank.pay", prepare=overtaken)
    assert lab.owner.error("gate.revise", **seen(held), args={"amount": 2})["code"] == "conflict"


def test_a_secret_is_not_held_nor_sent_if_it_became_one_after_the_signing(lab):
    held = lab.owner.ask("bank.pay", amount=1, memo="soon a secret")
    lab.space.scrubber.learn([("late", "soon a secret")])
    assert lab.owner.error("bank.pay", amount=2, memo="soon a secret")["code"] == "invalid"
    assert (lab.owner.approve(held)["state"], lab.paid) == ("held", [])


def test_a_hold_is_signed_once_by_each_of_its_approvers_and_by_no_agent(lab):
    admin, outsider = by_two(lab), lab.add_person("Other", "role:admin")
    held, approvals = lab.owner.ask("bank.pay", amount=1), lab.space.approvals

    async def as_an_agent(work):
        work.chain = Chain((lab.owner.id, "agent:a"))
        await approvals.challenge(work, [(held["id"], held["digest"])])

    with pytest.raises(NotFound):
        lab.change(as_an_agent)
    assert lab.owner.error("gate.challenge", holds=[seen(held)] * 2)["code"] == "invalid"
    assert outsider.error("gate.challenge", holds=[seen(held)])["code"] == "bad_proof"
    assert lab.owner.approve(held)["state"] == "held"
    assert (
        "signed this already" in lab.owner.error("gate.approve", **lab.owner.proof(held))["message"]
    )
    assert admin.approve(held)["state"] == "done"


def test_a_signature_counts_for_one_hold_round_and_content_while_its_signer_stays(lab):
    hold = row(lab, approved(lab, lab.owner))

    def signed(**changes):
        return lab.change(lambda work: is_signed(work, hold | changes))

    assert signed()
    assert not signed(id="h_0") and not signed(round=99) and not signed(content=b"{}")
    assert not signed(id="h_0", quorums="[]")
    edit(lab, "UPDATE principals SET revoked = 1 WHERE id = ?", lab.owner.id)
    assert not signed()


@pytest.mark.parametrize("change", [None, {"kind": Kind.SEND}, {"local": True}])
def test_an_act_does_not_run_as_another_tool_than_was_signed(lab, change):
    held = approved(lab, lab.owner)
    if change:
        alter(lab, "bank.pay", **change)
    else:
        del lab.space.tools.by_name["bank.pay"]
    assert (begin(lab, held), lab.paid) == ("withdrawn", [])


def test_an_act_does_not_begin_twice_late_unsigned_or_for_a_paused_agent(lab):
    agent = lab.owner.add_agent()
    theirs, own = approved(lab, agent), approved(lab, lab.owner)
    unsigned, late = approved(lab, lab.owner, 2), approved(lab, lab.owner, 3)
    lab.owner.call("system.pause")
    assert [begin(lab, one) for one in (theirs, own, own)] == ["held", "done", "done"]
    edit(lab, "DELETE FROM signatures WHERE hold = ?", unsigned["id"])
    assert begin(lab, unsigned) == "held"
    lab.now += limits.HOLD_LIFE + limits.RETRY_LIFE
    assert (begin(lab, late), lab.paid) == ("expired", [(own["id"], 1)])


def test_a_start_runs_what_was_approved_and_doubts_what_was_running(lab):
    cut, waiting = approved(lab, lab.owner), approved(lab, lab.owner, 2)
    edit(lab, "UPDATE holds SET state = 'running' WHERE id = ?", cut["id"])
    lab.restart().restart()
    assert (state(lab, cut), lab.paid) == ("unknown", [(waiting["id"], 2)])


def test_only_holds_that_wait_and_are_overdue_expire(lab):
    lab.owner.do("bank.pay", amount=1)
    old = lab.owner.ask("bank.pay", amount=2)
    lab.now += limits.DAY
    new = lab.owner.ask("bank.pay", amount=3)
    lab.now += limits.HOLD_LIFE - limits.DAY
    assert lab.run(lab.space.worker.expire) == lab.now + limits.DAY
    assert (state(lab, old), state(lab, new)) == ("expired", "held")


@pytest.mark.parametrize(
    ("failure", "reached_out", "atomic", "after"),
    [
        (Refused("No."), True, False, "held"),
        (Invalid("No."), False, False, "held"),
        (ZeroDivisionError(), True, True, "held"),
        (Upstream("Perhaps."), True, False, "unknown"),
        (ZeroDivisionError(), False, False, "unknown"),
    ],
)
def test_a_failed_act_may_be_tried_again_only_if_it_certainly_did_not_happen(
    lab, failure, reached_out, atomic, after
):
    async def fail(call, paying):
        call.reached_out = reached_out
        raise failure

    fail.__annotations__ = lab.space.tools.by_name["bank.pay"].handler.__annotations__
    alter(lab, "bank.pay", handler=fail, local=atomic)
    lab.may_complain = True
    assert lab.owner.approve(lab.owner.ask("bank.pay", amount=1))["state"] == after


def test_a_wait_ends_at_once_for_a_closed_hold_and_lasts_for_an_open_one(lab):
    holds, work = lab.space.holds, lab.space.work(writable=False)
    held, under_way = lab.owner.ask("bank.pay", amount=1), approved(lab, lab.owner, 2)
    lab.owner.approve(done := lab.owner.ask("bank.pay", amount=3))
    get, looks = holds.get, []
    holds.get = lambda work, hold: looks.append(hold) or get(work, hold)
    for one in (held, under_way, done):
        lab.run(holds.wait, work, one["id"], 0)
    assert [looks.count(one["id"]) for one in (held, under_way, done)] == [2, 2, 1]


@pytest.mark.parametrize(("state", "move"), [("held", "returned"), ("done", "done")])
def test_a_wait_ends_with_its_own_holds_outcome_and_no_other_change(lab, state, move):
    holds, held = lab.space.holds, lab.owner.ask("bank.pay", amount=1)["id"]
    changes = [Change("h_0", "done", (), ""), Change(held, "approved", (), "")]
    changes += [Change(held, state, (), "", move), Change("h_1", "done", (), ""), None]
    heard = SimpleNamespace(get=lambda: asyncio.sleep(0, changes.pop(0)))
    holds.changes.listen = lambda: nullcontext(heard)
    lab.run(holds.wait, lab.space.work(writable=False), held, 60)
    assert len(changes) == 2


def test_a_call_that_a_rule_holds_runs_as_it_was_shown_or_is_not_held(lab):
    lab.rulings = lambda chain, tool, _: [Ruling("ask", Effect.ASK)] * (tool.name == "notes.add")
    assert lab.owner.error("notes.add", pin="masked on the card")["code"] == "conflict"
    lab.owner.do("notes.add", text="Shown")
    assert lab.notes() == ["Shown"]


def test_a_stop_waits_for_the_act_that_is_running(lab):
    held, worker = approved(lab, lab.owner), lab.space.worker

    async def stop_meanwhile():
        worker.run([held["id"]], finished := asyncio.Event())
        await asyncio.sleep(0)
        await worker.stop()
        return finished.is_set()

    assert lab.run(stop_meanwhile)


def test_a_stop_does_not_wait_for_a_disk_that_takes_no_record(lab):
    worker, faults = lab.space.worker, [StoreFault("The disk is full.")]

    async def record():
        if faults:
            raise faults.pop()

    worker.stopping = True
    with pytest.raises(StoreFault):
        lab.run(worker._insist, record, asyncio.Event())


def test_an_overdue_hold_takes_no_decision_even_before_it_is_swept_up(lab):
    held = row(lab, lab.owner.ask("bank.pay", amount=1))

    async def decide(work):
        work.now = held["expires"]
        return await lab.space.holds.current(work, held["id"], held["digest"])

    with pytest.raises(Conflict, match="is expired"):
        lab.change(decide)


@pytest.mark.parametrize(("move", "longer"), [("returned", True), ("started", False)])
def test_only_a_return_to_held_lengthens_a_holds_life(lab, move, longer):
    held = approved(lab, lab.owner)
    edit(lab, "UPDATE holds SET expires = ?", soon := lab.now + limits.MINUTE)
    before = row(lab, held)
    moved = lab.change(lambda work: lab.space.holds.move(work, before, move))
    assert (moved["expires"] > soon, moved["result"]) == (longer, None)
    assert "note" not in lab.owner.events(f"hold.{move}")[-1]["data"]


def test_an_interrupted_act_that_is_atomic_is_offered_again_and_not_doubted(lab):
    held = approved(lab, lab.owner)
    edit(lab, "UPDATE holds SET state = 'running', atomic = 1")
    lab.restart()
    assert state(lab, held) == "held"


def test_a_signature_is_shown_only_under_the_quorums_that_its_signer_is_in(lab):
    admin = lab.add_person("Admin", "role:admin")
    each = [Ruling(one.id, quorum=Quorum([one.id], 1)) for one in (lab.owner, admin)]
    lab.rulings = lambda chain, tool, arguments: each if tool.name == "bank.pay" else ()
    held = admin.approve(lab.owner.ask("bank.pay", amount=1))
    signed = {one["people"][0]["name"]: one["signed"] for one in held["approvals"]}
    assert signed == {"Owner": [], "Admin": ["Admin"]}
    listed = lab.change(lambda work: lab.space.holds.page(work, Where("1"), [], None, 9))
    assert held["id"] in [one["id"] for one in listed]


def test_an_outside_services_answer_to_a_failed_act_is_kept(lab):
    lab.outcome = Upstream("It failed.")
    lab.outcome.result = {"status": 500}
    assert lab.owner.approve(lab.owner.ask("bank.pay", amount=1))["result"] == {"status": 500}
