"""Times as people type them, in this machine's zone."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from vyre.errors import Invalid

_HELP = "2027-01-31, '2027-01-31 09:00', or a while ago: 30m, 12h, 7d, 4w."
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_DATE_LENGTH = len("2027-01-31")

Since = Annotated[str | None, typer.Option(metavar="TIME", help=f"From {_HELP}")]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="Up to then. A date is included.")]


def period(since: str | None, until: str | None) -> dict[str, str | None]:
    """The arguments of a tool that takes a period."""
    return {"since": _moment("--since", since, 0), "until": _moment("--until", until, 1)}


def _moment(option: str, given: str | None, days_past_a_date: int) -> str | None:
    if given is None:
        return None
    text = given.strip()
    try:
        if ago := re.fullmatch(r"([0-9]+) ?([mhdw])", text):
            moment = datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
        else:
            past = days_past_a_date if len(text) <= _DATE_LENGTH else 0
            moment = datetime.fromisoformat(text) + timedelta(days=past)
        return moment.astimezone().isoformat(timespec="milliseconds")
    except (ValueError, OverflowError):
        raise Invalid(f"{option}: cannot read {given}. Write {_HELP}") from None
