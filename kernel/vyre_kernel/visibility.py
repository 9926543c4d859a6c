"""The same grants as SQL, so that a page of a list is complete and holds nothing hidden."""

from collections.abc import Mapping
from typing import NamedTuple

from vyre_kernel.authorize import has_room, in_force
from vyre_kernel.chain import Chain
from vyre_kernel.grants import Policy, Scalar, prefixes
from vyre_kernel.kinds import Kind
from vyre_kernel.values import to_json


class Rows(NamedTuple):
    """How a table's rows are named. Each value is an SQL expression written in the source."""

    under: str  # The prefix that every row's resource starts with.
    resource: str
    attributes: Mapping[str, str]  # For one with several values, a test with a ? for the value.
    key: str | None = None  # The column that holds the last segment, if an index finds rows by it.


class Where(NamedTuple):
    sql: str
    parameters: tuple[Scalar, ...] = ()


def readable(policy: Policy, chain: Chain, rows: Rows, now: int, field: str | None = None) -> Where:
    """A condition that holds for just the rows that `authorize` lets the chain read."""
    if not chain.links or (chain.delegated and policy.paused):
        return Where("0")
    limits = [_for_link(policy, link, rows, now, field) for link in chain.links]
    if Where("0") in limits:
        return Where("0")
    return _join("AND", [limit for limit in limits if limit != Where("1")] or [Where("1")])


def _for_link(policy: Policy, link: str, rows: Rows, now: int, field: str | None) -> Where:
    above = prefixes(rows.under)
    reach: dict[tuple[tuple[str, Scalar], ...], set[str]] = {}
    for subject in policy.subjects.get(link, ()):
        for prefix, grants in policy.index.get((subject, Kind.READ), {}).items():
            if prefix not in above and not prefix.startswith(rows.under + "/"):
                continue
            for grant in grants:
                if (
                    grant.effect == "allow"
                    and grant.conditions.keys() <= rows.attributes.keys()
                    and in_force(policy, grant, field, now)
                    and has_room(policy, grant, 0, now)
                ):
                    reach.setdefault(tuple(sorted(grant.terms(link).items())), set()).add(prefix)

    choices = []
    for terms, granted in reach.items():
        tests = [_has(rows.attributes[name], value) for name, value in terms]
        if granted.isdisjoint(above) and rows.key:
            keys = to_json(sorted(prefix[len(rows.under) + 1 :] for prefix in granted)).decode()
            tests.append(Where(f"{rows.key} IN (SELECT value FROM json_each(?))", (keys,)))
        elif granted.isdisjoint(above):
            tests.append(_covered(rows.resource, granted))
        if not tests:
            return Where("1")
        choices.append(_join("AND", tests))
    return _join("OR", choices) if choices else Where("0")


def _covered(resource: str, granted: set[str]) -> Where:
    """One look-up for each length of prefix, however many are granted."""
    by_length: dict[int, list[str]] = {}
    for prefix in sorted(granted):
        by_length.setdefault(len(prefix) + 1, []).append(prefix + "/")
    tests = [
        Where(
            f"substr({resource} || '/', 1, {length}) IN (SELECT value FROM json_each(?))",
            (to_json(alike).decode(),),
        )
        for length, alike in by_length.items()
    ]
    return _join("OR", tests)


def _has(attribute: str, value: Scalar) -> Where:
    test = attribute if "?" in attribute else f"{attribute} = ?"
    return Where(test, (value,) * test.count("?"))


def _join(operator: str, parts: list[Where]) -> Where:
    if len(parts) == 1:
        return parts[0]
    # Halving keeps the expression shallow: SQLite refuses one that is 1,000 deep.
    half = len(parts) // 2
    left, right = _join(operator, parts[:half]), _join(operator, parts[half:])
    return Where(f"({left.sql} {operator} {right.sql})", left.parameters + right.parameters)
