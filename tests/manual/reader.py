"""Somebody who types a page's commands at a terminal, and signs what they ask for."""

import os
import re
import select
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from tests.harness.daemon import BIN, Daemon
from tests.harness.forking import Forked
from vyre.home import Home

HERE = Path(__file__).parent
_PATIENCE = 120
_HOLD = re.compile(r"\bh_[0-9a-f]+")
_STYLES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\r")


class Reader:
    """The owner of a new Space, with an empty folder and HOME.

    `means` has what stands for a page's example hosts and placeholders, and `types` the answer
    to each prompt, or a function that gives it. `before` has what happens ahead of the line
    that starts with those words.
    """

    def __init__(self, folder, cleanup):
        self.folder, self.strays, self.said = folder / "user", folder / "strays", ""
        self.folder.mkdir()
        self.daemon = Daemon(folder / "home")
        self.daemon.environment = self.environment = {
            "HOME": str(self.folder),
            "PATH": f"{self.folder}/bin:{BIN}:{os.environ['PATH']}",
            "VYRE_HOME": str(self.daemon.home),
            "PYTHONPATH": str(HERE / "fence"),
            "STRAYS": str(self.strays),
            "LANG": "C.UTF-8",
            "TERM": "dumb",
        }
        self.daemon.program = [sys.executable, HERE / "fenced_daemon.py"]
        self.cleanup, self.owner = cleanup, cleanup.enter_context(self.daemon).start().set_up()
        self.means = {"http://localhost:7420": self.daemon.url}
        self.means |= {command: f"{command} --port 0" for command in ("vyre up", "vyre join")}
        self.types, self.before = {}, {}
        self.write({".curlrc": "fail-with-body\n"})

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def has(self, stand_in):
        return self.cleanup.enter_context(stand_in)

    def move_to(self, name):
        """Goes on at another machine, and stops the Vyre that is started there."""
        self.environment = self.environment | {"VYRE_HOME": str(self.folder.with_name(name))}
        self.stop_at_the_end()

    def stop_at_the_end(self):
        self.cleanup.callback(self._type, "vyre down", self.environment)

    def meanwhile(self, act):
        """For what somebody does in the app while a command waits."""
        self.cleanup.callback(self.has(ThreadPoolExecutor(1)).submit(act).result)

    def last_said(self, pattern):
        return re.findall(pattern, self.said)[-1]

    def follow(self, line):
        for start in [start for start in self.before if line.startswith(start)]:
            self.before.pop(start)()
        for example, meant in self.means.items():
            line = line.replace(example, meant)
        if not line.startswith("vyre "):  # The fence holds only Python.
            assert not re.search(r"://(?!localhost:)", line), f"{line} leaves loopback"
        status, said = self._type(line, self.environment)
        assert not self.strays.exists(), f"{line} tried to reach {self.strays.read_text()}"
        assert status == 0, f"{line}\n{said}"
        self._sign_all()

    def _sign_all(self):
        running = Home(self.daemon.home).running()
        if running and running.port == self.daemon.port:
            for hold in self.owner.call("gate.list", state="held")["holds"]:
                outcome = self.owner.approve(hold)
                assert outcome["state"] == "done", outcome

    def _type(self, line, environment):
        keyboard, terminal = os.openpty()
        words = [HERE / "at_terminal.py", "{pipe}", self.folder, line]
        process, start = Forked(words, environment, terminal), len(self.said)
        os.close(terminal)
        try:
            self._converse(keyboard)
            return process.wait(), self.said[start:]
        finally:
            process.kill()
            os.close(keyboard)

    def _converse(self, keyboard):
        """Prints all that is said, which pytest shows after a failure."""
        answered = signed = len(self.said)
        while chunk := _read(keyboard):
            self.said += (text := _STYLES.sub("", chunk.decode(errors="replace")))
            print(text, end="")
            if _HOLD.search(self.said, signed):
                signed = len(self.said)
                self._sign_all()
            for prompt, answer in list(self.types.items()):
                if re.search(prompt, self.said[answered:]):
                    answered = len(self.said)
                    os.write(keyboard, (answer() if callable(answer) else answer).encode())


def _read(keyboard):
    assert select.select([keyboard], [], [], _PATIENCE)[0], "it waits for something"
    with suppress(OSError):  # So Linux says that the other end has closed.
        return os.read(keyboard, 1 << 16)
