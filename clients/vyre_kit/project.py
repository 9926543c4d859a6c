"""An author's package, as it lies in its folder. It need not be installed."""

import sys
import tomllib
from importlib.metadata import EntryPoint
from pathlib import Path

from vyre_adapters.packages.installed import GROUP, top_package
from vyre_kernel.contract import Invalid


class Project:
    def __init__(self, folder: Path) -> None:
        file = folder / "pyproject.toml"
        try:
            project = tomllib.loads(file.read_text("utf-8")).get("project", {})
        except OSError as error:
            raise Invalid(
                f"{file}: {error.strerror}. Go to the package's folder, or run `vyre module new`."
            ) from None
        except ValueError as error:
            raise Invalid(f"{file} is not TOML in plain UTF-8: {error}.") from None
        self.folder = folder.absolute()
        self.dependencies: list[str] = project.get("dependencies", [])
        named = project.get("entry-points", {}).get(GROUP, {})
        self.entries = [EntryPoint(name, str(value), GROUP) for name, value in named.items()]
        if not self.entries:
            raise Invalid(
                f'{file} names no module. Under [project.entry-points."{GROUP}"],'
                ' add `NAME = "PACKAGE:module"`.'
            )

    def source(self, entry: EntryPoint) -> Path:
        """The folder of the entry point's package, which is from now on the one to be imported."""
        top = top_package(entry)
        for root in (self.folder, self.folder / "src"):
            if top and (root / top).is_dir():
                if sys.path[0] != str(root):
                    sys.path.insert(0, str(root))
                return root / top
        raise Invalid(f"The entry point {entry.name} needs a folder {top}/ or src/{top}/.")
