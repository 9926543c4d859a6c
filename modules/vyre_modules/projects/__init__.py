"""Projects, and the workspaces in which people and agents work on them."""

from vyre_modules.projects import snapshots, workbench, workspaces
from vyre_modules.projects.manifest import module

__all__ = ["module", "snapshots", "workbench", "workspaces"]
