"""The life of a task, as a table that the code, the tests and the docs all read."""

from typing import Literal

State = Literal["open", "working", "checking", "merging", "stuck", "done", "cancelled"]

# (from, move): to. Each move is logged as the event `task.MOVE`.
MOVES: dict[tuple[State, str], State] = {
    ("open", "started"): "working",
    ("open", "assigned"): "open",
    ("open", "handed_on"): "open",
    ("open", "submitted"): "checking",
    ("open", "passed"): "merging",
    ("open", "done"): "done",
    ("open", "stuck"): "stuck",
    ("open", "cancelled"): "cancelled",
    ("working", "assigned"): "open",
    ("working", "handed_on"): "open",
    ("working", "submitted"): "checking",
    ("working", "passed"): "merging",
    ("working", "done"): "done",
    ("working", "stuck"): "stuck",
    ("working", "cancelled"): "cancelled",
    ("checking", "assigned"): "open",
    ("checking", "sent_back"): "open",
    ("checking", "passed"): "merging",
    ("checking", "done"): "done",
    ("checking", "stuck"): "stuck",
    ("checking", "cancelled"): "cancelled",
    ("merging", "sent_back"): "open",
    ("merging", "done"): "done",
    ("merging", "stuck"): "stuck",
    ("stuck", "assigned"): "open",
    ("stuck", "reopened"): "open",
    ("stuck", "cancelled"): "cancelled",
    ("done", "reopened"): "open",
    ("cancelled", "reopened"): "open",
}

UNFINISHED: tuple[State, ...] = ("open", "working", "checking", "merging", "stuck")
