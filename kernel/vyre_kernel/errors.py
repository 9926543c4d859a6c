"""The errors that a caller can be given. Each has a fixed code and HTTP status."""

from typing import Any, ClassVar


class VyreError(Exception):
    code: ClassVar[str]
    status: ClassVar[int]

    def describe(self) -> dict[str, str]:
        return {"code": self.code, "message": str(self)}


class Unauthenticated(VyreError):
    code, status = "unauthenticated", 401


class BadProof(VyreError):
    code, status = "bad_proof", 403


class NotFound(VyreError):
    """Denied or missing. The caller always gets the same words; `reason` goes to the log."""

    code, status = "not_found", 404

    def __init__(self, reason: str) -> None:
        super().__init__("There is no such tool or item, or it is not yours to use.")
        self.reason = reason


class Conflict(VyreError):
    code, status = "conflict", 409


class TooLarge(VyreError):
    code, status = "too_large", 413


class Invalid(VyreError):
    code, status = "invalid", 422


class Limit(VyreError):
    code, status = "limit", 429


class Upstream(VyreError):
    """An outside service failed. For an approved act, the outcome is then unknown."""

    code, status = "upstream", 502

    def __init__(self, message: str, result: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.result = result


class Refused(Upstream):
    """The act certainly did not happen: it was never sent, or the service said no."""


class Outdated(Refused):
    """It was not tried, since something that was signed has changed. Revising it mends that."""

    code, status = "conflict", 409


class Unavailable(VyreError):
    code, status = "unavailable", 503


class Broken(Unavailable):
    """A fault inside Vyre, which waiting may not cure."""


class CannotStart(Exception):
    """The daemon will not run on this home. The message says why, and what to do."""
