"""`vyred`, kept on loopback."""

import runpy
import sys
from pathlib import Path

import tests.manual.fence.sitecustomize  # noqa: F401

runpy.run_path(str(Path(sys.executable).with_name("vyred")), run_name="__main__")
