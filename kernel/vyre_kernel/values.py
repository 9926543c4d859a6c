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
    if len(raw) > 2 * most_values:
        refuse_many_values(raw, most_values)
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
            raise _too_many(most_values)
        level = [
            item for nest in nests for item in (nest.values() if isinstance(nest, dict) else nest)
        ]
    raise Invalid(too_deep)


def refuse_many_values(raw: bytes, most: int) -> None:
    """Refuses JSON that surely holds more. Parsed, it can take thirty times its size in memory."""
    if max(raw.count(b","), raw.count(b"]") + raw.count(b"}")) <= most:
        return
    plain = raw.replace(b"\\\\", b"").replace(b'\\"', b"")
    commas = nests = in_text = 0
    for start in range(0, len(plain), limits.MIB):
        pieces = plain[start : start + limits.MIB].split(b'"')
        marks = b"".join(pieces[in_text::2])
        in_text = (in_text + len(pieces) - 1) % 2
        commas += marks.count(b",")
        nests += marks.count(b"]") + marks.count(b"}")
        if max(commas, nests) > most + 1:
            raise _too_many(most)


def _too_many(most: int) -> TooLarge:
    return TooLarge(f"The JSON holds more than {most:,} values.")
