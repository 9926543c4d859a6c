"""Roles. Each is a set of ordinary grants: these, and those that modules declare."""

from vyre_kernel.grants import Grant
from vyre_kernel.kinds import ALL_ACTIONS, CALL

OWNER, ADMIN, MEMBER = "role:owner", "role:admin", "role:member"
GUEST, AUDITOR = "role:guest", "role:auditor"
RESTRICTED = (MEMBER, GUEST, AUDITOR)

# Links with these roles narrow nothing by themselves, and never stand without a person.
DEVICE, SESSION, MODULE = "role:device", "role:session", "role:module"

BUILT_IN = (
    *(Grant(role, role, ALL_ACTIONS, "") for role in (OWNER, ADMIN, DEVICE, SESSION, MODULE)),
    # A person's list has each tool whose resources they have some grant for.
    *(Grant(role, role, frozenset({CALL}), "tools") for role in RESTRICTED),
)
