"""Tasks: the one list of work for people and agents, and the jobs that agents do for it."""

from vyre_modules.tasks import acting, asking, following, reading, waking
from vyre_modules.tasks.manifest import module

__all__ = ["acting", "asking", "following", "module", "reading", "waking"]
