"""Printing. Everything here treats its text as a stranger's: nothing in it acts on the terminal.

Answers go to standard output; remarks, progress and errors to standard error.
"""

import io
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from shutil import get_terminal_size
from typing import NoReturn

import typer

from vyre.errors import VyreError
from vyre_proof import unseen


class _Mode:
    json = False  # --json was given.
    errors_as_json = False  # The command answers in JSON even without it.
    answered = False  # Standard output has its answer, so an error must add no other.


mode = _Mode()

_NARROWEST_COLUMN = 12

visible = unseen.spelled_out


def at_terminal() -> bool:
    """Whether a person is watching."""
    return sys.stdout.isatty() and sys.stderr.isatty() and not mode.json


def say(*lines: str) -> None:
    """Lines of the answer for people. With --json they are left out."""
    if not mode.json:
        print(*map(visible, lines), sep="\n", flush=True)


def note(*lines: str) -> None:
    print(*map(visible, lines), sep="\n", file=sys.stderr, flush=True)


def qr_code(link: str) -> None:
    """At a terminal, in colours of its own: a light theme would otherwise give its negative."""
    if at_terminal():
        import segno

        segno.make_qr(link).terminal(drawing := io.StringIO(), compact=True)
        for line in drawing.getvalue().splitlines():
            typer.secho(line, fg=typer.colors.BRIGHT_WHITE, bg=typer.colors.BLACK)


def fail(message: str) -> NoReturn:
    """Ends the command. The message says what to do next."""
    raise VyreError(message)


def print_json(value: object, *, one_line: bool = False) -> None:
    indent = 2 if sys.stdout.isatty() and not one_line else None
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    text = unseen.replaced(text, lambda hidden: json.dumps(hidden)[1:-1])
    mode.answered = True
    sys.stdout.buffer.write(text.encode() + b"\n")
    sys.stdout.buffer.flush()


def answer(value: object, *lines: str) -> None:
    """`value` with --json, and otherwise the lines."""
    if mode.json:
        print_json(value)
    elif lines:
        say(*lines)


def table(
    value: object, headers: Sequence[str], rows: Iterable[Sequence[object]], *, empty: str
) -> None:
    """`value` with --json, and otherwise the rows. With no rows, `empty` says what to do."""
    if mode.json:
        print_json(value)
        return
    cells = [[visible(_text(cell)) for cell in row] for row in rows]
    if not cells:
        note(empty)
        return
    from rich.cells import cell_len, set_cell_size

    def fit(cell: str, width: int) -> str:
        if cell_len(cell) > width:
            return set_cell_size(cell, width - 1) + "…"
        return set_cell_size(cell, width)

    cells.insert(0, [header.upper() for header in headers])
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    if sys.stdout.isatty():
        _shrink(widths, get_terminal_size().columns - 2 * (len(widths) - 1))
    for number, row in enumerate(cells):
        typer.secho("  ".join(map(fit, row, widths)).rstrip(), bold=True if number == 0 else None)


def _shrink(widths: list[int], room: int) -> None:
    """The first column is what people copy into the next command, so it stays whole."""
    widths[1:] = [min(width, max(room, _NARROWEST_COLUMN)) for width in widths[1:]]
    while sum(widths) > room and max(widths[1:], default=0) > _NARROWEST_COLUMN:
        widths[widths.index(max(widths[1:]), 1)] -= 1


def details(value: object, fields: Mapping[str, object]) -> None:
    """`value` with --json, and otherwise the fields that are not empty, nested ones by path."""
    if mode.json:
        print_json(value)
        return
    flat = [(visible(name), text) for name, text in _flatten("", fields) if text]
    width = max((len(name) for name, _ in flat), default=0)
    for name, text in flat:
        first, *rest = text.split("\n")
        # The bar keeps a line of somebody's text from passing for a field.
        bar = "| " if rest else ""
        say(f"{name:{width}}  {bar}{first}", *(f"{'':{width}}  {bar}{line}" for line in rest))


def _flatten(path: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        value = dict(enumerate(value))
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield from _flatten(f"{path}.{name}" if path else str(name), inner)
    else:
        yield path, _text(value)


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    return "" if value is None else str(value)


def when(time: str | None, otherwise: str = "") -> str:
    """One of the daemon's times, in this machine's zone."""
    return f"{datetime.fromisoformat(time).astimezone():%Y-%m-%d %H:%M}" if time else otherwise


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"


@contextmanager
def progress(doing: str) -> Iterator[Callable[[str], None]]:
    """A spinner, at a terminal only. It gives a function that says how far the work is."""
    if not sys.stderr.isatty() or mode.json:
        yield lambda detail: None
        return
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    spinner = Spinner("dots", Text(visible(doing)))
    with Live(spinner, console=Console(stderr=True), transient=True, redirect_stdout=False):
        yield lambda detail: spinner.update(text=Text(visible(f"{doing} {detail}")))
