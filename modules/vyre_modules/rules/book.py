"""The rules in force, and what they say of a call. With no rule, the kernel does not ask."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vyre_kernel.contract import (
    ALWAYS_ASK,
    Allowance,
    Chain,
    Effect,
    Grant,
    Identity,
    Invalid,
    JsonObject,
    Quorum,
    Rules,
    Ruling,
    Tool,
    VyreError,
    expression,
    roles,
)
from vyre_modules.rules.terms import AGENTS, PERIODS, Terms

REMOVE = "rules.remove"

# With these a person approves, stops things, sees what is going on, and gets rid of a rule.
BEYOND_RULES = frozenset(
    """
    agents.remove connections.unlink devices.stop_chats files.unlink flows.cancel flows.turn_off
    flows.withdraw gate.approve gate.attachment gate.challenge gate.count gate.get gate.list
    gate.reject gate.settle gate.wait gate.watch gate.withdraw goals.cancel keys.list keys.revoke
    log.checkpoint oauth.unregister projects.revoke_hosts providers.remove records.unshare
    rules.keep rules.list rules.remove rules.remove_alone rules.why system.pause system.sign_out
    system.status system.tools tasks.cancel team.cancel_recovery team.devices team.directory
    team.recoveries team.revoke_device team.uninvite team.unshare threads.interrupt
    threads.unshare vault.revoke web.disable
    """.split()  # noqa: SIM905
)


class Rule(NamedTuple):
    id: str
    terms: Terms

    @property
    def reason(self) -> str:
        return f'the rule "{self.terms.name}" applies'

    def meter(self, person: str) -> Grant:
        terms, period = self.terms, PERIODS[self.terms.per]
        return Grant(
            f"{self.id}/{person}" if terms.each_person else self.id,
            subject="",
            actions=frozenset(),
            resource="",
            rate=Allowance(terms.calls, period) if terms.calls else None,
            budget=Allowance(terms.budget, period) if terms.budget else None,
        )


class Book:
    def __init__(self, kernel: Rules, identity: Identity) -> None:
        self._kernel, self._identity = kernel, identity
        self.rules: dict[str, Rule] = {}
        self._covering: dict[tuple[str, str], list[Rule]] = {}  # By a tool's name and kind.

    def add(self, rule: Rule) -> None:
        if not self.rules:
            self._kernel.sources.append(self._judge)
        self.rules[rule.id] = rule
        self._covering.clear()

    def remove(self, rule: str) -> None:
        self._covering.clear()
        if self.rules.pop(rule, None) and not self.rules:
            self._kernel.sources.remove(self._judge)

    def signers(self, terms: Terms) -> list[str]:
        """Who can give the signatures that the terms call for, as the team is now."""
        named = set(terms.approvers or (roles.OWNER, roles.ADMIN))
        return [
            person.id
            for person in self._identity.live("person")
            if roles.AUDITOR not in person.roles and named & {person.id, *person.roles}
        ]

    def _judge(self, chain: Chain, tool: Tool, arguments: JsonObject) -> Sequence[Ruling]:
        if tool.name == REMOVE:
            rulings = list(self._guard_removal(arguments["name"]))
        elif tool.name in BEYOND_RULES and not chain.delegated:
            return ()
        elif tool.internal and tool.kind not in ALWAYS_ASK:
            return ()  # A step of a call that the rules have seen.
        else:
            rulings = self._apply(chain, tool, arguments)
        if rulings and any(ruling.quorum for ruling in rulings):
            # Named approvers never take the place of the person, or a rule could loosen.
            rulings.insert(0, Ruling("", quorum=Quorum([chain.person])))
        return rulings

    def _guard_removal(self, name: str) -> Iterator[Ruling]:
        for rule in self.rules.values():
            if (terms := rule.terms).names_signers and terms.name.casefold() == name.casefold():
                yield Ruling(rule.reason, quorum=Quorum(self.signers(terms), terms.signatures))

    def _apply(self, chain: Chain, tool: Tool, arguments: JsonObject) -> list[Ruling]:
        if (covering := self._covering.get((tool.name, tool.kind))) is None:
            covering = [rule for rule in self.rules.values() if rule.terms.covers(tool)]
            self._covering[tool.name, tool.kind] = covering
        if not covering:
            return []
        known, agent, person = self._identity.principals, chain.last("agent"), chain.person
        facts: JsonObject = {
            "args": arguments,
            "tool": tool.name,
            "kind": str(tool.kind),
            "person": person,
            "role": known[person].roles[0].removeprefix("role:"),
            "agent": known[agent].name if agent in known else "",
        }
        applying = []
        for rule in covering:
            terms = rule.terms
            if (not terms.who or self._is_among(chain, terms.who)) and _holds(terms.when, facts):
                if terms.effect == "never":
                    return [Ruling(rule.reason, Effect.DENY)]
                applying.append(rule)
        return [self._ruling(rule, person, facts) for rule in applying]

    def _is_among(self, chain: Chain, who: list[str]) -> bool:
        known = self._identity.principals
        callers = {AGENTS} if chain.delegated else set()
        for link in chain.links:
            callers.update((link, *known[link].roles) if link in known else ())
        return not callers.isdisjoint(who)

    def _ruling(self, rule: Rule, person: str, facts: JsonObject) -> Ruling:
        terms = rule.terms
        if terms.effect == "limit":
            return Ruling(rule.reason, meter=rule.meter(person), cost=_cost(terms, facts))
        if not terms.names_signers:
            return Ruling(rule.reason, Effect.ASK)
        people = self.signers(terms)
        if not terms.approvers and person not in people:
            people.append(person)
        return Ruling(rule.reason, quorum=Quorum(people, terms.signatures))


def _holds(condition: str | None, facts: JsonObject) -> bool:
    """Only a plain `false` lets a call past a rule."""
    try:
        return condition is None or expression(condition).holds(facts)
    except VyreError:
        return True


def _cost(terms: Terms, facts: JsonObject) -> int:
    if terms.cost is None:
        return 0
    try:
        cost = expression(terms.cost).value(facts)
    except VyreError:
        cost = None
    if isinstance(cost, bool) or not isinstance(cost, int | float) or cost < 0:
        raise Invalid(f"{terms.cost}: a budget applies, so this must be a number, zero or more.")
    return math.ceil(cost)
