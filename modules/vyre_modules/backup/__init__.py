"""Encrypted backups of the whole home, by hand or on a schedule."""

from vyre_modules.backup import making, planning, reading
from vyre_modules.backup.manifest import module

__all__ = ["making", "module", "planning", "reading"]
