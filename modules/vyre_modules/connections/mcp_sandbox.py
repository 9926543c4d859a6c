"""What of this machine a sandboxed MCP server may be shown."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from vyre_kernel.contract import Invalid
from vyre_modules.connections.mcp_settings import McpSettings

if TYPE_CHECKING:
    from vyre_adapters.sandbox import Sandbox

# They lead to other processes, or the sandbox has its own.
_NEVER = ("/proc", "/sys", "/dev", "/run", "/etc", "/vyre")


def _overlap(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)


def check_folders(settings: McpSettings, home: Path) -> None:
    """An admin of the Space is not the daemon's OS user, and a folder must not make them so."""
    user, code = Path.home().resolve(), Path(__file__).resolve().parents[3]
    programs = (Path(sys.prefix).resolve(), Path(sys.base_prefix).resolve(), Path("/usr"), code)
    for name, access in settings.folders.items():
        path = Path(name)
        if not path.exists():
            raise Invalid(f"folders: {name} does not exist on the server.")
        if path.resolve() != path:
            raise Invalid(f"folders: {name} leads to {path.resolve()}. Give that.")
        if any(_overlap(path, other) for other in (home.resolve(), *map(Path, _NEVER))):
            raise Invalid(f"folders: {name} overlaps Vyre's home or the system's own folders.")
        hidden = path.is_relative_to(user) and str(path.relative_to(user)).startswith(".")
        runs = hidden or user.is_relative_to(path) or any(_overlap(path, one) for one in programs)
        if access == "write" and runs:
            raise Invalid(f"folders: {name} holds programs or settings, so it can only be read.")


def sandbox_of(settings: McpSettings, home: Path, account: str) -> "Sandbox":
    from vyre_adapters.sandbox import Sandbox

    check_folders(settings, home)
    folders = sorted(settings.folders.items())
    return Sandbox(
        vyre_home=home,
        door=home / "hub" / account if settings.hosts else None,
        read_only={name: Path(name) for name, access in folders if access == "read"},
        writable={name: Path(name) for name, access in folders if access == "write"},
        env=settings.env,
    )
