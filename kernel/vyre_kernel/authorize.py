"""The decision. A pure function; `spec/model.py` says the same thing slowly.

1. An empty chain is denied. So is a chain with an agent, session or Flow in it, when the tool is
   `admin` or the Space is paused.
2. For each need, each link has the best effect among its grants that apply, or deny.
3. The answer is the strictest of those, and at least ask for a kind that always asks.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from vyre_kernel.chain import Chain
from vyre_kernel.grants import Grant, Need, Policy, prefixes
from vyre_kernel.kinds import ALWAYS_ASK, Kind


class Effect(IntEnum):
    DENY = 0
    ASK = 1
    ALLOW = 2


class Quorum(NamedTuple):
    """`needed` different ones of `people` must sign."""

    people: Sequence[str]
    needed: int = 1


class Verdict(NamedTuple):
    effect: Effect
    reason: str = ""
    metered: tuple[tuple[Grant, int], ...] = ()  # Each is charged its cost when the call runs.
    quorums: tuple[Quorum, ...] = ()  # Who must sign, if not the chain's person.
    exhausted: bool = False  # Denied only because a rate or budget is used up.


_ALLOWED = Verdict(Effect.ALLOW)


def authorize(policy: Policy, chain: Chain, kind: Kind, needs: Sequence[Need], now: int) -> Verdict:
    if not chain.links or not needs:
        return Verdict(Effect.DENY, "nobody asks, or nothing is asked for")
    if chain.delegated and (kind is Kind.ADMIN or policy.paused):
        return Verdict(Effect.DENY, "agents are paused" if policy.paused else "for people only")

    cost = sum([need.cost for need in needs])
    asks = f"{kind} always asks" if kind in ALWAYS_ASK else ""
    used_up = ""
    metered: dict[str, Grant] = {}
    for need in needs:
        for link in chain.links:
            if (link, need.action, need.resource) in policy.outright:
                continue
            grants = _applicable(policy, link, need, now)
            if grants is None:
                continue
            if not grants:
                return Verdict(Effect.DENY, f"{link} may not {need.action} {need.resource}")
            usable = [grant for grant in grants if has_room(policy, grant, cost, now)]
            if not usable:
                used_up = f"{link} has used up its allowance to {need.action} {need.resource}"
                continue
            best = min(usable, key=lambda g: (g.effect == "ask", len(_meters(policy, g)), g.id))
            metered.update(_meters(policy, best))
            if best.effect == "ask":
                asks = asks or f"{link} must ask to {need.action} {need.resource}"

    if used_up:
        return Verdict(Effect.DENY, used_up, exhausted=True)
    if not asks and not metered:
        return _ALLOWED
    charges = tuple((grant, cost) for grant in metered.values())
    return Verdict(Effect.ASK if asks else Effect.ALLOW, asks, charges)


def _applicable(policy: Policy, link: str, need: Need, now: int) -> list[Grant] | None:
    """The link's grants that apply to the need, or None if one allows it with nothing to count."""
    found, covering = [], prefixes(need.resource)
    for subject in policy.subjects.get(link, ()):
        by_prefix = policy.index.get((subject, need.action))
        if not by_prefix:
            continue
        for prefix in covering:
            for grant in by_prefix.get(prefix, ()):
                if not in_force(policy, grant, need.field, now):
                    continue
                if grant.conditions and not grant.met_by(link, need):
                    continue
                if grant.effect == "allow" and not (grant.rate or grant.budget or grant.parent):
                    if not grant.conditions and grant.fields is None and grant.expires is None:
                        policy.remember(link, need)
                    return None
                found.append(grant)
    return found


def in_force(policy: Policy, grant: Grant, field: str | None, now: int) -> bool:
    if grant.expires is not None and grant.expires <= now:
        return False
    if field is not None and grant.fields is not None and field not in grant.fields:
        return False
    return grant.parent is None or None not in policy.lineage(grant)


def has_room(policy: Policy, grant: Grant, cost: int, now: int) -> bool:
    return all(
        total <= allowance.amount
        for counted in _meters(policy, grant).values()
        for _, allowance, total in policy.after_spending(counted, cost, now)
    )


def _meters(policy: Policy, grant: Grant) -> dict[str, Grant]:
    return {g.id: g for g in policy.lineage(grant) if g and (g.rate or g.budget)}
