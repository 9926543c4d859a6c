"""Ids, times and JSON, as the whole daemon writes and reads them."""

import os
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import msgspec

from vyre_kernel import limits
from vyre_kernel.errors import Invalid, TooLarge

JsonObject = dict[str, Any]
Clock = Callable[[], int]

to_json = msgspec.json.Encoder().encode
from_json = msgspec.json.Decoder().decode


def new_id(prefix: str) -> str:
    return prefix + os.urandom(12).hex()


def new_decision() -> str:
    """Begins with the time, so that the log's index of decisions grows at its end."""
    return f"d_{wall_clock():011x}{os.urandom(8).hex()}"


def wall_clock() -> int:
    return time.time_ns() // 1_000_000


def iso_time(milliseconds: int) -> str:
    moment = datetime.fromtimestamp(milliseconds / 1000, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def parse_untrusted(raw: bytes, most_values: int = limits.JSON_VALUES) -> object:
    """Parses JSON from outside, within the limits on nesting and on the number of values."""
    too_deep = f"The JSON is nested more than {limits.NESTING} levels deep."
    too_many = f"The JSON holds more than {most_values:,} values."
    if len(raw) > 2 * most_values and _surely_holds_more(raw, most_values):
        raise TooLarge(too_many)
    try:
        value = from_json(raw)
    except RecursionError:
        raise Invalid(too_deep) from None
    except ValueError as error:
        raise Invalid(f"The body is not valid JSON ({error}).") from None
    if len(raw) <= 2 * limits.NESTING:
        return value
    level, count = [value], 0
    for _ in range(limits.NESTING + 1):
        nests = [item for item in level if isinstance(item, dict | list)]
        if not nests:
            return value
        count += sum(map(len, nests))
        if count > most_values:
            raise TooLarge(too_many)
        level = [
            item for nest in nests for item in (nest.values() if isinstance(nest, dict) else nest)
        ]
    raise Invalid(too_deep)


def _surely_holds_more(raw: bytes, most: int) -> bool:
    """Counts without parsing, which can take thirty times the text's size in memory."""

    def too_many(text: bytes) -> bool:
        return max(text.count(b","), text.count(b"]") + text.count(b"}")) > most + 1

    if not too_many(raw):
        return False
    pieces = raw.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', 4 * most + 2)
    return len(pieces) > 4 * most + 2 or too_many(b"".join(pieces[::2]))  # A key and a text each.
