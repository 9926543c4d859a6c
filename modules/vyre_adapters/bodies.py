"""Bounds the memory that one caller's bodies take together, from their arrival to their reply."""

from collections import Counter

from starlette.types import Message, Receive

from vyre_kernel.contract import Limit, limits

CALLER_BYTES = 100 * limits.MIB  # Three of the largest calls or prompts.
STREAMED_BYTES = 4 * limits.MIB  # The most that is in memory of an upload that goes to disk.


class Body:
    """One request's. Read it by `receive`, and `release` it once it is answered."""

    def __init__(self, held: Counter[str], caller: str, receive: Receive, most: int) -> None:
        self._held, self._caller, self._receive, self._most = held, caller, receive, most
        self._size = 0

    async def receive(self) -> Message:
        message = await self._receive()
        if more := min(len(message.get("body", b"")), self._most - self._size):
            if self._held[self._caller] + more > CALLER_BYTES:
                raise Limit(
                    f"Your calls under way may have {CALLER_BYTES // limits.MIB} MiB of bodies in"
                    " all. Send this one again when another has ended."
                )
            self._size += more
            self._held[self._caller] += more
        return message

    def release(self) -> None:
        self._held[self._caller] -= self._size
        if not self._held[self._caller]:
            del self._held[self._caller]


class Bodies:
    def __init__(self) -> None:
        self._held: Counter[str] = Counter()

    def count(self, caller: str, receive: Receive, *, streamed: bool = False) -> Body:
        return Body(self._held, caller, receive, STREAMED_BYTES if streamed else 2 * CALLER_BYTES)
