"""Python and Node for the sandbox, wherever they are installed (pyenv, uv, conda, nvm)."""

import shutil
import sys
from pathlib import Path


def python() -> Path:
    """The interpreter that Vyre's own environment is built on."""
    return Path(sys.base_prefix, "bin", "python{}.{}".format(*sys.version_info)).resolve()


def programs() -> dict[str, Path]:
    """The commands to put on the sandbox's PATH, each with the file behind it."""
    found = {"python": python(), "python3": python()}
    found |= dict.fromkeys(("pip", "pip3"), python().with_name("pip3"))
    if on_path := shutil.which("node"):
        node = Path(on_path).resolve()
        found |= {name: node.with_name(name).resolve() for name in ("node", "npm", "npx")}
    return {name: path for name, path in found.items() if path.exists()}


def paths() -> list[Path]:
    """What those commands need. Never a whole prefix, which may be somebody's home folder."""
    commands = programs()
    prefixes = {commands[name].parent.parent for name in ("python", "node") if name in commands}
    folders = [prefix / part for prefix in sorted(prefixes) for part in ("lib", "include")]
    return [path for path in (*folders, *commands.values()) if path.exists()]
