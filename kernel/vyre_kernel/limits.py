"""The kernel's and the door's limits. `docs/limits.md` states them for users."""

import math
from dataclasses import dataclass

from vyre_kernel.errors import Limit

KIB, MIB = 1 << 10, 1 << 20
SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000  # Times are in milliseconds.

ARGUMENT_BYTES = MIB  # A 300-page book. Tools that take files declare more, up to BODY_BYTES.
BODY_BYTES = 26 * MIB  # The largest mail that common providers accept, in base64.
SIGN_IN_BYTES = 64 * KIB  # A passkey's reply, with an attestation chain, is a few KiB.
NESTING = 32
JSON_VALUES = 100_000
CALLS_AT_ONCE = 2  # Worked on, for each agent or Flow: half of the database's readers.
LARGE_CALL_BYTES = 16 * KIB  # Reading arguments of this size can take a millisecond.

AGENTS = 200  # For each person: named ones, keys and OAuth clients together.
OPEN_HOLDS = 500  # For each agent or person, so that one asker cannot crowd out another.
HOLDS_PER_PROOF = 100
HOLD_LIFE = 7 * DAY
RETRY_LIFE = DAY  # A hold that returns to `held` has at least this long left.
CHALLENGE_LIFE = 5 * MINUTE
SIGN_IN_LIFE = 30 * DAY
REPLY_LIFE = DAY  # How long an idempotency key replays the reply of a write.
HEAD_DELAY = 2 * SECOND  # The head in keys/ is promised to be at most five seconds old.
STREAM_BACKLOG = 1000  # A reader that falls this far behind is dropped, and must reconnect.
SECRET_MIN_LENGTH = 6  # Anything shorter turns up in ordinary text, where it cannot be scrubbed.
PERSONAL_SECRET_MIN_LENGTH = 16  # As long as an app password, and longer than an ordinary word.

NEW_HOLDS_PER_MINUTE = 300
DENIALS_PER_MINUTE = 300
FAILED_SIGN_INS_PER_MINUTE = 30


@dataclass
class RateLimit:
    """Allows each key a burst of `per_minute`, refilled evenly over a minute."""

    per_minute: int
    what: str

    def __post_init__(self) -> None:
        self._full_at: dict[str, float] = {}

    def take(self, key: str, now: int) -> None:
        # The upper bound keeps a clock that was set back from prolonging the wait.
        full_at = min(max(self._full_at.get(key, 0), now), now + MINUTE) + MINUTE / self.per_minute
        if full_at > now + MINUTE:
            self._full_at[key] = full_at - MINUTE / self.per_minute
            wait = math.ceil((full_at - now - MINUTE) / SECOND)
            raise Limit(
                f"Too many {self.what}: the limit is {self.per_minute} a minute. Wait {wait} s."
            )
        self._full_at[key] = full_at
