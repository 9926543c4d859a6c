"""The kinds of field: what each takes, how it is stored, and how it is shown."""

import re
import unicodedata
from datetime import date
from decimal import Decimal
from functools import cache
from typing import Literal

import msgspec

from vyre_modules.records.manifest import TEXT_LENGTH

FieldKind = Literal["text", "number", "money", "date", "choice", "email", "link", "file", "sealed"]
Stored = str | int | float

SEARCHED = ("text", "choice", "email")
GRANTED_BY = ("choice", "email", "link")  # What a share's conditions can name.
DIGITS = 15  # What JSON readers and spreadsheets keep exactly.

_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,40}(\.[0-9]{1,40})?")
_EMAIL = re.compile(r"[^\s@<>,;]{1,64}@[^\s@<>,;.]+(\.[^\s@<>,;.]+)+")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")
_RECORD_ID = re.compile(r"r_[0-9a-f]{28}")


class Column(msgspec.Struct, frozen=True, omit_defaults=True):
    """One field of a type."""

    id: str  # Its column's name, and what grants call it. It never changes.
    key: str
    name: str
    kind: FieldKind
    required: bool = False
    unique: bool = False
    choices: tuple[str, ...] = ()
    currency: str = ""
    to: str = ""  # The type that a link points to.
    removed: bool = False


def key_of(name: str) -> str:
    return re.sub(r"\W+", "_", unicodedata.normalize("NFKC", name).casefold()).strip("_")


@cache
def decimals(currency: str) -> int:
    import iso4217

    try:
        return int(iso4217.Currency(currency).exponent or 0)
    except ValueError:
        raise ValueError("give a currency's ISO 4217 code, such as USD or EUR") from None


def store(field: Column, given: object) -> Stored | None:
    """The stored form. A `ValueError` says why there is none, and never repeats the value."""
    if isinstance(given, dict) and field.kind == "link":
        given = given.get("id", given)
    if isinstance(given, str):
        given = given.strip()
    if given is None or given == "":
        return None
    if field.kind == "number":
        return _number(given)
    if field.kind == "money":
        return _money(given, field.currency)
    if not isinstance(given, str):
        raise ValueError("must be given as text")
    if field.kind == "date":
        return _date(given)
    if field.kind == "choice":
        return _choice(given, field.choices)
    if field.kind == "email" and not (len(given) <= 254 and _EMAIL.fullmatch(given)):
        raise ValueError("must be one email address, such as client@example.com")
    if field.kind == "link" and not _RECORD_ID.fullmatch(given):
        raise ValueError("must be the id of a record")
    return _text(given)


def show(field: Column, stored: Stored | None) -> Stored | None:
    if field.kind == "money" and stored is not None:
        return f"{Decimal(stored).scaleb(-decimals(field.currency)):f}"
    return stored


def as_text(value: Stored) -> str:
    return f"{Decimal(repr(value)):f}" if isinstance(value, float) else str(value)


def _text(given: str) -> str:
    if len(given) > TEXT_LENGTH:
        raise ValueError(f"is longer than {TEXT_LENGTH:,} characters")
    if given.isascii() and given.isprintable():
        return given
    text = re.sub("\r\n?", "\n", given)
    if _CONTROL.search(text):
        raise ValueError("holds a control character")
    return unicodedata.normalize("NFC", text)


def _decimal(given: object) -> Decimal:
    if isinstance(given, Decimal):
        return given
    if isinstance(given, int | float) and not isinstance(given, bool):
        return Decimal(repr(given))
    if isinstance(given, str) and _PLAIN_NUMBER.fullmatch(given):
        return Decimal(given)
    raise ValueError("must be a number, written as 1234.5")


def _number(given: object) -> int | float:
    exact = _decimal(given)
    if abs(exact) >= 10**DIGITS or Decimal(repr(float(exact))) != exact:
        raise ValueError(f"has more than {DIGITS} digits, so it belongs in a text field")
    return int(exact) if exact == int(exact) else float(exact)


def _money(given: object, currency: str) -> int:
    """In the currency's smallest unit."""
    numerator, denominator = _decimal(given).as_integer_ratio()
    units, rest = divmod(numerator * int(10 ** decimals(currency)), denominator)
    if rest:
        raise ValueError(f"has more than the {decimals(currency)} decimals of {currency}")
    if abs(units) >= 10**DIGITS:
        raise ValueError(f"has more than {DIGITS} digits")
    return units


def _date(given: str) -> str:
    try:
        return date.fromisoformat(given).isoformat()
    except ValueError:
        raise ValueError("must be a date, written as 2027-01-31") from None


def _choice(given: str, choices: tuple[str, ...]) -> str:
    if given in choices:
        return given
    wanted = _text(given).casefold()
    for choice in choices:
        if choice.casefold() == wanted:
            return choice
    raise ValueError(f"must be one of {', '.join(choices)}")
