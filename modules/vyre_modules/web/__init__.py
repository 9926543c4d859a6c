"""Research: reading pages and searching the web, once an admin has turned it on."""

from vyre_modules.web import fetching, searching, settings, vouching
from vyre_modules.web.manifest import module

__all__ = ["fetching", "module", "searching", "settings", "vouching"]
