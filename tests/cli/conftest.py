import json
import os
import pty
import select
import subprocess
from contextlib import ExitStack, suppress

import pytest

from tests.harness.daemon import BIN, Daemon


class Cli(Daemon):
    """A home that only the `vyre` command starts and stops."""

    def __init__(self, home):
        super().__init__(home)
        for name in ("VYRE_URL", "VYRE_KEY", "SSH_CONNECTION", "DISPLAY", "WAYLAND_DISPLAY"):
            self.environment.pop(name, None)
        self.opened = home.with_name("opened")
        browser = home.with_name("browser")
        browser.write_text(f'#!/bin/sh\necho "$1" >> "{self.opened}"\n')
        browser.chmod(0o755)
        self.environment["BROWSER"] = str(browser)

    def json(self, *words, **how):
        return json.loads(self.vyre(*words, "--json", **how).stdout)

    def refusal(self, *words, **how):
        """The one line with which a command fails."""
        done = self.vyre(*words, check=False, **how)
        assert done.returncode != 0, done.stdout
        assert done.stderr.count("\n") == 1, done.stderr
        return done.stderr

    def start(self, *options):
        self.state = self.json("up", "--port", self.port, *options)
        self.url, self.port = self.state["url"], self.state["port"]
        return self

    def stop(self):
        self.vyre("down")

    def terminal(self, *words):
        return self.cleanup.enter_context(Terminal(words, self.environment))


class Terminal(ExitStack):
    """`vyre` on a pseudo-terminal."""

    def __init__(self, words, environment, on_host=lambda *command: command):
        super().__init__()
        self.ours, theirs = pty.openpty()
        self.shown = ""
        self.process = subprocess.Popen(
            on_host(BIN / "vyre", *map(str, words)),
            **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
            env={**environment, "TERM": "xterm", "COLUMNS": "100"},
            start_new_session=True,
        )
        os.close(theirs)
        self.callback(os.close, self.ours)
        self.callback(self.process.wait)
        self.callback(self.process.kill)

    def _read(self):
        assert select.select([self.ours], [], [], 60)[0], self.shown
        with suppress(OSError):
            more = os.read(self.ours, 65536)
            self.shown += more.decode(errors="replace")
            return more
        return b""

    def expect(self, text):
        while text not in self.shown:
            assert self._read(), self.shown

    def type(self, line):
        os.write(self.ours, line.encode() + b"\n")

    def finish(self):
        while self._read():
            pass
        return self.process.wait()


@pytest.fixture
def fresh(tmp_path):
    with Cli(tmp_path / "home") as home:
        yield home


@pytest.fixture(scope="session")
def cli(tmp_path_factory):
    """One running home with an owner, shared by the tests that leave it running."""
    with Cli(tmp_path_factory.mktemp("cli") / "home") as home:
        home.owner = home.start().set_up()
        yield home
    assert home.complaints() == []
