"""An agent's key is made here, and only its hash goes to the daemon."""

import secrets
from hashlib import sha256
from typing import Annotated, NamedTuple

import typer

from vyre.shell import calls

tool_names = calls.completer("system.tools", "tools", "name")

Tools = Annotated[
    list[str] | None,
    typer.Option(
        "--tool",
        help="A tool that it may call, in place of the default. Repeat it for more.",
        autocompletion=tool_names,
    ),
]


class Key(NamedTuple):
    text: str
    sha256: str


def new_key() -> Key:
    text = "vyre_" + secrets.token_urlsafe(32)
    return Key(text, sha256(text.encode()).hexdigest())
