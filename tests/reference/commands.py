"""Every command, from the same declarations as `--help`."""

from typer.core import TyperArgument, TyperGroup

from tests.reference.markdown import page, prose, table
from vyre.cli import root_command

_ABOUT = "Each also takes `--json` and `--help`. See also [how commands behave](../cli.md)."


def walk(command=None, words=("vyre",)):
    """Each command that runs, with the words that lead to it."""
    command = command or root_command()
    if not isinstance(command, TyperGroup) or (command.invoke_without_command and words[1:]):
        yield words, command
    if isinstance(command, TyperGroup):
        for name in command.list_commands(None):
            if not (below := command.get_command(None, name)).hidden:
                yield from walk(below, (*words, name))


def _described(words, command):
    context = command.context_class(command)
    usage = [piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]"]
    rows = [
        (f"`{record[0]}`", record[1])
        for one in command.params
        if "--json" not in one.opts and (record := one.get_help_record(context))
        if not isinstance(one, TyperArgument) or one.help
    ]
    yield f"### {' '.join(words)}"
    if usage and not isinstance(command, TyperGroup):
        yield f"`{' '.join([*words, *usage])}`"
    yield prose(command.help or "")
    yield table(("Takes", "Meaning"), rows)


def pages():
    blocks, noun = [], None
    for words, command in walk():
        if words[1] != noun:
            blocks.append(f"## {(noun := words[1])}")
        blocks += _described(words, command)
    yield "commands.md", page("Commands", _ABOUT, *blocks)
