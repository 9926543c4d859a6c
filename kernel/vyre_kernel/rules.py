"""Rules about calls. Modules supply them; whatever they say can only tighten a verdict."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from vyre_kernel.authorize import Effect, Quorum, Verdict, has_room
from vyre_kernel.chain import Chain
from vyre_kernel.grants import Grant, Policy
from vyre_kernel.tools import Tool
from vyre_kernel.values import JsonObject


class Ruling(NamedTuple):
    """What one rule says of one call."""

    reason: str
    effect: Effect = Effect.ALLOW
    quorum: Quorum | None = None  # Makes the call ask, and says who must sign.
    meter: Grant | None = None  # Its rate and budget are checked, and charged under its id.
    cost: int = 0


RuleSource = Callable[[Chain, Tool, JsonObject], Iterable[Ruling]]


class Rules:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self.sources: list[RuleSource] = []

    def tighten(
        self, verdict: Verdict, chain: Chain, tool: Tool, arguments: JsonObject, now: int
    ) -> Verdict:
        rulings = [ruling for source in self.sources for ruling in source(chain, tool, arguments)]
        if not rulings:
            return verdict
        for ruling in sorted(rulings, key=lambda ruling: ruling.effect):
            if ruling.effect is Effect.DENY:
                return Verdict(Effect.DENY, ruling.reason)
            if ruling.meter:
                if not has_room(self._policy, ruling.meter, ruling.cost, now):
                    return Verdict(Effect.DENY, ruling.reason, exhausted=True)
                verdict = verdict._replace(metered=(*verdict.metered, (ruling.meter, ruling.cost)))
            if ruling.quorum:
                verdict = verdict._replace(quorums=(*verdict.quorums, ruling.quorum))
            if ruling.quorum or ruling.effect is Effect.ASK:
                effect = min(verdict.effect, Effect.ASK)
                verdict = verdict._replace(effect=effect, reason=ruling.reason)
        return verdict
