"""Public names: how each is reached, its certificate, and people's move to it."""

from vyre_modules.expose import figures, names, reaching
from vyre_modules.expose.manifest import module

__all__ = ["figures", "module", "names", "reaching"]
