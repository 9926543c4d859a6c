"""Destinations outside the server, and the tools that act through them."""

from vyre_modules.connections import accounts, arrivals, inbox, manage, openapi, presets
from vyre_modules.connections.manifest import module

__all__ = ["accounts", "arrivals", "inbox", "manage", "module", "openapi", "presets"]
