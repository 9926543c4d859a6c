"""Each check in a decision, met by a request that no other check would stop."""

import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from tests.kernel.test_remembered_decisions import NOTE, allowing, allows
from vyre_kernel.authorize import Effect, Quorum, Verdict, authorize, has_room
from vyre_kernel.call import Call
from vyre_kernel.chain import Chain
from vyre_kernel.errors import Invalid, Limit, NotFound
from vyre_kernel.grants import Allowance, Grant, Need, Policy, fits
from vyre_kernel.kinds import Kind
from vyre_kernel.rules import Ruling
from vyre_kernel.subscriptions import Event
from vyre_kernel.visibility import Rows, readable

PERSON, READ = Chain(("person:a",)), frozenset({"read"})
PARENT = Grant("p", "person:a", READ, "notes", "ask", {"by": "a"}, frozenset({"title"}), 10)
METER, TWO = Grant("m", "", READ, "", budget=Allowance(5)), Quorum(["person:a", "person:b"], 2)


def test_a_remembered_allow_is_not_looked_up_again():
    policy = allowing()
    policy.index.clear()
    assert allows(policy)


def test_no_grant_at_all_is_not_told_as_a_used_up_one():
    verdict = authorize(allowing(), PERSON, Kind.READ, [Need("read", "files")], 0)
    assert (verdict.effect, verdict.exhausted) == (Effect.DENY, False)


@pytest.mark.parametrize("meter", ["rate", "budget"])
def test_an_allow_is_charged_to_its_own_meter_and_to_its_parents(meter):
    policy = allowing(**{meter: Allowance(5)})
    policy.admit("agent:b")
    policy.add(Grant("child", "agent:b", READ, "notes", parent="g"))
    for link in ("person:a", "agent:b"):
        verdict = authorize(policy, Chain((link,)), Kind.READ, [NOTE], 0)
        assert [grant.id for grant, _ in verdict.metered] == ["g"]


@pytest.mark.parametrize(
    "wider",
    [
        {"actions": frozenset({"read", "write"})},
        {"resource": "notes2"},
        {"effect": "allow"},
        {"conditions": {}},
        {"fields": None},
        {"fields": frozenset({"title", "body"})},
        {"expires": 11},
        {"expires": None},
    ],
)
def test_a_grant_that_is_wider_in_one_way_does_not_fit(wider):
    other = replace(PARENT, **wider)
    assert fits(PARENT, PARENT, "person:a") and fits(other, other, "person:a")
    assert not fits(other, PARENT, "person:a")


def test_a_grant_reaches_what_lies_above_and_below_it_and_nothing_beside():
    (policy := Policy()).admit("person:a")
    policy.add(Grant("g", "person:a", READ, "notes/a"))
    reached = [policy.reaches("person:a", "read", r) for r in ("notes", "notes/a/b", "notes/b")]
    assert reached == [True, True, False]


@pytest.fixture
def judged(lab):
    lab.run(lab.space.policy.admit, "person:a")
    lab.grant("person:a", READ, "notes")
    tools = lab.space.tools.by_name

    def judge(rulings, *needs, chain=PERSON, tool="notes.list", arguments=True):
        lab.rulings = lambda *call: rulings
        call = Call(lab.space, tools[tool], None, chain)
        return call.judge(*needs, arguments={} if arguments else None)

    return judge


def test_a_rule_tightens_a_verdict_as_far_as_it_says(judged):
    for ruling, verdict in (
        (Ruling("r"), Verdict(Effect.ALLOW)),
        (Ruling("r", Effect.ASK), Verdict(Effect.ASK, "r")),
        (Ruling("r", quorum=TWO), Verdict(Effect.ASK, "r", quorums=(TWO,))),
        (Ruling("r", meter=METER, cost=5), Verdict(Effect.ALLOW, metered=((METER, 5),))),
    ):
        assert judged([ruling], NOTE) == verdict


def test_a_rule_refuses_only_once_it_has_arguments_and_never_tells_of_a_hidden_thing(judged):
    never, spent = Ruling("never", Effect.DENY), Ruling("spent", meter=METER, cost=6)
    assert judged([never], NOTE, arguments=False).effect is Effect.ALLOW
    with pytest.raises(NotFound):
        judged([never], NOTE)
    with pytest.raises(Limit):
        judged([spent], NOTE)
    with pytest.raises(NotFound):
        judged([spent], Need("read", "files"))


def test_only_a_modules_read_may_name_nothing_that_it_touches(judged):
    module = PERSON.then("module:notes")
    assert judged([], chain=module).effect is Effect.ALLOW
    for needs, terms in (
        ([], {}),
        ([], {"chain": module, "tool": "notes.add"}),
        ([Need("read", "files")], {"chain": module}),
    ):
        with pytest.raises(NotFound):
            judged([], *needs, **terms)


