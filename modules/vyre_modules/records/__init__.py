"""Records: types that people define, their rows, and spreadsheets in and out."""

from vyre_modules.records import reading, sealed, shaping, sharing, writing
from vyre_modules.records.manifest import module

__all__ = ["module", "reading", "sealed", "shaping", "sharing", "writing"]
