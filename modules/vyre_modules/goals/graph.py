"""What makes a plan sound. Pure: it is given the steps and who can be given them."""

from collections import Counter
from collections.abc import Collection, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Annotated

from pydantic import Field

from vyre_kernel.contract import Args, Line

STEPS = 40
PERSON = "me"
Key = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,40}$")]
Name = Annotated[Line, Field(min_length=1, max_length=100)]


class Step(Args):
    key: Key
    """A short name, by which other steps wait for this one."""
    title: Annotated[Line, Field(pattern=r"\S", max_length=200)]
    text: Annotated[str, Field(max_length=10_000)] = ""
    """All that its doer needs to know, and what counts as done."""
    assignee: Name
    """An agent's name, or `me` for the person whose goal it is."""
    checker: Name | None = None
    """Somebody else, who accepts the work or sends it back."""
    after: Annotated[list[Key], Field(max_length=200)] = []
    """The steps that must be done first."""
    acceptance: bool = False
    """Whether this is the last step, which checks the goal's criteria. It changes nothing."""


def _order(steps: Sequence[Step]) -> list[str]:
    return list(TopologicalSorter({step.key: step.after for step in steps}).static_order())


def levels(steps: Sequence[Step]) -> dict[str, int]:
    """For each step of a sound plan, the length of the longest path that leads to it."""
    after, found = {step.key: step.after for step in steps}, dict[str, int]()
    for key in _order(steps):
        found[key] = max((found[earlier] + 1 for earlier in after[key]), default=0)
    return found


def faults(steps: Sequence[Step], agents: Collection[str]) -> list[str]:
    """Each in words from which a planner can mend it."""
    if not 2 <= len(steps) <= STEPS:
        return [f"A plan has 2 to {STEPS} steps, with its acceptance. This has {len(steps)}."]
    keys, known = Counter(step.key for step in steps), [*sorted(agents), PERSON]
    found = [f"{count} steps have the key {key}." for key, count in keys.items() if count > 1]
    for step in steps:
        found += [f"{step.key}: there is no step {key}." for key in step.after if key not in keys]
        for name in filter(None, (step.assignee, step.checker)):
            if name not in known:
                found.append(f"{step.key}: there is no {name}. Choose from {', '.join(known)}.")
        if step.checker == step.assignee:
            found.append(f"{step.key}: its checker must differ from its assignee.")
    try:
        _order(steps)
    except CycleError as cycle:
        found.append(f"These steps wait for each other: {' → '.join(cycle.args[1])}.")
    return found + _acceptance_faults(steps)


def _acceptance_faults(steps: Sequence[Step]) -> list[str]:
    last = [step.key for step in steps if step.acceptance]
    if len(last) != 1:
        return [f"Exactly one step must have acceptance: true. This plan has {len(last)}."]
    after = {step.key: step.after for step in steps}
    reached, edge = set(last), list(last)
    while edge:
        earlier = set(after.get(edge.pop(), ())) - reached
        reached |= earlier
        edge += earlier
    left_out = ", ".join(key for key in after if key not in reached)
    return [f"{last[0]}: the acceptance must come after {left_out}."] if left_out else []
