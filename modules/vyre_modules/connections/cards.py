"""What an approver reads first of an HTTP request. It is worked out here, and signed."""

from decimal import Decimal, InvalidOperation

from vyre_kernel.contract import Args, Invalid, JsonObject, to_json
from vyre_modules.connections.http_settings import Amount, Card

_MOST_DIGITS = 24


class Summary(Args):
    amount: str | None = None
    amount_note: str | None = None
    to: str | None = None
    text: str | None = None


def field_of(value: object, path: str) -> object:
    """The value at a dotted path, or None."""
    if isinstance(value, dict) and path in value:
        return value[path]
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value


def summarize(card: Card, arguments: JsonObject) -> Summary:
    def words(path: str | None) -> str | None:
        value = field_of(arguments, path) if path else None
        return value if value is None or isinstance(value, str) else to_json(value).decode()

    amount, note = _money(card.amount, arguments) if card.amount else (None, None)
    return Summary(amount=amount, amount_note=note, to=words(card.to), text=words(card.text))


def _money(declared: Amount, arguments: JsonObject) -> tuple[str | None, str | None]:
    given = field_of(arguments, declared.field)
    if given is None:
        return declared.absent, None
    number = _number(declared, given)
    named = field_of(arguments, declared.currency_field) if declared.currency_field else None
    code = str(named or declared.currency or "").upper()
    decimals = declared.decimals.get(code, _iso_decimals(code))
    if decimals is None and declared.units == "minor":
        note = (
            f"That is {number.scaleb(-2):,.2f} in a currency with cents, such as USD or EUR,"
            f" and {number:,f} in one without, such as JPY."
        )
        return f"{number:f} in the smallest unit {code[:20]}".strip(), note
    if decimals is None:
        return f"{number:,f} {code[:20]}".strip(), None
    if declared.units == "minor":
        number = number.scaleb(-decimals)
    places = max(decimals, -int(number.normalize().as_tuple().exponent))  # Nothing is rounded.
    return f"{number:,.{places}f} {code}", None


def _number(declared: Amount, given: object) -> Decimal:
    try:
        number = Decimal(str(given))
    except InvalidOperation:
        raise Invalid(f"{declared.field}: must be a number") from None
    plain = str(given).isascii() and "_" not in str(given) and len(str(given)) <= _MOST_DIGITS
    if not plain or not number.is_finite() or abs(number.adjusted()) > _MOST_DIGITS:
        raise Invalid(f"{declared.field}: must be a plain number of at most {_MOST_DIGITS} digits")
    if declared.units == "minor" and number != number.to_integral_value():
        raise Invalid(f"{declared.field}: give a whole number of the smallest unit, such as cents")
    return number


def _iso_decimals(code: str) -> int | None:
    from iso4217 import Currency

    try:
        return Currency(code).exponent
    except ValueError:
        return None
