"""The life of a hold, as a table that the code, the tests and the spec all read."""

from typing import Literal

State = Literal[
    "held", "approved", "running", "done", "unknown", "rejected", "expired", "withdrawn"
]

# (from, move): to
MOVES: dict[tuple[State, str], State] = {
    ("held", "revised"): "held",
    ("held", "approved"): "approved",
    ("held", "rejected"): "rejected",
    ("held", "expired"): "expired",
    ("held", "withdrawn"): "withdrawn",
    ("held", "doubted"): "unknown",  # After `vyre recover`: it may have run in the lost history.
    ("approved", "started"): "running",
    ("approved", "returned"): "held",
    ("approved", "expired"): "expired",
    ("approved", "withdrawn"): "withdrawn",
    ("approved", "doubted"): "unknown",
    ("running", "done"): "done",
    ("running", "returned"): "held",  # It certainly did not happen.
    ("running", "doubted"): "unknown",
    ("unknown", "settled_done"): "done",
    ("unknown", "settled_held"): "held",
}

OPEN: frozenset[State] = frozenset(state for state, _ in MOVES)
UNDER_WAY: frozenset[State] = frozenset({"approved", "running"})
