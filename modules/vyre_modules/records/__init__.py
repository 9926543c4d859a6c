"""Records: types that people define, their rows, and spreadsheets in and out."""

from vyre_modules.records import (
    erasing,
    exporting,
    importing,
    reading,
    sealed,
    shaping,
    sharing,
    writing,
)
from vyre_modules.records.manifest import module

__all__ = [
    "erasing",
    "exporting",
    "importing",
    "module",
    "reading",
    "sealed",
    "shaping",
    "sharing",
    "writing",
]
