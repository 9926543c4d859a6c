"""What modules lend to Flows: events to follow, and the work behind `ask` and `task` steps."""

from typing import NamedTuple


class Errand(NamedTuple):
    """Work that a tool starts and that ends later, with an event about `UNDER/ID`."""

    tool: str  # Takes the step's fields, and gives `{id}`.
    under: str
    done: tuple[str, ...]  # The event's data is the step's result.
    failed: tuple[str, ...]  # Its `reason` is the step's error.
    cancel: str  # A tool that takes `{id}`.


HOLDS_DONE = ("hold.done", "hold.settled_done")
HOLDS_FAILED = ("hold.rejected", "hold.expired", "hold.withdrawn")
