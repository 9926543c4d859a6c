"""Tells a person, in fixed words that they signed once, that something needs them."""

from vyre_modules.notices import manage, sending
from vyre_modules.notices.manifest import module

__all__ = ["manage", "module", "sending"]
