"""One decision over three links, beside Cedar deciding the same from parsed policies."""

import json
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cedarpy

from bench.kit import Row, in_turns
from vyre_kernel.authorize import Effect, authorize
from vyre_kernel.chain import Chain
from vyre_kernel.grants import Grant, Need, Policy
from vyre_kernel.kinds import Kind

LINKS = ("device:d", "person:p", "agent:a")


def granted(count: int) -> list[tuple[str, str]]:
    """(link, folder). Each link may read the folder 0, and the rest are theirs too."""
    return [(LINKS[number % 3], str(number // 3)) for number in range(count)]


def ours(count: int) -> Callable[[str], bool]:
    policy, chain = Policy(), Chain(LINKS)
    for link in LINKS:
        policy.admit(link, "role:member")
    for number, (link, folder) in enumerate(granted(count)):
        policy.add(Grant(str(number), link, frozenset({"read"}), f"files/{folder}"))

    def allows(folder: str) -> bool:
        policy.outright.clear()  # Each decision is worked out afresh, as Cedar's is.
        needs = (Need("read", f"files/{folder}/report"),)
        return authorize(policy, chain, Kind.READ, needs, 0).effect is Effect.ALLOW

    return allows


def cedar(count: int) -> Callable[[str], bool]:
    """Cedar has one principal, so a chain takes a request for each link, sent as one batch."""
    policies = cedarpy.PolicySet.from_str(
        "".join(
            f'permit(principal == Link::"{link}", action == Action::"read",'
            f' resource in Folder::"{folder}");'
            for link, folder in granted(count)
        )
    )
    files = [
        {"uid": {"type": "File", "id": n}, "attrs": {}, "parents": [{"type": "Folder", "id": n}]}
        for n in ("0", "other")
    ]
    entities = cedarpy.Entities.from_json_str(json.dumps(files))

    def allows(folder: str) -> bool:
        asked = {"action": 'Action::"read"', "resource": f'File::"{folder}"'}
        requests = [{"principal": f'Link::"{link}"', **asked} for link in LINKS]
        return all(a.allowed for a in cedarpy.is_authorized_batch(requests, policies, entities))

    return allows


def per_second(allows: Callable[[str], bool]) -> float:
    assert allows("0") and not allows("other")
    count, taken = timeit.Timer(partial(allows, "0")).autorange()
    return count / taken


def rows(folder: Path) -> Iterator[Row]:
    deciders = (ours(10), ours(10_000), cedar(10))
    few, many, theirs = in_turns(*(partial(per_second, decider) for decider in deciders))
    yield Row("authorize, 3 links, 10 grants", few, "/s", "cedarpy", theirs, at_least=3)
    yield Row("The same, 10,000 grants", 1e6 / many, "µs", "10 grants", 1e6 / few, at_most=1.5)
