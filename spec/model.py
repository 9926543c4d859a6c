"""What `authorize` decides, said slowly: no index, no short cut, and nothing of the kernel's.

Grants and needs are dictionaries with the members that `guarantees.md` lists.
"""

from dataclasses import dataclass
from typing import Any

Grant = Need = dict[str, Any]

STRICTEST_FIRST = ["deny", "ask", "allow"]
ALWAYS_ASK = ["admin", "change", "send", "spend", "delete"]
PERSONAL = ["device", "person", "module"]


@dataclass
class World:
    now: int
    paused: bool
    roles: dict[str, list[str]]  # Each live link, with its roles. A revoked link is absent.
    grants: list[Grant]
    charges: list[tuple[str, int, int]]  # (grant id, time, cost) of each earlier call.


def authorize(world: World, chain: list[str], kind: str, needs: list[Need]) -> str:
    if not chain or not needs:
        return "deny"
    delegated = any(link.split(":")[0] not in PERSONAL for link in chain)
    if delegated and (kind == "admin" or world.paused):
        return "deny"
    cost = sum(need["cost"] for need in needs)
    effects = [best_effect(world, link, need, cost) for link in chain for need in needs]
    if kind in ALWAYS_ASK:
        effects.append("ask")
    return min(effects, key=STRICTEST_FIRST.index)


def best_effect(world: World, link: str, need: Need, cost: int) -> str:
    if link not in world.roles:
        return "deny"
    effects = [
        grant["effect"]
        for grant in world.grants
        if grant["subject"] in [link, *world.roles[link]]
        and covers(grant, link, need)
        and (grant["expires"] is None or world.now < grant["expires"])
        and can_pay(world, grant, cost)
    ]
    return max(["deny", *effects], key=STRICTEST_FIRST.index)


def covers(grant: Grant, link: str, need: Need) -> bool:
    prefix = grant["resource"].split("/") if grant["resource"] else []
    if need["action"] not in grant["actions"]:
        return False
    if need["resource"].split("/")[: len(prefix)] != prefix:
        return False
    if None not in (grant["fields"], need["field"]) and need["field"] not in grant["fields"]:
        return False
    for name, wanted in grant["conditions"].items():
        given = need["attributes"].get(name)
        values = given if isinstance(given, list) else [given]
        if (link if wanted == "$self" else wanted) not in values:
            return False
    return True


def can_pay(world: World, grant: Grant, cost: int) -> bool:
    """The grant and all its ancestors exist, and each has room for one more call of this cost."""
    rate, budget = grant["rate"], grant["budget"]
    if rate and len(costs_in_period(world, grant, rate["period"])) + 1 > rate["amount"]:
        return False
    if budget and sum(costs_in_period(world, grant, budget["period"])) + cost > budget["amount"]:
        return False
    if grant["parent"] is None:
        return True
    parents = [other for other in world.grants if other["id"] == grant["parent"]]
    return any(can_pay(world, parent, cost) for parent in parents)


def costs_in_period(world: World, grant: Grant, period: int | None) -> list[int]:
    return [
        cost
        for charged, time, cost in world.charges
        if charged == grant["id"] and (period is None or time // period == world.now // period)
    ]
