"""Grants, and the index of them that decisions are made from."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Literal, NamedTuple

import msgspec

SELF = "$self"  # In a condition: the link that is being judged.
Scalar = str | int
_NO_CONDITIONS: dict[str, Scalar] = {}
_REMEMBERED, _REMEMBERED_LENGTH = 4096, 256


class Need(NamedTuple):
    """Something that a call touches. `resource` is a path of immutable ids."""

    action: str
    resource: str
    # A condition on an attribute that has several values is met by any one of them.
    attributes: Mapping[str, Scalar | Sequence[Scalar] | None] = MappingProxyType({})
    field: str | None = None
    cost: int = 0


class Allowance(msgspec.Struct, frozen=True):
    """At most `amount` in each period of `period` milliseconds, or ever."""

    amount: int
    period: int | None = None

    def window(self, now: int) -> int:
        return now // self.period if self.period else 0


class Grant(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    id: str
    subject: str  # A link, or a role or group that links belong to.
    actions: frozenset[str]
    resource: str  # A prefix, matched by whole segments. "" is everything.
    effect: Literal["allow", "ask"] = "allow"
    conditions: dict[str, Scalar] = {}
    fields: frozenset[str] | None = None
    expires: int | None = None
    rate: Allowance | None = None  # Counts calls.
    budget: Allowance | None = None  # Counts their cost.
    parent: str | None = None

    def terms(self, link: str) -> dict[str, Scalar]:
        return {name: link if value == SELF else value for name, value in self.conditions.items()}

    def met_by(self, link: str, need: Need) -> bool:
        for name, wanted in self.terms(link).items():
            given = need.attributes.get(name)
            if wanted != given and not (isinstance(given, tuple | list) and wanted in given):
                return False
        return True


def prefixes(resource: str) -> list[str]:
    """Every prefix that covers `resource`, from "" to the whole."""
    found, end = [""], resource.find("/")
    while end != -1:
        found.append(resource[:end])
        end = resource.find("/", end + 1)
    found.append(resource)
    return found


def fits(child: Grant, parent: Grant, holder: str) -> bool:
    """Whether `holder`, who has `parent`, may hand on `child`.

    Rates and budgets need no comparison: what a child spends is charged to its parent too.
    """
    return (
        child.actions <= parent.actions
        and parent.resource in prefixes(child.resource)
        and (parent.effect == "allow" or child.effect == "ask")
        and parent.terms(holder).items() <= child.conditions.items()
        and (parent.fields is None or (child.fields is not None and child.fields <= parent.fields))
        and (parent.expires is None or (child.expires or parent.expires + 1) <= parent.expires)
    )


class Policy:
    """Everything that `authorize` reads."""

    def __init__(self) -> None:
        self.paused = False
        self.subjects: dict[str, tuple[str, ...]] = {}  # Each live link, with its roles.
        self.grants: dict[str, Grant] = {}
        self.of_people: dict[str, Grant] = {}  # Without agents' tool lists, which are most grants.
        self.index: dict[tuple[str, str], dict[str, tuple[Grant, ...]]] = {}
        self._actions: dict[frozenset[str], frozenset[str]] = {}
        self.spent: dict[tuple[str, str], tuple[int, int]] = {}  # (grant, meter): (window, amount)
        # (link, action, resource) that a grant with no terms was found to allow. It only saves
        # looking again, and is forgotten whenever anything is taken away.
        self.outright: set[tuple[str, str, str]] = set()

    def admit(self, link: str, *roles: str) -> None:
        if link in self.subjects:
            self.dismiss(link)
        self.subjects[link] = (*roles, link)

    def dismiss(self, link: str) -> None:
        self.subjects.pop(link, None)
        self.outright.clear()

    def remember(self, link: str, need: Need) -> None:
        if len(self.outright) == _REMEMBERED:
            self.outright.clear()
        if len(need.resource) <= _REMEMBERED_LENGTH:
            self.outright.add((link, need.action, need.resource))

    def add(self, grant: Grant) -> None:
        grant = self._compact(grant)
        self.grants[grant.id] = grant
        if grant.subject.startswith(("person:", "group:", "role:")):
            self.of_people[grant.id] = grant
        for action in grant.actions:
            by_prefix = self.index.setdefault((grant.subject, action), {})
            by_prefix[grant.resource] = (*by_prefix.get(grant.resource, ()), grant)

    def _compact(self, grant: Grant) -> Grant:
        """Agents have a grant for each of their tools, so most parts of most grants are alike."""
        return msgspec.structs.replace(
            grant,
            subject=sys.intern(grant.subject),
            actions=self._actions.setdefault(grant.actions, grant.actions),
            resource=sys.intern(grant.resource),
            conditions=grant.conditions or _NO_CONDITIONS,
        )

    def remove(self, grant_id: str) -> None:
        self.outright.clear()
        self.of_people.pop(grant_id, None)
        if grant := self.grants.pop(grant_id, None):
            for action in grant.actions:
                by_prefix = self.index[grant.subject, action]
                before = by_prefix.pop(grant.resource)
                if left := tuple(one for one in before if one.id != grant_id):
                    by_prefix[grant.resource] = left

    def reaches(self, link: str, action: str, resource: str) -> bool:
        """Whether the link has a grant of `action` for any part of `resource`."""
        for subject in self.subjects.get(link, ()):
            granted = self.index.get((subject, action), {})
            if any(prefix in granted for prefix in prefixes(resource)):
                return True
            if any(prefix.startswith(resource + "/") for prefix in granted):
                return True
        return False

    def lineage(self, grant: Grant) -> Iterator[Grant | None]:
        """The grant and its ancestors. An ancestor that is gone ends the line as None."""
        link: Grant | None = grant
        yield link
        while link and link.parent:
            link = self.grants.get(link.parent)
            yield link

    def after_spending(
        self, grant: Grant, cost: int, now: int
    ) -> Iterator[tuple[str, Allowance, int]]:
        """Each of the grant's meters, and what it would read after one more call."""
        for meter, allowance, amount in (("rate", grant.rate, 1), ("budget", grant.budget, cost)):
            if allowance:
                window, used = self.spent.get((grant.id, meter), (0, 0))
                yield meter, allowance, amount + (used if window >= allowance.window(now) else 0)
