"""The version of a stored JSON object: its member `format`, or 1 if it has none."""

from contextlib import suppress

import msgspec


class _Versioned(msgspec.Struct):
    format: int = 1


def newer(text: str | bytes, what: str, known: int) -> str | None:
    """Words for a refusal, if it is of a later format. Nothing else in it is looked at."""
    with suppress(ValueError, RecursionError):
        if (found := msgspec.json.decode(text, type=_Versioned).format) > known:
            return (
                f"{what} was written by a newer Vyre (format {found}; this one reads up to"
                f" {known}). Upgrade Vyre."
            )
    return None
