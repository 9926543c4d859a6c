"""Destinations outside the server, and the tools that act through them."""

from vyre_modules.connections import inbox, mail, manage
from vyre_modules.connections.manifest import module

__all__ = ["inbox", "mail", "manage", "module"]
