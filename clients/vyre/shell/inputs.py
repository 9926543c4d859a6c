"""Reading what a person gives a command: files, JSON, secrets and a yes."""

import io
import json
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from getpass import getpass
from pathlib import Path
from typing import Annotated, BinaryIO, TextIO

import typer

from vyre.errors import Invalid
from vyre.replies import JsonObject
from vyre.shell import output

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
Most = Annotated[int, typer.Option("--limit", "-L", min=1, help="The most to list.")]
OutputFile = Annotated[
    Path | None, typer.Option("--output", "-o", help="Write to this file, not to standard output.")
]

STDIN = Path("-")
_MOST_CHARACTERS = 64 << 20  # Well above the largest body that the daemon takes.


def open_bytes(path: Path) -> AbstractContextManager[BinaryIO]:
    """A file, or standard input for `-`."""
    return nullcontext(sys.stdin.buffer) if path == STDIN else path.open("rb")


@contextmanager
def open_text(path: Path, errors: str = "strict") -> Iterator[TextIO]:
    """Also as Windows saves it: with a BOM, UTF-16 or CRLF."""
    with open_bytes(path) as file:
        assert isinstance(file, io.BufferedReader)
        text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]), errors)
        try:
            yield text
        except UnicodeError:
            raise Invalid(f"{_name(path)} is not UTF-8 text. Save it as UTF-8.") from None
        finally:
            text.detach()


def read_text(path: Path) -> str:
    with open_text(path) as file:
        text = file.read(_MOST_CHARACTERS + 1)
    if len(text) > _MOST_CHARACTERS:
        raise Invalid(f"{_name(path)} is longer than the limit of {_MOST_CHARACTERS:,} characters.")
    return text


def read_if_given(path: Path | None) -> str | None:
    return read_text(path) if path else None


def typed_or_piped(text: str) -> str:
    """The text itself, or standard input for `-`."""
    return read_text(STDIN) if text == "-" else text


def json_object(given: str) -> JsonObject:
    """JSON as it was typed, or from the file in `@FILE`, or from standard input for `-`."""
    source = Path(given.removeprefix("@")) if given == "-" or given.startswith("@") else None
    name = _name(source) if source else "The argument"
    try:
        value = json.loads(read_text(source) if source else given, object_pairs_hook=_once_each)
    except (ValueError, RecursionError) as error:
        raise Invalid(f"{name} is not usable JSON: {error}.") from None
    if not isinstance(value, dict):
        raise Invalid(f'{name} must be a JSON object, such as {{"text": "hello"}}.')
    return value


def _once_each(members: list[tuple[str, object]]) -> JsonObject:
    found: JsonObject = {}
    for name, value in members:
        if name in found:
            raise ValueError(f"{name} is given twice")
        found[name] = value
    return found


def pairs(option: str, given: list[str] | None, separator: str = "=") -> dict[str, str]:
    """The values of a repeated option of the form NAME=VALUE."""
    found = {}
    for text in given or ():
        name, separated, value = text.partition(separator)
        if not separated or not name.strip() or name.strip() in found:
            raise Invalid(f"{option} takes NAME{separator}VALUE, with each name once.")
        found[name.strip()] = value
    return found


def secret(label: str) -> str:
    """From a hidden prompt, or standard input less its last line break. Never from arguments."""
    if sys.stdin.isatty():
        return getpass(f"{label}: ")
    if value := read_text(STDIN).removesuffix("\n"):
        return value
    raise Invalid(f"{label}: standard input is empty. Pipe it in, or run this at a terminal.")


def from_vault(name: str) -> str:
    """What stands for a secret in a connection's settings."""
    return "{{vault:" + name + "}}"


def confirm(question: str, yes: bool) -> None:
    """Returns only on a yes. A script says it with --yes."""
    if yes:
        return
    if not sys.stdin.isatty():
        output.fail("This needs a yes. Run it at a terminal, or add `--yes`.")
    typer.confirm(output.visible(question), abort=True, err=True)


def _name(path: Path) -> str:
    return "Standard input" if path == STDIN else str(path)
