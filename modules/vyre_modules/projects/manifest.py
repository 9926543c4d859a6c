"""What the projects module stores and uses."""

from vyre_kernel.contract import (
    SELF,
    About,
    Access,
    Egress,
    Gateway,
    Identity,
    Jobs,
    Kind,
    Module,
    Vault,
    roles,
)

# Where data may go is for admins to say, so it lies outside what a project's managers hold.
DESTINATIONS = "destinations/projects"

module = Module(
    "projects",
    services={About, Access, Egress, Gateway, Identity, Jobs, Vault},
    migrations=[
        """
        CREATE TABLE projects (id TEXT PRIMARY KEY, body BLOB NOT NULL);
        CREATE TABLE workspaces (id TEXT PRIMARY KEY, body BLOB NOT NULL);
        """
    ],
    wording={
        "project.added": "{who} made the project {name}.",
        "project.changed": "{who} changed a project's settings.",
        "project.removed": "{who} removed the project {name}.",
        "project.committed": "{who} added a commit to a project.",
        "project.connected": "{who} connected a project to {url}.",
        "project.fetched": "{who} fetched from a project's remote.",
        "workspace.added": "{who} opened a workspace.",
        "workspace.updated": "{who} brought a workspace up to date.",
        "workspace.snapshot": "A workspace's changes were recorded.",
        "workspace.undone": "{who} undid changes in a workspace.",
        "workspace.written": "{who} wrote {path} in a workspace.",
        "workspace.deleted": "{who} deleted {path} in a workspace.",
        "workspace.cleared": "A finished job's workspace was cleared away.",
        "workspace.removed": "{who} removed a workspace.",
    },
)
module.allow([roles.MEMBER], [Kind.WRITE], "projects/new")
module.allow([roles.MEMBER, roles.GUEST], [Kind.READ], "projects/list")
module.allow(
    [roles.MEMBER, roles.GUEST],
    [Kind.READ, Kind.WRITE, Kind.SEND, Kind.DELETE],
    "workspaces",
    owner=SELF,
)
