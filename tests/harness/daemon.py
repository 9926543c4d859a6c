"""A real `vyred` in a home of its own."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.harness.callers import Person
from tests.harness.forking import Forked

BIN = Path(sys.executable).parent


class DidNotStart(Exception):
    pass


class Daemon:
    """It keeps its port from one start to the next, so callers outlive a restart."""

    forked = False
    bin = BIN

    def __init__(self, home):
        self.home, self.process, self.port = home, None, 0
        self.environment = {**os.environ, "VYRE_HOME": str(home), "XDG_STATE_HOME": f"{home}-state"}
        self.program, self.cleanup = [BIN / "vyred"], ExitStack()

    def start(self, *options):
        reading, writing = os.pipe()
        place = ["--home", self.home, "--port", str(self.port), "--log-to-file"]
        words = [*self.program, *place, *options, "--report-fd"]
        if self.forked and words[0] in (BIN / "vyred", sys.executable):
            script = words[1:] if words[0] == sys.executable else words
            self.process = Forked([*script, "{pipe}"], self.environment, writing)
        else:
            words.append(str(writing))
            self.process = subprocess.Popen(words, pass_fds=[writing], env=self.environment)
        os.close(writing)
        with os.fdopen(reading) as pipe:
            report = json.loads(pipe.readline() or '{"error": "it crashed"}')
        if "error" in report:
            self.process.wait()
            raise DidNotStart(report["error"])
        self.url, self.port = report["url"], report["port"]
        return self

    def stop(self):
        if self.process and self.process.poll() is None:
            self.process.terminate()
            try:
                assert self.process.wait(60) == 0
            finally:
                self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.stop()
        return self.start()

    def set_up(self, name="Owner"):
        return Person(self, (self.home / "keys/setup.code").read_text(), name)

    def cli_command(self, *words):
        return [self.bin / "vyre", *map(str, words)]

    def vyre(self, *words, stdin=None, check=True):
        """Runs the CLI on this home."""
        done = subprocess.run(
            self.cli_command(*words),
            env=self.environment,
            input=stdin or "",
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    def complaints(self):
        """What the daemon's own log has at level error. A fault inside Vyre shows here."""
        log = self.home / "vyred.log"
        lines = map(json.loads, log.read_text().splitlines()) if log.exists() else ()
        return [line for line in lines if line["level"] in ("error", "critical")]

    def __enter__(self):
        return self

    def __exit__(self, *error):
        try:
            self.cleanup.close()
        finally:
            self.stop()


def eventually(find, seconds=60):
    """The first true value of `find()`. The time only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def pytest_configure():
    Daemon.forked = True


@pytest.fixture
def daemon(tmp_path):
    """Fails the test if the daemon logs an error, unless the test sets `may_complain`."""
    with Daemon(tmp_path / "home") as running:
        running.may_complain = False
        yield running.start()
    assert running.may_complain or running.complaints() == []


@pytest.fixture
def owner(daemon):
    return daemon.set_up()


@pytest.fixture
def agent(owner):
    """An outside agent with the default tools."""
    return owner.add_agent()
