"""The tools' pages are checked in tests/e2e/test_team.py."""

import re

import pytest

from tests.reference import FOLDER, ROOT, commands, events, settings


@pytest.mark.parametrize("source", [commands, events, settings], ids=lambda one: one.__name__)
def test_a_reference_is_not_stale(source):
    ((name, text),) = source.pages()
    assert (FOLDER / name).read_text() == text, "Run `make generate`."


def test_every_command_says_what_it_does():
    assert [words for words, command in commands.walk() if not command.help] == []


def test_every_variable_that_the_cli_reads_is_in_the_reference():
    source = "".join(file.read_text() for file in (ROOT / "clients/vyre").rglob("*.py"))
    own = {name for name in settings.VARIABLES if name.startswith("VYRE_")}
    assert set(re.findall(r'"(VYRE_\w+)"', source)) == own
