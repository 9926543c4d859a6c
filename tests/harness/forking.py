"""Starts a Python program as a process of its own, forked from one that has done its imports.

Importing is most of a daemon's start, and the tests start hundreds. `vyre up` and the benchmarks
start theirs in the ordinary way.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
from multiprocessing.connection import Connection

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["tests.preloaded"])


def _run(words, environment, passed):
    os.environ.clear()
    os.environ.update(environment)
    pipe = os.dup(passed.fileno())
    passed.close()
    sys.argv = [str(pipe) if word == "{pipe}" else word for word in words]
    runpy.run_path(words[0], run_name="__main__")


class Forked:
    """The part of `subprocess.Popen` that tests use. `{pipe}` in `words` is a pipe's number."""

    def __init__(self, words, environment, pipe):
        self.args = [str(word) for word in words]
        with Connection(os.dup(pipe)) as passed:
            given = (self.args, environment, passed)
            self._process = _context.Process(target=_run, args=given)
            self._process.start()
        self.pid, self.terminate, self.kill = (
            self._process.pid,
            self._process.terminate,
            self._process.kill,
        )

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)
