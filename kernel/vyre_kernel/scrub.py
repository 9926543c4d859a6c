"""Finds the vault's values in text, in the encodings that services echo them in."""

import base64
import html
import json
import re
from collections.abc import Iterable
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus

from ahocorasick_rs import BytesAhoCorasick

from vyre_kernel.limits import SECRET_MIN_LENGTH
from vyre_kernel.values import to_json

T = TypeVar("T")


def placeholder(name: str) -> str:
    return f"{{{{vault:{name}}}}}"


class _Matcher:
    def __init__(self, names: dict[bytes, str]) -> None:
        self._automaton, self._names = BytesAhoCorasick(list(names)), list(names.values())

    def find(self, raw: bytes) -> str | None:
        matches = self._automaton.find_matches_as_indexes(raw)
        return self._names[matches[0][0]] if matches else None

    def replace(self, raw: bytes) -> bytes:
        """Covers every match, or one value could hide the start of another and show its rest."""
        matches = self._automaton.find_matches_as_indexes(raw, overlapping=True)
        parts, done, last = [], 0, None
        for pattern, start, end in sorted(matches, key=lambda match: (match[1], -match[2])):
            if end <= done:
                continue
            if start >= done or self._names[pattern] != last:
                last = self._names[pattern]
                parts += [raw[done:start], placeholder(last).encode()]
            done = end
        return b"".join([*parts, raw[done:]])


class Scrubber:
    def __init__(self) -> None:
        self._matchers: list[_Matcher] = []
        self._openings: dict[str, list[str]] = {}  # Each form, under each of its short beginnings.
        self._longest = 0
        self.edition = 0  # Rises whenever the values change.

    def learn(self, *ranks: Iterable[tuple[str, str]]) -> None:
        """Replaces what is known with these (name, value) pairs.

        A rank is looked for only once those before it are gone, so it cannot probe their values.
        """
        known = [
            {f.encode(): name for name, value in rank for f in _forms(value)} for rank in ranks
        ]
        forms = [form for names in known for form in names]
        self._matchers = [_Matcher(names) for names in known if names]
        self.edition += 1
        self._openings, self._longest = {}, max(map(len, forms), default=0)
        for form in map(bytes.decode, forms):
            for length in range(1, SECRET_MIN_LENGTH + 1):
                self._openings.setdefault(form[:length], []).append(form)

    def find(self, raw: bytes) -> str | None:
        """The name of a secret that `raw` holds, plainly or as part of a JSON string."""
        for matcher in self._matchers:
            if name := matcher.find(raw):
                return name
        return None

    def text(self, text: str) -> str:
        if not self._matchers or self.find(raw := text.encode(errors="replace")) is None:
            return text
        for matcher in self._matchers:
            raw = matcher.replace(raw)
        return raw.decode()

    def split(self, text: str) -> tuple[str, str]:
        """For text that comes in pieces: its scrubbed start, and an end that may begin a secret.

        Put that end in front of the next piece.
        """
        clean = self.text(text)
        for start in range(max(len(clean) - self._longest, 0), len(clean)):
            forms = self._openings.get(clean[start : start + SECRET_MIN_LENGTH], ())
            if forms and any(form.startswith(clean[start:]) for form in forms):
                return clean[:start], clean[start:]
        return clean, ""

    def value(self, value: T) -> T:
        """A JSON value with every secret replaced by its placeholder."""
        return self.encode(value)[0]

    def encode(self, value: T) -> tuple[T, bytes]:
        """The scrubbed value, and its JSON."""
        encoded = to_json(value)
        if self.find(encoded) is None:
            return value, encoded
        clean: T = self._walk(value)
        return clean, to_json(clean)

    def _walk(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.text(key): self._walk(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._walk(item) for item in value]
        if isinstance(value, str | int | float) and (clean := self.text(str(value))) != str(value):
            return clean
        return value


def _forms(value: str) -> set[str]:
    raw = value.encode()
    escaped = {quote(value), quote(value, safe=""), quote_plus(value)}
    in_json = {json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]}
    forms = {
        *(value, value.strip(), repr(value)[1:-1], "\0".join(value), raw.decode("latin-1")),
        *(raw.hex(), raw.hex().upper()),
        *(html.escape(value), html.escape(value, quote=False)),
        html.escape(value).replace("&#x27;", "&#39;"),
        *escaped,
        *(re.sub("%..", lambda escape: escape[0].lower(), form) for form in escaped),
        *in_json,
        *(form.replace("/", "\\/") for form in in_json),
    }
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        forms.add(encode(raw).decode())
        # Inside longer base64 the value starts at one of three offsets. These are the characters
        # that depend on it alone.
        for offset, first in enumerate((0, 2, 3)):
            forms.add(encode(bytes(offset) + raw)[first : (offset + len(raw)) * 4 // 3].decode())
    forms |= {to_json(form)[1:-1].decode() for form in forms}
    return {form for form in forms if len(form) >= SECRET_MIN_LENGTH}
