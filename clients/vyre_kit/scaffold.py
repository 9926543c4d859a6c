"""`vyre module new`: a small package that works."""

import re
from pathlib import Path
from string import Template

from vyre_adapters.packages.declaration import NAME, NAME_RULE
from vyre_kernel.contract import Invalid
from vyre_kit.trial import Trial

_TEMPLATES = Path(__file__).with_name("template")


def scaffold(name: str, folder: Path, trial: Trial) -> str:
    """Gives the path of the module's source, within the folder."""
    if not re.fullmatch(NAME, name):
        raise Invalid(f"NAME must be {NAME_RULE}, such as `notes`.")
    trial.require_free(name)
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise Invalid(f"{folder} is already there. Name an empty folder with `--folder`.")
    package = f"{name}_for_vyre"
    words = {"name": name, "package": package, "distribution": package.replace("_", "-")}
    files = {
        "pyproject.toml.in": "pyproject.toml",
        "module.py.in": f"{package}/__init__.py",
        "test.py.in": f"tests/test_{name}.py",
    }
    for template, path in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(Template((_TEMPLATES / template).read_text()).substitute(words))
    return files["module.py.in"]
