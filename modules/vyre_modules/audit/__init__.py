"""The log, for people and other systems: read it, report on it, erase from it, and prove it."""

from vyre_modules.audit import erasing, proofs, reading, receipts, report, retention
from vyre_modules.audit.manifest import module

__all__ = ["erasing", "module", "proofs", "reading", "receipts", "report", "retention"]
