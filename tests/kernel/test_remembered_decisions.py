import pytest

from vyre_kernel.authorize import Effect, authorize
from vyre_kernel.chain import Chain
from vyre_kernel.grants import Grant, Need, Policy
from vyre_kernel.kinds import Kind

NOTE = Need("read", "notes/a", {"by": "a"}, "title")


def allowing(**terms):
    policy = Policy()
    policy.admit("person:a", "role:member")
    policy.add(Grant("g", "role:member", frozenset({"read"}), "notes", **terms))
    assert allows(policy)
    return policy


def allows(policy, need=NOTE, now=0):
    return authorize(policy, Chain(("person:a",)), Kind.READ, [need], now).effect is Effect.ALLOW


@pytest.mark.parametrize(
    "take_away", [("remove", "g"), ("dismiss", "person:a"), ("admit", "person:a", "role:guest")]
)
def test_what_was_allowed_before_is_denied_once_it_is_taken_away(take_away):
    policy = allowing()
    getattr(policy, take_away[0])(*take_away[1:])
    assert not allows(policy)


def test_an_allow_on_terms_says_nothing_of_the_next_call():
    assert not allows(allowing(expires=10), now=10)
    assert not allows(allowing(conditions={"by": "a"}), NOTE._replace(attributes={"by": "b"}))
    assert not allows(allowing(fields=frozenset({"title"})), NOTE._replace(field="body"))
