"""The kernel's decisions, against `spec/model.py` and against the SQL that lists use."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spec import model
from vyre_kernel.access import Access
from vyre_kernel.authorize import Effect, authorize
from vyre_kernel.chain import Chain
from vyre_kernel.grants import Grant, Need, Policy, fits
from vyre_kernel.kinds import Kind
from vyre_kernel.visibility import Rows, readable

LINKS = ["person:a", "agent:b", "device:c"]
RESOURCES = ["n", "n/a", "n/ab", "n/a/x", "n/%", "m/a"]
ROLES = {link: ["role:all"] for link in LINKS}

# Few names and mostly open terms, so that grants often apply. Each example has many requests.
randoms = st.randoms(use_true_random=True)


def rarely(random, *values, otherwise=None):
    return random.choice(values) if random.random() < 0.25 else otherwise


def some_grant(random, number):
    allowances = [{"amount": a, "period": p} for a in (0, 2, 5) for p in (None, 10)]
    conditions = [{"owner": "$self"}, {"tags": "x"}, {"owner": "person:a", "tags": 1}, {"no": 1}]
    return {
        "id": f"g{number}",
        "subject": random.choice([*LINKS, "role:all", "role:all"]),
        "actions": random.choice([["read"], ["write"], ["read", "write"]]),
        "resource": random.choice(["", "", "n", *RESOURCES]),
        "effect": rarely(random, "ask", otherwise="allow"),
        "conditions": rarely(random, *conditions, otherwise={}),
        "fields": rarely(random, [], ["pay"], ["pay", "name"]),
        "expires": rarely(random, 0, 10, 20),
        "rate": rarely(random, *allowances),
        "budget": rarely(random, *allowances),
        "parent": rarely(random, "gone", *(f"g{earlier}" for earlier in range(number))),
    }


def some_need(random):
    tags = random.choice([[], ["x"], ["y", "x"], [1], ["1"]])
    return {
        "action": random.choice(["read", "write"]),
        "resource": random.choice(RESOURCES),
        "attributes": {"owner": random.choice([None, *LINKS]), "tags": tags},
        "field": random.choice([None, "pay", "name"]),
        "cost": random.randrange(3),
    }


def some_world(random):
    grants = [some_grant(random, number) for number in range(random.randrange(14))]
    roles = {link: ROLES[link] for link in LINKS if random.random() < 0.95}
    return model.World(random.choice([0, 9, 10]), random.random() < 0.1, roles, grants, [])


def some_chain(random):
    return random.sample(LINKS, random.choice([0, 1, 1, 1, 2, 2, 2, 3]))


def policy_of(world):
    policy = Policy()
    policy.paused = world.paused
    for link, roles in world.roles.items():
        policy.admit(link, *roles)
    for grant in world.grants:
        policy.add(msgspec.convert(grant, Grant))
    return policy


def decide(policy, chain, kind, needs, now):
    return authorize(policy, Chain(tuple(chain)), Kind(kind), [Need(**n) for n in needs], now)


@given(randoms)
@settings(max_examples=settings().max_examples * 4)
def test_default_deny_the_kernel_agrees_with_the_model_as_time_passes_and_grants_go(random):
    world = some_world(random)
    access = Access(SimpleNamespace(append=lambda *rows: None))
    access.policy = policy = policy_of(world)
    for _ in range(30):
        chain, kind = some_chain(random), rarely(random, *Kind, otherwise="read")
        needs = [some_need(random) for _ in range(rarely(random, 0, 2, 3, otherwise=1))]
        verdict = decide(policy, chain, kind, needs, world.now)
        assert verdict.effect.name.lower() == model.authorize(world, chain, kind, needs)

        access.charge(verdict, world.now)
        world.charges += [(grant.id, world.now, cost) for grant, cost in verdict.metered]
        world.now += random.randrange(2)
        if world.grants and random.random() < 0.05:
            policy.remove(world.grants.pop(random.randrange(len(world.grants)))["id"])


@given(randoms)
def test_chain_narrows_a_new_link_never_adds_power(random):
    policy = policy_of(some_world(random))
    for _ in range(30):
        chain, needs = some_chain(random) or LINKS[:1], [some_need(random)]
        longer = [*chain, random.choice([*LINKS, "flow:unknown"])]
        before = decide(policy, chain, "read", needs, 9).effect
        assert decide(policy, longer, "read", needs, 9).effect <= before


@given(randoms)
def test_chain_narrows_a_delegated_grant_allows_nothing_that_its_parent_does_not(random):
    for _ in range(100):
        parent = some_grant(random, 0) | {"subject": "person:a", "parent": None}
        child = some_grant(random, 1) | {"subject": "agent:b", "parent": "g0"}
        policy = policy_of(model.World(0, False, ROLES, [parent, child], []))
        if fits(policy.grants["g1"], policy.grants["g0"], "person:a"):
            for now in (0, 9, 10, 19, 20) * 4:
                asked = ("read", [some_need(random)], now)
                held = decide(policy, ["person:a"], *asked).effect
                assert decide(policy, ["agent:b"], *asked).effect <= held


@given(randoms)
@settings(max_examples=settings().max_examples * 2)
def test_deny_is_absence_sql_selects_just_the_rows_that_may_be_read(random):
    world = some_world(random)
    policy = policy_of(world)
    needs = [some_need(random) | {"action": "read", "cost": 0} for _ in range(20)]
    needs = [need for need in needs if need["resource"].startswith("n")]
    rows = Rows("n", "path", {"owner": "owner", "tags": "? IN (SELECT value FROM json_each(tags))"})
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE things (number, path, owner, tags)")
        for number, need in enumerate(needs):
            owner, tags = need["attributes"].values()
            row = (number, need["resource"], owner, json.dumps(tags))
            db.execute("INSERT INTO things VALUES (?, ?, ?, ?)", row)
        for field in (None, "pay", "name"):
            chain = some_chain(random)
            sql, parameters = readable(policy, Chain(tuple(chain)), rows, world.now, field)
            listed = db.execute(f"SELECT number FROM things WHERE {sql}", parameters)
            verdicts = [
                decide(policy, chain, "read", [need | {"field": field}], world.now)
                for need in needs
            ]
            allowed = [n for n, verdict in enumerate(verdicts) if verdict.effect is Effect.ALLOW]
            assert [row[0] for row in listed] == allowed


def test_a_list_survives_thousands_of_distinct_conditions():
    policy = Policy()
    policy.admit("person:a")
    for n in range(3000):
        policy.add(Grant(str(n), "person:a", frozenset({"read"}), "n", conditions={"owner": n}))
    sql, parameters = readable(policy, Chain(("person:a",)), Rows("n", "'n'", {"owner": "o"}), 0)
    with closing(sqlite3.connect(":memory:")) as db:
        query = f"SELECT o FROM (SELECT 2999 AS o UNION SELECT 3000) WHERE {sql}"
        assert db.execute(query, parameters).fetchall() == [(2999,)]


VECTORS = json.loads((Path(model.__file__).parent / "vectors/authorize.json").read_text())


@pytest.mark.parametrize("case", VECTORS["cases"], ids=lambda case: case["name"])
def test_the_vectors_hold_for_the_model_and_the_kernel(case):
    grants = [VECTORS["grant"] | grant for grant in case["grants"]]
    needs = [VECTORS["need"] | case.get("need", {})]
    world = model.World(VECTORS["now"], False, VECTORS["roles"], grants, [])
    asked = (case.get("chain", ["person:a"]), case.get("kind", "read"), needs)
    assert model.authorize(world, *asked) == case["answer"]
    assert decide(policy_of(world), *asked, world.now).effect.name.lower() == case["answer"]
