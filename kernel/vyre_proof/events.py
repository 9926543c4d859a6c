"""Events, and the check that a run of them forms one unbroken history."""

import re
from bisect import bisect_left, bisect_right
from hashlib import sha256
from typing import NamedTuple

import msgspec

from vyre_proof import Unverified
from vyre_proof.merkle import Frontier, leaf_hash

NO_EVENT = bytes(32)
ERASED = "log.erased"
_ERASED_RANGE = re.compile(r"log/([0-9]{1,19})-([0-9]{1,19})")


class Event(msgspec.Struct, gc=False):
    seq: int
    time: int
    type: str
    chain: tuple[str, ...]
    resource: str
    decision: str
    prev: str
    commit: str


class Entry(NamedTuple):
    """An event that has no place in the log yet. `data` is a JSON object with a `salt`."""

    time: int
    type: str
    chain: tuple[str, ...]
    resource: str
    decision: str
    data: bytes


_encode = msgspec.json.Encoder().encode
decode = msgspec.json.Decoder(Event).decode


def link(entry: Entry, seq: int, prev: bytes) -> tuple[bytes, bytes]:
    """The hash and the stored bytes of `entry` as event number `seq`."""
    time, kind, chain, resource, decision, data = entry
    commit = sha256(data).hexdigest()
    body = _encode(Event(seq, time, kind, chain, resource, decision, prev.hex(), commit))
    return leaf_hash(body), body


class BadEvent(Unverified):
    def __init__(self, seq: int, fault: str) -> None:
        super().__init__(f"event {seq} {fault}")
        self.seq = seq


class History:
    """Takes events in order, and raises at the first that does not belong."""

    def __init__(self, tree: Frontier | None = None, last: bytes = NO_EVENT) -> None:
        self.tree = tree or Frontier()
        self._last = last.hex()
        self._blank: list[range] = []

    def add(self, claimed_hash: str, body: bytes, data: bytes | None) -> None:
        seq = self.tree.size + 1
        leaf = leaf_hash(body)
        if leaf.hex() != claimed_hash:
            raise BadEvent(seq, "was edited: it does not match its hash")
        try:
            event = decode(body)
        except (ValueError, RecursionError):
            raise BadEvent(seq, "is not a well-formed event") from None
        if event.seq != seq:
            raise BadEvent(seq, f"is missing or out of order: event {event.seq} is in its place")
        if event.prev != self._last:
            raise BadEvent(max(seq - 1, 1), f"was replaced: event {seq} does not follow from it")
        if data is None:
            adjoins = self._blank and self._blank[-1].stop == seq
            self._blank.append(range(self._blank.pop().start if adjoins else seq, seq + 1))
        elif sha256(data).hexdigest() != event.commit:
            raise BadEvent(seq, "was edited: its data does not match its commitment")
        if event.type == ERASED and (erased := _ERASED_RANGE.fullmatch(event.resource)):
            self._excuse(int(erased[1]), int(erased[2]) + 1)
        self._last = claimed_hash
        self.tree.append(leaf)

    def finish(self) -> None:
        """Requires that every event without data was erased on the record."""
        if self._blank:
            raise BadEvent(self._blank[0].start, "lost its data, and no erasure is on record")

    def _excuse(self, start: int, stop: int) -> None:
        first = bisect_right(self._blank, start, key=lambda run: run.stop)
        end = bisect_left(self._blank, stop, key=lambda run: run.start)
        if start < stop and first < end:
            left = range(self._blank[first].start, start), range(stop, self._blank[end - 1].stop)
            self._blank[first:end] = filter(None, left)
