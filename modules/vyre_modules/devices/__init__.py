"""Computers that join this server, and the chats that run on them. See `docs/devices.md`."""

from vyre_modules.devices import computers, joining, lobby
from vyre_modules.devices.manifest import module

__all__ = ["computers", "joining", "lobby", "module"]