def test_a_stored_grant_fits_its_parent_outlives_a_restart_and_goes_when_revoked(lab):
    def hand_on(parent, resource):
        async def grant(work):
            work.chain = PERSON
            await lab.space.access.grant(work, Grant("c", "agent:b", READ, resource, parent=parent))

        lab.change(grant)

    own, other = lab.grant("person:a", READ, "notes"), lab.grant("person:b", READ, "files/a")
    for parent in ("gone", other.id):
        with pytest.raises(NotFound):
            hand_on(parent, "files/a")
    with pytest.raises(Invalid):
        hand_on(own.id, "files")
    hand_on(own.id, "notes/a")
    access, stored = lab.restart().space.access, {own.id, other.id, "c"}
    assert stored <= access.policy.grants.keys()
    lab.change(lambda work: access.revoke_subject(work, "person:a"))
    assert stored & access.policy.grants.keys() == {other.id}
    lab.change(lambda work: access.revoke_under(work, "files"))
    assert not stored & access.policy.grants.keys()


def test_a_call_that_steps_aside_ends_its_turn_once(lab):
    call, ended = Call(lab.space, lab.space.tools.by_name["notes.add"], None, PERSON), []
    call.turn = SimpleNamespace(end=lambda: ended.append(True))
    call.step_aside()
    call.step_aside()
    assert ended == [True]


@pytest.mark.parametrize(("granted", "listed"), [("n", ["a", "b"]), ("n/a", ["a"]), ("m/a", [])])
def test_a_list_by_key_has_the_rows_of_its_own_prefix_and_no_others(granted, listed):
    policy = Policy()
    policy.admit("person:a")
    policy.add(Grant("g", "person:a", READ, granted))
    sql, parameters = readable(policy, PERSON, Rows("n", "'n/' || id", {}, key="id"), 0)
    with closing(sqlite3.connect(":memory:")) as db:
        rows = db.execute(
            f"SELECT id FROM (SELECT 'a' AS id UNION SELECT 'b') WHERE {sql}", parameters
        )
        assert [row[0] for row in rows] == listed


@pytest.mark.parametrize(
    ("paused", "why"), [(True, "agents are paused"), (False, "for people only")]
)
def test_the_log_is_told_why_an_agent_may_not_do_an_admin_act(paused, why):
    policy = allowing()
    policy.paused = paused
    assert authorize(policy, PERSON.then("agent:b"), Kind.ADMIN, [NOTE], 0).reason == why


def test_a_meter_whose_parent_is_gone_still_counts_against_its_own_budget():
    meter = Grant("g", "rule", frozenset({"read"}), "", budget=Allowance(5), parent="gone")
    assert has_room(Policy(), meter, 5, 0) and not has_room(Policy(), meter, 6, 0)


@pytest.mark.parametrize("order", ["gh", "hg"])
def test_taking_one_of_two_grants_for_a_thing_leaves_just_the_other(order):
    policy = allowing()
    policy.add(Grant("h", "person:a", READ, policy.grants["g"].resource))
    policy.remove(order[0])
    assert allows(policy)
    policy.remove(order[1])
    assert not allows(policy)
    assert not policy.reaches("person:a", "read", "notes")


def test_revoking_under_a_resource_spares_those_that_only_begin_alike(lab):
    resources = ("files", "files/a", "files/a/b", "files/a-b", "files/a0", "files/ab", "files/b")
    given = {lab.grant("person:a", ["read"], one).id: one for one in resources}
    lab.change(lambda work: lab.space.access.revoke_under(work, "files/a"))
    gone = {given[grant] for grant in given.keys() - lab.space.policy.grants.keys()}
    assert gone == {"files/a", "files/a/b"}


def test_a_subjects_grants_are_found_in_the_log_without_reading_those_of_others(lab, monkeypatch):
    own, _ = (lab.grant(subject, ["read"], "notes") for subject in ("person:a", "person:b"))
    store, plans = lab.space.store, []
    read = store.read

    async def explained(sql, parameters=()):
        plans.extend(row[3] for row in await read(f"EXPLAIN QUERY PLAN {sql}", parameters))
        return await read(sql, parameters)

    monkeypatch.setattr(store, "read", explained)
    rows = lab.run(lab.space.log.changes, "grant.added", 2**62, ["person:a"])
    assert [Event.read(*row).resource for row in rows] == [f"grants/{own.id}"]
    assert any("changes_of_access (<expr>=? AND <expr>=?" in plan for plan in plans)
