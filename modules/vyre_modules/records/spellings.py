"""Numbers, amounts and dates as people write them. Each function gives every possible reading."""

import re
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import cache

from vyre_adapters.workbook import Cell

Readings = dict[str, Decimal | str]  # By convention: a decimal mark, or an order of day and month.

# What stands for "nothing" in a column that does not hold text.
BLANKS = frozenset(
    {"", "-", "--", "\u2013", "\u2014", "n/a", "na", "#n/a", "null", "none", "nan", "\\n"}
)

# A sign, and the currencies that use it. The first is assumed for a new field.
_SIGNS = {
    "€": "EUR",
    "£": "GBP EGP",
    "$": "USD CAD AUD NZD SGD HKD MXN ARS CLP COP BRL TWD",
    "US$": "USD",
    "R$": "BRL",
    "¥": "JPY CNY",
    "₹": "INR",
    "₩": "KRW",
    "zł": "PLN",
    "kr": "SEK NOK DKK ISK",
}
_UNIT = rf"[A-Z]{{3}}|{'|'.join(map(re.escape, _SIGNS))}"
_AMOUNT = re.compile(
    rf"(?P<open>\()?(?P<early>[-+])? ?(?P<before>{_UNIT})? ?(?P<sign>[-+(])? ?"
    rf"(?P<digits>[0-9.,]([0-9.,' ]{{0,40}}[0-9])?)(?P<power>[eE](-[0-9]{{1,2}}|\+?0?[0-9]))?"
    rf" ?(?P<after>{_UNIT})? ?(?P<late>[-)])?"
)
_PLAIN = str.maketrans("\u00a0\u202f\u2009\u2019\u2212\u2013", "   '--")
_PLAIN |= {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}  # Full-width forms.
_DIGITS = {
    mark: re.compile(
        rf"([0-9]*|[1-9][0-9]{{0,2}}(?P<group>[{group}' ])([0-9]{{2,3}}(?P=group))*[0-9]{{3}})"
        rf"([{mark}][0-9]+)?"
    )
    for mark, group in (".,", ",.")
}

_MONTHS = (
    "january januar janvier enero",
    "february februar février febrero",
    "march märz mrz mars marzo",
    "april avril abril",
    "may mai mayo",
    "june juni juin junio",
    "july juli juillet julio",
    "august août agosto",
    "september septembre septiembre",
    "october oktober octobre octubre",
    "november novembre noviembre",
    "december dezember décembre diciembre",
)
_MIDNIGHT = re.compile(r"[t ]+(0?0:00(:00(\.0+)?)?(z|\+00:?00)?|12:00(:00)? ?am)$")
_FILLER = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=[0-9])(st|nd|rd|th)\b|\b(of|de)\b")
_CENTURY_TURNS = 50  # As in spreadsheets, a year written as 49 is 2049, and 50 is 1950.


@cache
def _codes() -> frozenset[str]:
    import iso4217

    return frozenset(currency.code for currency in iso4217.Currency)


def currencies(cell: Cell) -> list[str]:
    """Those that the cell's sign or code can mean."""
    found = isinstance(cell, str) and _AMOUNT.fullmatch(cell.translate(_PLAIN))
    unit = found and (found["before"] or found["after"])
    return _SIGNS.get(unit, unit).split() if unit else []


def numbers(cell: Cell) -> Readings:
    if isinstance(cell, int | float) or (
        isinstance(cell, str) and cell.isascii() and cell.isdigit()
    ):
        return dict.fromkeys(_DIGITS, Decimal(str(cell)))
    if not isinstance(cell, str) or not (found := _AMOUNT.fullmatch(cell.translate(_PLAIN))):
        return {}
    marks = "".join(filter(None, found.group("open", "early", "sign", "late")))
    units = list(filter(None, found.group("before", "after")))
    if marks not in ("", "+", "-", "()") or len(units) > 1:
        return {}
    if units and units[0] not in _SIGNS and units[0] not in _codes():
        return {}
    readings: Readings = {}
    for mark, pattern in _DIGITS.items():
        if shape := pattern.fullmatch(digits := found["digits"]):
            plain = digits.replace(shape["group"] or " ", "").replace(mark, ".")
            sign = "-" if marks in ("-", "()") else ""
            readings[mark] = Decimal(sign + plain + (found["power"] or ""))
    return readings


@cache
def _months() -> dict[str, str]:
    """Each name and abbreviation that can mean only one month."""
    meanings: dict[str, set[int]] = {}
    for month, names in enumerate(_MONTHS, 1):
        for name in names.split():
            for length in range(3, len(name) + 1):
                meanings.setdefault(name[:length], set()).add(month)
    return {name: str(*months) for name, months in meanings.items() if len(months) == 1}


def dates(cell: Cell) -> Readings:
    if not isinstance(cell, str) or len(cell) > 40:
        return {}
    text = _FILLER.sub("", _MIDNIGHT.sub("", cell.translate(_PLAIN).lower()))
    parts = re.split(r"[-/., 年月日]+", text.strip(" ,.日"))
    if len(parts) == 1 and len(text) == 8:
        parts = [text[:4], text[4:6], text[6:]]
    if len(parts) != 3:
        return {}
    first, second, third = (_months().get(part, part) for part in parts)
    orders = {"dmy": (third, second, first), "mdy": (third, first, second)}
    if len(first) == 4:
        orders = dict.fromkeys(orders, (first, second, third))
    elif parts[0] != first or parts[1] != second:
        orders = dict.fromkeys(orders, orders["mdy" if parts[0] != first else "dmy"])
    readings: Readings = {}
    for order, (year, month, day) in orders.items():
        with suppress(ValueError):
            century = {2: 2000 if int(year) < _CENTURY_TURNS else 1900, 4: 0}.get(len(year))
            if century is not None and len(month) <= 2 and len(day) <= 2:
                readings[order] = date(century + int(year), int(month), int(day)).isoformat()
    return readings


def is_day_number(cell: Cell) -> bool:
    """Whether it may be a date that lost its format. It counts days from 1900, or from 1904."""
    return bool(re.fullmatch(r"[2-5][0-9]{4}", str(cell)))


def is_code(cell: Cell) -> bool:
    """Whether digits would lose something as a number, as a postcode or a phone number would."""
    return isinstance(cell, str) and bool(re.match(r"0[0-9 ]|\+[0-9 ]{8}|[0-9]{16}", cell))


def looks_like_data(cell: Cell) -> bool:
    text = str(cell)
    is_year = re.fullmatch(r"(19|20)[0-9]{2}", text)
    return bool(dates(cell) or re.search(r"\w@\w+\.", text) or (numbers(cell) and not is_year))
