"""Who a call is made by, and for whom."""

from dataclasses import dataclass
from functools import cached_property

# A link is "KIND:ID". Links of these kinds show that a person, and no model, made the call.
_PERSONAL = ("device:", "person:", "module:")


@dataclass(frozen=True)
class Chain:
    links: tuple[str, ...]

    def then(self, link: str) -> "Chain":
        return Chain((*self.links, link))

    def last(self, kind: str) -> str | None:
        return next((link for link in reversed(self.links) if link.startswith(kind + ":")), None)

    @cached_property
    def lasting(self) -> "Chain":
        """The chain to store for work that should outlive a sign-in."""
        passing = ("device:", "module:")
        return Chain(tuple(link for link in self.links if not link.startswith(passing)))

    @cached_property
    def by_module(self) -> bool:
        """Whether a module makes the call. Its manifest then stands in for the tool list."""
        return bool(self.links) and self.links[-1].startswith("module:")

    @cached_property
    def person(self) -> str:
        """The person who answers for the call: the first in the chain."""
        return next(link for link in self.links if link.startswith("person:"))

    @cached_property
    def delegated(self) -> bool:
        """Whether an agent, a session or a Flow is in the chain."""
        return not all(link.startswith(_PERSONAL) for link in self.links)

    @cached_property
    def asker(self) -> str:
        """Whom limits are counted against."""
        return self.last("agent") or self.last("flow") or self.person


# What the daemon itself records, such as a start or an expiry. No call is allowed with it.
NOBODY = Chain(())
