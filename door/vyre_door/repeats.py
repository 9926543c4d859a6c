"""Recognises a request that has been made before."""

import asyncio
from typing import NamedTuple
from weakref import WeakValueDictionary

import msgspec

from vyre_kernel import limits
from vyre_kernel.call import Call
from vyre_kernel.errors import Conflict, Invalid
from vyre_kernel.seal import Seal
from vyre_kernel.store import Row
from vyre_kernel.values import JsonObject, to_json

_KEY_LENGTH = 255


class Request(NamedTuple):
    fingerprint: bytes  # Of the chain, the tool and the arguments.
    key: bytes | None  # Of the chain and the idempotency key.


class Repeats:
    def __init__(self, seal: Seal) -> None:
        self._seal = seal
        self._turns: WeakValueDictionary[bytes, asyncio.Lock] = WeakValueDictionary()

    def identify(self, call: Call, arguments: JsonObject, key: str | None) -> Request:
        if key is not None and not 0 < len(key) <= _KEY_LENGTH:
            raise Invalid(f"Idempotency-Key: must have 1 to {_KEY_LENGTH} characters")
        asked = msgspec.json.encode([call.chain.links, call.tool.name, arguments], order="sorted")
        keyed = self._seal.mac("key", to_json([call.chain.links, key])) if key else None
        return Request(self._seal.mac("request", asked), keyed)

    def turn(self, request: Request) -> asyncio.Lock:
        """Makes copies of one request take turns, so that the later ones find the first."""
        return self._turns.setdefault(request.key or request.fingerprint, asyncio.Lock())

    async def earlier(self, call: Call, request: Request) -> Row | None:
        if request.key is None:
            return None
        find = "SELECT * FROM replies WHERE key = ? AND (expires IS NULL OR expires > ?)"
        row = await call.db.row(find, request.key, call.now)
        if row and row["fingerprint"] != request.fingerprint:
            raise Conflict("Idempotency-Key: this key was used for a different request.")
        return row

    async def remember(
        self, call: Call, request: Request, *, hold: str | None = None, result: bytes | None = None
    ) -> None:
        """A key names its hold for good, so that a late retry can never send again."""
        if request.key is None:
            return
        call.db.writable = True
        await call.db.execute("DELETE FROM replies WHERE expires <= ?", call.now)
        expires = None if hold else call.now + limits.REPLY_LIFE
        row = (request.key, request.fingerprint, hold, result, expires)
        await call.db.execute("REPLACE INTO replies VALUES (?, ?, ?, ?, ?)", *row)
