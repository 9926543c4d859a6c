"""What help shows for a value: TEXT or NUMBER, where Typer would print its Python type."""

from functools import partial
from typing import TYPE_CHECKING

from typer.core import TyperArgument, _TyperParameter

if TYPE_CHECKING:
    from typer._click import Context, Parameter

_WORDS = {
    "str": "TEXT",
    "int": "NUMBER",
    "float": "NUMBER",
    "path": "PATH",
    "Path": "PATH",
    "file": "FILE",
    "dir": "FOLDER",
}


def give(parameter: "Parameter") -> None:
    """The placeholder is worked out only when help is shown."""
    if isinstance(parameter, _TyperParameter):
        vars(parameter)["display_type"] = partial(_placeholder, parameter)


def _placeholder(parameter: _TyperParameter, ctx: "Context") -> str:
    typed = _TyperParameter.display_type(parameter, ctx).strip("<>")
    one = typed.removeprefix("list[").removesuffix("]").removesuffix(" range")
    if one not in _WORDS:  # It lists the choices.
        return one
    if isinstance(parameter, TyperArgument):  # Its name says enough.
        return ""
    return f"{_WORDS[one]} (repeatable)" if typed.startswith("list[") else _WORDS[one]
