"""The team's rules, which only tighten, and the explanation of any decision."""

from vyre_modules.rules import manage, why
from vyre_modules.rules.manifest import module

__all__ = ["manage", "module", "why"]
