"""`make generate`."""

import shutil
import tempfile
from pathlib import Path

from tests.reference import FOLDER, generated

with tempfile.TemporaryDirectory() as folder:
    files = generated(Path(folder, "home"))
shutil.rmtree(FOLDER, ignore_errors=True)
for path, text in files.items():
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
