"""The team: who is in it, in which role and groups, what they are given, and how they get in."""

from vyre_modules.team import (
    devices,
    groups,
    invitations,
    pairing,
    passkeys,
    people,
    recovery,
    shares,
)
from vyre_modules.team.manifest import module

__all__ = [
    "devices",
    "groups",
    "invitations",
    "module",
    "pairing",
    "passkeys",
    "people",
    "recovery",
    "shares",
]
