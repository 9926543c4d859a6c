"""Turning an error into a line that names what was wrong, and the command to try next."""

import os
import re
from typing import TYPE_CHECKING

import typer

from vyre import errors
from vyre.login import Login
from vyre.shell import naming

if TYPE_CHECKING:
    from typer._click import Context

_MAKING, _NEW_NAMES = {"add", "put", "draft", "clone"}, {"name", "site", "agent"}
_LOG_IN_AGAIN = "A restore of the server ends every login. Run `vyre logout`, then `vyre login`."
_LISTINGS = {"vyre records": "vyre records types"}
_LISTINGS_OF_OPTIONS = {"via": "vyre connections list", "folder": "vyre files list"}


def for_usage(error: typer.TyperException) -> str:
    context = getattr(error, "ctx", None)
    message = error.format_message().replace("Value error, ", "")
    return _and_see(message, f"{context.command_path if context else 'vyre'} --help")


def for_refusal(error: errors.VyreError, context: "Context | None") -> str:
    """`context` is that of the command that was run."""
    message = str(error)
    if context is None or type(error) is errors.VyreError:
        return message
    if isinstance(error, errors.NotFound):
        message = _missing(context) or message
    if isinstance(error, errors.Unauthenticated) and "VYRE_KEY" not in os.environ and Login.load():
        message = f"{message} {_LOG_IN_AGAIN}"
    if isinstance(error, errors.Invalid):
        message = _with_option(message, context)
    if "`" in message or "://" in message or not (command := _next(error, context)):
        return message
    return _and_see(message, command)


def _and_see(message: str, command: str) -> str:
    stop = "" if message.endswith((".", "?")) else "."
    return f"{message}{stop} See `{command}`."


def _next(error: errors.VyreError, context: "Context") -> str | None:
    if isinstance(error, errors.Unauthenticated | errors.Unavailable):
        return "vyre doctor"
    if context.command_path in ("vyre call", "vyre tools"):
        if isinstance(error, errors.Invalid):
            return f"vyre tools {context.params.get('tool', 'TOOL')}"
        return "vyre tools" if isinstance(error, errors.NotFound) else None
    if isinstance(error, errors.Invalid):
        return f"{context.command_path} --help"
    if isinstance(error, errors.NotFound | errors.Conflict):
        for option, listing in _LISTINGS_OF_OPTIONS.items():
            if context.params.get(option):
                return listing
        noun = context
        while noun.parent and noun.parent.parent:
            noun = noun.parent
        if "list" in getattr(noun.command, "commands", ()):
            return _LISTINGS.get(noun.command_path, f"{noun.command_path} list")
    return None


def _missing(context: "Context") -> str | None:
    """The daemon never says what it did not find, but the shell's completion knows what exists."""
    makes = _MAKING.intersection(context.command_path.split())
    for parameter in context.command.params:
        if makes and parameter.name in _NEW_NAMES and parameter.param_type_name == "argument":
            continue
        given = context.params.get(parameter.name or "")
        if isinstance(given, str) and getattr(parameter, "_custom_shell_complete", None):
            known = [str(item.value) for item in parameter.shell_complete(context, "")]
            if given.casefold() not in map(str.casefold, known):
                near = "" if naming.is_id(given) else naming.suggestion(given, known)
                return f"There is no {given}, or it is not yours to use.{near}"
    return None


def _with_option(message: str, context: "Context") -> str:
    """The daemon begins with the tool's field, as `date_order:`. Here that is `--date-order:`."""
    if field := re.match(r"[a-z_]+(?=: )", message):
        for parameter in context.command.params:
            if parameter.name == field[0] and parameter.opts[0].startswith("--"):
                return parameter.opts[0] + message[field.end() :]
    return message
