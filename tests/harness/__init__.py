"""Real parts for tests to use. Every file here is a pytest plugin, and may define fixtures."""

import os
import sys

# Container images often set this. Each daemon that a test starts would then compile all its source.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
