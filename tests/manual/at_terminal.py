"""Runs one line at a terminal: `at_terminal.py TERMINAL FOLDER LINE`.

A plain `vyre` command runs in this process, which has done its imports. All else goes to a shell.
"""

import os
import re
import shlex
import signal
import sys

import tests.manual.fence.sitecustomize  # noqa: F401
from vyre import cli

terminal, folder, line = sys.argv[1:]
os.login_tty(int(terminal))
os.chdir(folder)
unquoted = re.sub(r"'[^']*'|\"[^\"$`]*\"| #.*", "", line)
if not line.startswith("vyre ") or re.search(r"[$`~<>|&;*?()]", unquoted):
    os.execvp("sh", ["sh", "-c", line])

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.stdin = os.fdopen(0, closefd=False)
sys.stdout, sys.stderr = (os.fdopen(number, "w", 1, closefd=False) for number in (1, 2))
sys.argv = shlex.split(line, comments=True)
cli.main()
