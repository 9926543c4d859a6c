"""Finding things by what people call them, and saying which name was not found."""

import re
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import TypeVar

import typer

from vyre.replies import JsonObject
from vyre.shell import calls, output

Given = TypeVar("Given", str, None)

_ID = re.compile(r"[A-Za-z]+[_:][0-9a-f]{20,}")
_MOST_SEARCHED, _MOST_NAMED = 1000, 6


def is_id(given: str) -> bool:
    return bool(_ID.fullmatch(given))


def suggestion(given: str, known: Iterable[str]) -> str:
    """A sentence, with a space before it, that offers the nearest name or a few. Or nothing."""
    names = {name.casefold(): name for name in known if not is_id(name)}
    if near := get_close_matches(given.casefold(), names, 1):
        return f" Did you mean {names[near[0]]}?"
    return f" There are: {', '.join(names.values())}." if 0 < len(names) <= _MOST_NAMED else ""


def pick(given: str, names: dict[str, str], noun: str, listing: str) -> str:
    """The one id in `names` that is `given`, or has that name in any case."""
    if given in names:
        return given
    found = [id for id, name in names.items() if name.casefold() == given.casefold()]
    if not found:
        near = suggestion(given, names.values())
        output.fail(f"No {noun} is named {given}.{near} See `{listing}`.")
    if len(found) > 1:
        output.fail(f"Several are named {given}. Give one of their ids: {', '.join(found)}.")
    return found[0]


def by_id(items: Iterable[JsonObject], field: str = "name") -> dict[str, str]:
    return {item["id"]: item[field] or "" for item in items}


def everything(tool: str, field: str, /, **arguments: object) -> list[JsonObject]:
    """The newest items of a list tool, which are those that a name can find."""
    return calls.listed(tool, field, _MOST_SEARCHED, **arguments)


def finder(
    noun: str, listing: str, names: Callable[[], dict[str, str]]
) -> Callable[[typer.Context, Given], Given]:
    """For `callback=`: turns a name into its id. An id costs no call."""

    def find(context: typer.Context, given: Given) -> Given:
        if given is None or is_id(given) or context.resilient_parsing:
            return given
        return pick(given, names(), noun, listing)

    return find


def titles(tool: str, field: str, /, **arguments: object) -> Callable[[], dict[str, str]]:
    """For `finder`."""
    return lambda: by_id(everything(tool, field, **arguments), "title")


def record(given: str, binned: bool = False) -> str:
    """The id of the record that is given as TYPE/TITLE, or by its id."""
    if is_id(given):
        return given
    kind, _, title = given.partition("/")
    if not title:
        output.fail(f"Name a record as TYPE/TITLE, such as Clients/{given}, or by its id.")
    kinds = by_id(calls.call("records.types")["types"])
    kind = kinds[pick(kind, kinds, "type", "vyre records types")]
    found = everything("records.list", "records", type=kind, search=title, binned=binned)
    return pick(title, by_id(found, "title"), "record", f"vyre records list {kind}")
