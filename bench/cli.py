"""How long the CLI takes to answer, beside only importing the library that it is built on."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.kit import Row, in_turns, seconds
from tests.harness.daemon import Daemon


def rows(folder: Path) -> Iterator[Row]:
    importing = partial(subprocess.run, [sys.executable, "-c", "import typer"], check=True)
    with Daemon(folder / "home").start() as daemon:
        daemon.set_up()
        for words in (["status"], ["call", "system.echo", '{"text": "hello"}']):
            ours, theirs = in_turns(
                partial(seconds, partial(daemon.vyre, *words)),
                partial(seconds, importing),
                rounds=15,
            )
            yield Row(
                f"vyre {words[0]}", ours * 1000, "ms", "import typer", theirs * 1000, at_most=2
            )
