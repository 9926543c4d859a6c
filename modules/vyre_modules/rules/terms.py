"""What a rule says: which calls it covers, and what then holds."""

from collections.abc import Callable
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from vyre_kernel.contract import Args, Id, Invalid, Kind, Line, Tool, expression, limits

VARIABLES = {"args", "tool", "kind", "person", "role", "agent"}
PERIODS = {
    "minute": limits.MINUTE,
    "hour": limits.HOUR,
    "day": limits.DAY,
    "week": 7 * limits.DAY,
    "ever": None,
}
AGENTS = "agents"  # In `who`: any chain with an agent, a session or a Flow in it.


def _cel(source: str) -> str:
    try:
        unknown = expression(source).variables - VARIABLES
    except Invalid as error:
        raise ValueError(str(error)) from None
    if unknown:
        raise ValueError(f"there is no {min(unknown)}. An argument is written as args.NAME")
    return source


Cel = Annotated[str, AfterValidator(_cel)]
RuleName = Annotated[Line, Field(max_length=100, pattern=r"^\S(.*\S)?$")]
Pattern = Annotated[str, Field(max_length=100, pattern=r"^(\*|[\w.-]+\.\*|[\w.-]+)$")]
Ids = Annotated[list[Id], Field(max_length=100)]
Amount = Annotated[int, Field(ge=1, le=10**15)]
KindName = Literal["read", "draft", "write", "admin", "change", "send", "spend", "delete"]


class Terms(Args):
    name: RuleName
    effect: Literal["never", "ask", "limit"]
    tools: Annotated[list[Pattern], Field(min_length=1, max_length=100)] = ["*"]
    """Names of tools, or `GROUP.*`, or `*`."""
    kinds: Annotated[list[KindName], Field(max_length=8)] = []
    """Only tools of these kinds. Admin acts are covered only if `admin` is among them."""
    who: Ids = []
    """Only calls by these: ids of people or groups, `role:member` and the like, or `agents`."""
    when: Cel | None = None
    """A CEL condition, such as `args.amount > 500`. If it cannot be worked out, it holds."""
    approvers: Ids = []
    """For `ask`: people or groups who must sign, beside whoever asks."""
    signatures: Annotated[int, Field(ge=1, le=10)] = 1
    """For `ask`: how many different approvers. With none named, owners and admins count."""
    calls: Amount | None = None
    """For `limit`: the most calls in each period."""
    budget: Amount | None = None
    """For `limit`: the most that `cost` may add up to in each period."""
    cost: Cel | None = None
    """For `limit`: a call's cost in CEL, such as `args.amount`."""
    per: Literal["minute", "hour", "day", "week", "ever"] = "day"
    each_person: bool = False
    """For `limit`: whether each person, with their agents, has an allowance of their own."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.effect != "ask" and self.names_signers:
            raise ValueError("approvers and signatures go with the effect `ask`")
        if (self.effect == "limit") != bool(self.calls or self.budget):
            raise ValueError("calls or budget go with the effect `limit`, which needs one")
        if (self.budget is None) != (self.cost is None):
            raise ValueError("budget and cost go together")
        return self

    @property
    def names_signers(self) -> bool:
        return bool(self.approvers) or self.signatures > 1

    def covers(self, tool: Tool) -> bool:
        if tool.kind not in self.kinds and (self.kinds or tool.kind is Kind.ADMIN):
            return False
        return any(matches(pattern, tool) for pattern in self.tools)

    def sentence(self, name_of: Callable[[str], str]) -> str:
        """All of the terms, in words."""
        things = "anything" if self.tools == ["*"] else " or ".join(self.tools)
        kinds = f" ({' or '.join(self.kinds)} only)" if self.kinds else ""
        condition = f" and {self.when}" if self.when else ""
        who = " or ".join(map(name_of, self.who)) or "anyone"
        return f"When {who} calls {things}{kinds}{condition}: {self._outcome(name_of)}."

    def _outcome(self, name_of: Callable[[str], str]) -> str:
        if self.effect == "never":
            return "refuse it"
        if self.effect == "limit":
            calls = f"{self.calls:,} call{'s' * (self.calls != 1)}" if self.calls else ""
            budget = f"{self.budget:,} of {self.cost}" if self.budget else ""
            period = "in all" if self.per == "ever" else f"each {self.per}"
            whose = "for each person" if self.each_person else "for the whole team"
            return f"allow at most {' and '.join(filter(None, (calls, budget)))} {period}, {whose}"
        if self.approvers:
            names = ", ".join(map(name_of, self.approvers))
            return f"whoever asks signs, and so must {self.signatures} of {names}"
        if self.signatures > 1:
            return f"whoever asks signs, with {self.signatures - 1} more of the owners and admins"
        return "ask first"


def matches(pattern: str, tool: Tool) -> bool:
    return tool.name.startswith(pattern[:-1]) if pattern.endswith("*") else tool.name == pattern
