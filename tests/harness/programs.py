"""System programs that tests need. `tests/programs.txt` lists them for `make test` to install."""

import os
import shutil

import pytest


def lacking(what):
    """Skips the test, or fails it in CI, where nothing may be left out."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"needs {what}")
    pytest.skip(f"needs {what}")


def program(name):
    return shutil.which(name) or lacking(f"the program {name}")
