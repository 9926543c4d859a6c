"""Named agents: who they work for, what they may use, and what they know."""

from vyre_modules.agents import learning, manage, reading
from vyre_modules.agents.manifest import module

__all__ = ["learning", "manage", "module", "reading"]
