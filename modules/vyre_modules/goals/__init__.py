"""Goals: a planner proposes a graph of tasks, code checks it, and a person starts it."""

from vyre_modules.goals import planning, reading, running
from vyre_modules.goals.manifest import module

__all__ = ["module", "planning", "reading", "running"]
