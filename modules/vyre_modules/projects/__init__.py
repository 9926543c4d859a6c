"""Projects, and the workspaces in which people and agents work on them."""

from vyre_modules.projects import (
    contents,
    hosts,
    merging,
    projects,
    pushing,
    remotes,
    snapshots,
    workbench,
    workspaces,
)
from vyre_modules.projects.manifest import module

__all__ = [
    "contents",
    "hosts",
    "merging",
    "module",
    "projects",
    "pushing",
    "remotes",
    "snapshots",
    "workbench",
    "workspaces",
]
