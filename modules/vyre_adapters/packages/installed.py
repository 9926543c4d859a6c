"""The modules that installed packages offer. Only `load` runs any of a package's code."""

import importlib
import sys
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from pathlib import Path, PurePath
from typing import NamedTuple

import msgspec

from vyre_adapters.packages.declaration import Declaration, faults
from vyre_adapters.packages.pinning import Pins
from vyre_kernel.contract import Invalid, Module, limits

GROUP = "vyre.modules"
DECLARATION_BYTES = 256 * limits.KIB  # Some hundreds of tools, which nobody would read.
_MEND = "Its author mends that with `vyre module check`."
_imported: set[str] = set()


class Offer(NamedTuple):
    """An entry point, and the package that it comes in."""

    entry: EntryPoint
    package: str
    version: str
    summary: str

    def declaration(self) -> Declaration:
        file = declaration_file(self.entry)
        try:
            with file.open("rb") as opened:
                raw = opened.read(DECLARATION_BYTES + 1)
            if len(raw) > DECLARATION_BYTES:
                raise Invalid(f"{file.name} is larger than {DECLARATION_BYTES:,} bytes.")
            declared = read_declaration(raw)
        except OSError as error:
            raise Invalid(f"{file.name} cannot be read: {error.strerror}. {_MEND}") from None
        except msgspec.DecodeError as error:
            raise Invalid(f"{file.name} is no declaration: {error}. {_MEND}") from None
        if declared.name != self.entry.name:
            raise Invalid(f"{file.name} declares another name, {declared.name}. {_MEND}")
        if fault := next(faults(declared), None):
            raise Invalid(f"{fault} {_MEND}")
        return declared

    def pins(self) -> Pins:
        """Its own folder, and whatever else its installer put where Python imports from."""
        listed = self.entry.dist.files if self.entry.dist else None
        files = {PurePath(one): Path(one.locate()) for one in listed or ()}
        for folder in _folders(self.entry):
            files |= {one.relative_to(folder.parent): one for one in folder.rglob("*")}
        kept = {str(name): one for name, one in files.items() if _is_pinned(name) and one.is_file()}
        try:
            return Pins(self.entry.value, top_package(self.entry), kept)
        except OSError as error:
            raise Invalid(f"{error.filename} cannot be read: {error.strerror}.") from None


def _is_pinned(name: PurePath) -> bool:
    """Not what an installer, an editor or Python itself writes, which differs by machine."""
    if any(part.startswith((".", "__pycache__", "__editable__")) for part in name.parts):
        return False
    return not name.parts[0].endswith((".dist-info", ".egg-info", ".pth"))


def read_declaration(raw: bytes) -> Declaration:
    return msgspec.json.decode(raw.decode("utf-8-sig", "replace"), type=Declaration)


def offers() -> dict[str, list[Offer]]:
    """By the module's name. Several packages may want the same one."""
    importlib.invalidate_caches()
    found: dict[str, list[Offer]] = {}
    for entry in entry_points(group=GROUP):
        if entry.dist and (about := entry.dist.metadata)["Name"] != "vyre":
            summary = (about.get_all("Summary") or [""])[0]
            offer = Offer(entry, about["Name"], about["Version"], summary)
            found.setdefault(entry.name, []).append(offer)
    return found


def top_package(entry: EntryPoint) -> str:
    return entry.value.partition(":")[0].partition(".")[0].strip()


def _folders(entry: EntryPoint) -> list[Path]:
    """Finding a name with no dot in it imports nothing."""
    top = top_package(entry)
    spec = find_spec(top) if top.isidentifier() else None
    if spec is None:
        raise Invalid(
            f"Python cannot find the package {top}. After an editable install, restart Vyre."
        )
    if not spec.submodule_search_locations:
        raise Invalid(f"{top} is a single file. Make it a folder with an __init__.py.")
    return [Path(folder) for folder in spec.submodule_search_locations]


def declaration_file(entry: EntryPoint) -> Path:
    files = [folder / f"{entry.name}.vyre.json" for folder in _folders(entry)]
    return next((file for file in files if file.exists()), files[0])


def load(entry: EntryPoint) -> Module:
    """Imports the package as it now is on the disk, even if an earlier version was imported."""
    top = top_package(entry)
    if top in _imported or top not in sys.modules:
        _imported.add(top)
        for name in [name for name in list(sys.modules) if name.partition(".")[0] == top]:
            del sys.modules[name]
    if not isinstance(module := entry.load(), Module):
        raise Invalid(f"The entry point {entry.value} is not a Module.")
    return module
