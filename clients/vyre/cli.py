"""The `vyre` command. Each file in `vyre.commands` is one of its words, imported when it is used.

A file defines `main`, a typer command function, or `app`, a `typer.Typer` with one command for
each verb. Every command gets `--json`, and every error becomes one line.
"""

import io
import os
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer
from typer.core import TyperGroup, TyperOption
from typer.main import get_command, get_group

from vyre import errors
from vyre.shell import calls, conversion, output, placeholders, vigil

if TYPE_CHECKING:
    from typer._click import Command, Context

_COMMANDS = Path(__file__).with_name("commands")
_entered: list["Context"] = []  # Each command that was entered, the innermost last.


class _Words(TyperGroup):
    def list_commands(self, ctx: "Context") -> list[str]:
        return sorted(file.stem.replace("_", "-") for file in _COMMANDS.glob("[a-z]*.py"))

    def get_command(self, ctx: "Context", cmd_name: str) -> "Command | None":
        if cmd_name not in (words := self.list_commands(ctx)):
            if ctx.resilient_parsing or cmd_name.startswith("-"):
                return None
            from difflib import get_close_matches

            near = get_close_matches(cmd_name, words, 1)
            hint = f"Did you mean `vyre {near[0]}`?" if near else "See `vyre --help`."
            output.fail(f"There is no command {cmd_name}. {hint}")
        if cmd_name not in self.commands:
            self.commands[cmd_name] = _load(cmd_name)
        return self.commands[cmd_name]


def _load(word: str) -> "Command":
    module = import_module(f"vyre.commands.{word.replace('-', '_')}")
    if hasattr(module, "app"):
        command: Command = get_group(module.app)
    else:
        single = typer.Typer(add_completion=False)
        single.command()(module.main)
        command = get_command(single)
    command.name = word
    return _finish(command)


def _finish(command: "Command") -> "Command":
    """Gives plain help to a command and all under it, and `--json` to each that runs."""
    command.rich_markup_mode = None  # type: ignore[attr-defined]
    if isinstance(command, TyperGroup):
        for verb in command.commands.values():
            _finish(verb)
        if command.commands:
            command.no_args_is_help = not command.invoke_without_command
    for parameter in command.params:
        placeholders.give(parameter)
    command.params.append(_json_option())
    return command


@cache
def _json_option() -> TyperOption:
    """Typer makes an option only from a function's parameter, so this takes one from there."""

    def choose(context: typer.Context, value: bool) -> None:
        _entered.append(context)
        output.mode.json |= value

    def carrier(
        json: Annotated[bool, typer.Option("--json", help="Print JSON.", callback=choose)] = False,
    ) -> None: ...

    app = typer.Typer(add_completion=False)
    app.command()(carrier)
    option = get_command(app).params[0]
    assert isinstance(option, TyperOption)
    option.expose_value, option.is_eager = False, True
    return option


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        output.say(f"vyre {version('vyre')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", help="Print the version.", callback=_print_version),
    ] = False,
) -> None:
    """Agents ask, a person signs the exact words, and it goes out once. Begin with `vyre up`."""


def root_command() -> TyperGroup:
    app = typer.Typer(cls=_Words, context_settings={"help_option_names": ["-h", "--help"]})
    app.callback()(_root)
    root = get_group(app)
    _finish(root)
    return root


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    conversion.defer()
    root = root_command()
    if "_VYRE_COMPLETE" in os.environ:
        from typer._completion_classes import completion_init

        completion_init()
    try:
        status = root.main(sys.argv[1:] or ["--help"], "vyre", standalone_mode=False)
    except errors.VyreError as error:
        from vyre.shell import advice

        line = advice.for_refusal(error, _entered[-1] if _entered else None)
        _exit(error.code, line, reply=str(error) if output.mode.errors_as_json else None)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        if context and type(error).__name__ == "NoArgsIsHelpError":
            typer.echo(context.get_help())
            return
        from vyre.shell import advice

        _exit("invalid", advice.for_usage(error), error.exit_code)
    except typer.Abort:
        _exit("error", "Stopped. Nothing was changed.")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _exit("error", f"{place}{error.strerror or error}.")
    if calls.client.cache_info().currsize:  # The command spoke to a daemon.
        vigil.keep(calls.client())
    sys.exit(status if isinstance(status, int) else 0)


def _exit(code: str, message: str, status: int = 1, reply: str | None = None) -> NoReturn:
    """`reply` stands in the JSON in place of `message`, where that must be the daemon's own."""
    if (output.mode.errors_as_json or "--json" in sys.argv) and not output.mode.answered:
        output.print_json({"error": {"code": code, "message": reply or message}})
    output.note(message)
    sys.exit(status)
