"""A package's files by their hashes, and an importer that runs no other bytes in their place."""

import hashlib
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from vyre_kernel.contract import to_json


class Pins:
    """`files` are named as they are imported, so the digest is the same wherever they lie.

    Under the top package `own`, no other file is imported.
    """

    def __init__(self, entry_point: str, own: str, files: Mapping[str, Path]) -> None:
        self._hashes = {path: _hash_of(path) for path in files.values()}
        self._tops = {name.partition("/")[0].partition(".")[0] for name in files}
        self._own = own
        listed = sorted((ascii(name), self._hashes[path]) for name, path in files.items())
        self.digest = hashlib.sha256(to_json([entry_point, listed])).hexdigest()

    def enforce(self) -> None:
        """From now on, and so also for what the package imports only when a tool runs."""
        sys.meta_path[:] = [
            self,
            *(one for one in sys.meta_path if not isinstance(one, Pins) or one._own != self._own),
        ]

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if (top := name.partition(".")[0]) not in self._tops:
            return None
        finders = (one for one in sys.meta_path if not isinstance(one, Pins))
        spec = next(filter(None, (one.find_spec(name, path, target) for one in finders)), None)
        if spec is None or spec.origin is None:
            return spec
        file = Path(spec.origin)
        if top != self._own and file not in self._hashes:
            return None  # Another package's part of a namespace that they share.
        # Compiled code that is as it was keeps its loader. Any other is refused as it loads.
        if isinstance(spec.loader, SourceFileLoader) or _hash_of(file) != self._hashes.get(file):
            spec.loader = _PinnedSource(name, spec.origin, self)
        return spec

    def read(self, file: str) -> bytes:
        content = Path(file).read_bytes()
        if hashlib.sha256(content).hexdigest() != self._hashes.get(Path(file)):
            raise ImportError(f"{file} is not as it was approved.")
        return content


class _PinnedSource(SourceFileLoader):
    def __init__(self, name: str, path: str, pins: Pins) -> None:
        super().__init__(name, path)
        self._pins = pins

    def get_code(self, fullname: str) -> CodeType:
        """Never from `__pycache__`, which is not pinned."""
        return self.source_to_code(self._pins.read(self.path), self.path)


def _hash_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
