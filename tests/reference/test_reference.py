"""The tools' pages are checked in tests/e2e/test_team.py."""

import ast
import json
import re
import sqlite3
import tarfile
from contextlib import closing
from importlib.metadata import version

import pytest

from tests.reference import FOLDER, ROOT, commands, events, settings
from tests.upgrades.fixture import FIXTURES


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


def test_every_event_that_the_source_names_is_in_the_reference():
    files = [file for top in ("kernel", "door", "modules") for file in (ROOT / top).rglob("*.py")]
    emitted = set()
    for node in (node for file in files for node in ast.walk(ast.parse(file.read_text()))):
        match node:
            case ast.Call(ast.Attribute(attr="emit" | "entry"), [ast.Constant(kind), _]):
                emitted.add(kind)
    assert "call.allowed" in emitted and emitted - set(events.wording()) == set()


def test_every_event_of_a_furnished_space_is_in_the_reference(tmp_path):
    """Some types are put together while running, so the source does not show them."""
    with tarfile.open(FIXTURES / version("vyre") / "home.tar.xz") as tar:
        tar.extract("data/vyre.db", tmp_path, filter="data")
    with closing(sqlite3.connect(tmp_path / "data/vyre.db")) as db:
        logged = {json.loads(body)["type"] for (body,) in db.execute("SELECT body FROM events")}
    assert "hold.done" in logged and logged - set(events.wording()) == set()
