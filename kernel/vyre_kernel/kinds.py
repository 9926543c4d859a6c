"""What a tool does to the world. The set is closed, and each tool declares one."""

from enum import StrEnum


class Kind(StrEnum):
    READ = "read"
    DRAFT = "draft"  # Private and reversible, at an outside service.
    WRITE = "write"  # Inside the server.
    ADMIN = "admin"  # Who may do what, passkeys, secrets, destinations, rules.
    CHANGE = "change"
    SEND = "send"
    SPEND = "spend"
    DELETE = "delete"


ALWAYS_ASK = frozenset({Kind.ADMIN, Kind.CHANGE, Kind.SEND, Kind.SPEND, Kind.DELETE})

# A grant's actions are kinds, and CALL. A tool list is a set of CALL grants under "tools/".
CALL = "call"
ALL_ACTIONS = frozenset({CALL, *(kind.value for kind in Kind)})
