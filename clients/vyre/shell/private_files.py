"""Files that only this OS user can read."""

import os
from collections.abc import Iterable
from pathlib import Path

from vyre.shell import output


def write(path: Path, chunks: Iterable[bytes]) -> None:
    """Whole or not at all."""
    from tempfile import TemporaryDirectory

    if (path.exists() and not path.is_file()) or not path.absolute().parent.is_dir():
        output.fail(f"Cannot write {path}. Name a plain file in a folder that exists.")
    with TemporaryDirectory(prefix=".vyre-", dir=path.absolute().parent) as folder:
        draft = Path(folder, "draft")
        draft.touch(0o600)
        with draft.open("wb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())  # It may be a recovery key, or take an older backup's place.
        draft.replace(path)
