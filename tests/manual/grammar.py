"""Holds a command as it is written against the CLI's own tree, without running it."""

import re
import shlex
from functools import cache

from vyre.cli import root_command

_PLACEHOLDER = re.compile(r"[A-Z][A-Z_-]*(\.\.\.)?|.*….*|\.\.\.")
_SHELL = {"<", ">", "|", "&&"}


@cache
def _root():
    root = root_command()
    for word in root.list_commands(None):
        root.get_command(None, word)
    return root


def _options(command):
    """Whether each takes a value."""
    found = {"--help": False, "-h": False}
    for option in command.params:
        if option.param_type_name == "option":
            found |= dict.fromkeys((*option.opts, *option.secondary_opts), not option.is_flag)
    return found


def _fault(command, words):
    arguments = [one.nargs for one in command.params if one.param_type_name == "argument"]
    verbs, options, given = getattr(command, "commands", {}), _options(command), 0
    words = list(words)
    while words and (word := words.pop(0)) not in {"--", *_SHELL}:
        if re.match(r"--?[a-z]", word):
            if word not in options:
                return f"it has no option {word}"
            words = words[1:] if options[word] else words
        elif not verbs:
            given += word not in ("...", "…")
        elif _PLACEHOLDER.fullmatch(word):
            return None
        elif unknown := [verb for verb in word.split("|") if verb not in verbs]:
            return f"it has no word {unknown[0]}"
        else:
            return next(filter(None, (_fault(verbs[v], words) for v in word.split("|"))), None)
    if -1 not in arguments and given > sum(arguments):
        return "it has too many arguments"
    return None


def fault(line):
    """What is wrong with the words and options of `vyre ...`, or None. Parts may be left out."""
    commands = re.split(r"(?:;| &&) (?=vyre )", re.sub(r"[\[\]]", "", line))
    faults = (_fault(_root(), shlex.split(command, comments=True)[1:]) for command in commands)
    return next(filter(None, faults), None)
