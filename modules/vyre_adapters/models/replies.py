"""Reads a model's reply as it passes: scrubs it, and finds how many tokens it took."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from vyre_adapters.event_stream import Events, data_of
from vyre_kernel.contract import JsonObject, Scrubber, Upstream, from_json, limits, to_json

_EVENT_BYTES = 32 * limits.MIB
_TEXT_FIELDS = (
    *("text", "thinking", "partial_json"),
    *("content", "reasoning_content", "reasoning", "refusal", "arguments"),
)


@dataclass
class Tokens:
    """Input includes the cached."""

    input: int = 0
    output: int = 0
    cached: int = 0

    def note(self, data: JsonObject) -> None:
        """Every API reports running totals, so the largest figure is the last."""
        usage = _object(data.get("message") or data.get("response") or data).get("usage")
        if not isinstance(usage, dict):
            return
        details = _object(usage.get("input_tokens_details") or usage.get("prompt_tokens_details"))
        apart = _sum(usage, "cache_read_input_tokens", "cache_creation_input_tokens")
        cached = _sum(usage, "cache_read_input_tokens") + _sum(details, "cached_tokens")
        self.input = max(self.input, _sum(usage, "input_tokens", "prompt_tokens") + apart)
        self.output = max(self.output, _sum(usage, "output_tokens", "completion_tokens"))
        self.cached = max(self.cached, cached)


class _Delta(NamedTuple):
    """An event that carries a piece of text, which is `holder[field]`."""

    name: bytes
    data: JsonObject
    holder: JsonObject
    field: str

    def encode(self, more: str = "") -> bytes:
        self.holder[self.field] += more
        return b"%bdata: %b\n\n" % (self.name, to_json(self.data))


class WholeReply:
    def __init__(self, scrubber: Scrubber) -> None:
        self.tokens, self.letters = Tokens(), 0
        self._scrubber, self._unread = scrubber, bytearray()

    def feed(self, chunk: bytes) -> bytes:
        """What may be passed on now."""
        self._unread += chunk
        _check_size(self._unread)
        return b""

    def finish(self) -> bytes:
        self.letters = len(self._unread)
        if (data := _parse(bytes(self._unread))) is None:
            return self._scrubber.text(self._unread.decode(errors="replace")).encode()
        self.tokens.note(data)
        return self._scrubber.encode(data)[1]


class StreamedReply(WholeReply):
    """Server-sent events. A delta that ends as a secret begins waits for the one after it."""

    def __init__(self, scrubber: Scrubber) -> None:
        super().__init__(scrubber)
        self._waiting: _Delta | None = None
        self._events, self._rest = Events(), ""

    def feed(self, chunk: bytes) -> bytes:
        events = self._events.feed(chunk)
        _check_size(self._events.unread)
        return b"".join(map(self._pass, events))

    def finish(self) -> bytes:
        last = bytes(self._events.unread).strip()
        return (self._pass(last) if last else b"") + self._release()

    def _pass(self, event: bytes) -> bytes:
        lines, payload = event.splitlines(), data_of(event)
        name = b"".join(line + b"\n" for line in lines if line.startswith(b"event:"))
        name = self._scrubber.text(name.decode(errors="replace")).encode()
        if (data := _parse(payload)) is None:
            clean = self._scrubber.text(event.decode(errors="replace")).encode() + b"\n\n"
            return self._release() + clean if payload else clean
        self.tokens.note(data)
        data, encoded = self._scrubber.encode(data)
        if (place := _piece(data)) is None:
            before = b"" if _is_filler(data) else self._release()
            return b"%b%bdata: %b\n\n" % (before, name, encoded)
        return self._continue(_Delta(name, data, *place))

    def _continue(self, delta: _Delta) -> bytes:
        piece, before = delta.holder[delta.field], b""
        self.letters += len(piece)
        if self._waiting and self._waiting.field != delta.field:
            before = self._release()
        elif self._waiting:
            before = self._waiting.encode()
        delta.holder[delta.field], self._rest = self._scrubber.split(self._rest + piece)
        self._waiting = delta if self._rest else None
        return before if self._rest else before + delta.encode()

    def _release(self) -> bytes:
        waiting, rest = self._waiting, self._rest
        self._waiting, self._rest = None, ""
        return waiting.encode(rest) if waiting else b""


def _check_size(unread: bytearray) -> None:
    if len(unread) > _EVENT_BYTES:
        raise Upstream(f"The model's reply is larger than the limit of {_EVENT_BYTES:,} bytes.")


def _parse(raw: bytes) -> JsonObject | None:
    try:
        data = from_json(raw)
    except (ValueError, RecursionError):
        return None
    return data if isinstance(data, dict) else None


def _piece(data: JsonObject) -> tuple[JsonObject, str] | None:
    if isinstance(data.get("delta"), str):
        return data, "delta"
    delta = _object(data.get("delta") or _first(data.get("choices")).get("delta"))
    for holder in (delta, _object(_first(delta.get("tool_calls")).get("function"))):
        for field in _TEXT_FIELDS:
            if holder.get(field) and isinstance(holder[field], str):
                return holder, field
    return None


def _is_filler(data: JsonObject) -> bool:
    """Whether the event can stand in the middle of a passage without ending it."""
    if choice := _first(data.get("choices")):
        return not (choice.get("finish_reason") or _object(choice.get("delta")).get("tool_calls"))
    empty = "" in map(_object(data.get("delta")).get, _TEXT_FIELDS)
    return empty or data.get("type") in ("ping", "keepalive")


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _first(values: object) -> JsonObject:
    return _object(values[0]) if isinstance(values, list) and values else {}


def _sum(usage: JsonObject, *names: str) -> int:
    return sum(n for n in map(usage.get, names) if isinstance(n, int) and 0 < n < 10**12)
