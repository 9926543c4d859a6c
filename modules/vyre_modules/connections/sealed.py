"""Sealed record values in an act: pinned when asked for, put in at sending, kept out of replies."""

import re
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from typing import Annotated, Any, TypeGuard

from pydantic import Field

from vyre_kernel.contract import Args, Call, JsonObject, Scrubber, VyreError

WITHHELD = "(withheld: it repeats a sealed value)"

_REFERENCE = r"^r_[0-9a-f]{28}\.\w{1,150}$"
_TELLING = 6  # This many characters of a value, in a row, count as repeating it.


class Reference(Args):
    sealed: Annotated[str, Field(pattern=_REFERENCE)]
    """As a record gives it, in place of the value."""


class Pinned(Args):
    reference: str
    version: int
    label: str
    at: int | None = None  # In a mail: where its marker begins in the text.

    @property
    def marker(self) -> str:
        return f"[{self.label}]"


def is_reference(value: object) -> TypeGuard[dict[str, str]]:
    only = isinstance(value, dict) and len(value) == 1 and value.get("sealed")
    return isinstance(only, str) and bool(re.fullmatch(_REFERENCE, only))


def references_in(value: object) -> Iterator[str]:
    if is_reference(value):
        yield value["sealed"]
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from references_in(item)


async def pin(call: Call, references: Sequence[str]) -> list[Pinned]:
    if not references:
        return []
    found = await call.call("records.pin", {"references": references})
    return [Pinned(**one) for one in found["pins"]]


async def marked(call: Call, parts: Sequence[str | Reference]) -> tuple[str, list[Pinned]]:
    """A text with a marker for each reference, and where those are."""
    pins = iter(await pin(call, [part.sealed for part in parts if isinstance(part, Reference)]))
    text, placed = "", []
    for part in parts:
        if isinstance(part, Reference):
            placed.append(next(pins).model_copy(update={"at": len(text)}))
        text += part if isinstance(part, str) else placed[-1].marker
    return text, placed


class Unsealed:
    """The values of one running act."""

    def __init__(self, pins: Sequence[Pinned], values: Sequence[str]) -> None:
        self._pins = pins
        self._values = {one.reference: value for one, value in zip(pins, values, strict=True)}
        self._encodings = Scrubber()
        self._encodings.learn(("sealed", value) for value in values)
        self._pieces = {
            bare[start : start + _TELLING]
            for bare in map(_bare, values)
            for start in range(max(1, len(bare) - _TELLING + 1))
        }
        self._lengths = set(map(len, self._pieces))

    def in_text(self, text: str) -> str:
        for one in reversed(self._pins):
            assert one.at is not None
            text = text[: one.at] + self._values[one.reference] + text[one.at + len(one.marker) :]
        return text

    def in_body(self, body: object) -> object:
        if is_reference(body):
            return self._values[body["sealed"]]
        if isinstance(body, dict):
            return {name: self.in_body(item) for name, item in body.items()}
        return [self.in_body(item) for item in body] if isinstance(body, list) else body

    def conceal(self, said: Any) -> Any:
        """Withholds each string or number that repeats a value: in part, respaced or encoded."""
        if not self._values or said is None or isinstance(said, bool):
            return said
        if isinstance(said, dict):
            return {self.conceal(name): self.conceal(item) for name, item in said.items()}
        if isinstance(said, list):
            return [self.conceal(item) for item in said]
        bare = _bare(str(said))
        repeats = any(
            bare[start : start + length] in self._pieces
            for length in self._lengths
            for start in range(len(bare) - length + 1)
        )
        return WITHHELD if repeats or self._encodings.find(str(said).encode()) else said


def _bare(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).casefold()


@asynccontextmanager
async def opened(call: Call, pins: Sequence[Pinned] | None) -> AsyncIterator[Unsealed]:
    """Fails if a value has changed since it was pinned. No error that leaves it repeats one."""
    asked: JsonObject = {"pins": [one.model_dump(exclude={"at"}) for one in pins or ()]}
    values = (await call.call("records.unseal", asked))["values"] if pins else []
    for value in values:
        call.refuse_secrets(value.encode(), "A sealed value")
    unsealed = Unsealed(pins or (), values)
    try:
        yield unsealed
    except VyreError as error:
        error.args = (unsealed.conceal(str(error)),)
        raise
