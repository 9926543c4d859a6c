"""Ids, times, pages and JSON, as the whole daemon writes and reads them."""

import os
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, TypeVar, overload

import msgspec

T = TypeVar("T")
JsonObject = dict[str, Any]
Clock = Callable[[], int]

to_json = msgspec.json.Encoder().encode
from_json = msgspec.json.Decoder().decode


def new_id(prefix: str) -> str:
    return prefix + os.urandom(12).hex()


def new_decision() -> str:
    """Begins with the time, so that the log's table of decisions grows at its end."""
    return f"d_{wall_clock():011x}{os.urandom(8).hex()}"


def wall_clock() -> int:
    return time.time_ns() // 1_000_000


@overload
def iso_time(milliseconds: int) -> str: ...
@overload
def iso_time(milliseconds: int | None) -> str | None: ...
def iso_time(milliseconds: int | None) -> str | None:
    if milliseconds is None:
        return None
    moment = datetime.fromtimestamp(milliseconds / 1000, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def paged(found: list[T], limit: int, place: Callable[[T], str]) -> tuple[list[T], str | None]:
    """A page and its cursor, from a search for `limit + 1` items. The last page has no cursor."""
    page = found[:limit]
    return page, place(page[-1]) if len(found) > limit else None
