"""What a call can raise. Each error has the `code` that the daemon gives it."""

from typing import ClassVar


class VyreError(Exception):
    code: ClassVar[str] = "error"


class Unauthenticated(VyreError):
    code = "unauthenticated"


class BadProof(VyreError):
    code = "bad_proof"


class NotFound(VyreError):
    """Missing or denied: the daemon does not say which."""

    code = "not_found"


class Conflict(VyreError):
    code = "conflict"


class TooLarge(VyreError):
    code = "too_large"


class Invalid(VyreError):
    code = "invalid"


class Limit(VyreError):
    code = "limit"


class Upstream(VyreError):
    code = "upstream"


class Unavailable(VyreError):
    code = "unavailable"


_BY_CODE = {error.code: error for error in VyreError.__subclasses__()}


def from_code(code: str, message: str) -> VyreError:
    return _BY_CODE.get(code, VyreError)(message)


class NoCredential(Unauthenticated):
    """This program has nothing to show the daemon, so it sent nothing."""


class Unreachable(Unavailable):
    """No connection was made. Nothing was sent, so trying again is safe."""


class ConnectionLost(Unavailable):
    """The request went out and no whole reply came. It may have run."""


class NotYetApproved(VyreError):
    """A result was asked of a call that is held."""

    code = "held"
