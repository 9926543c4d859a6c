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
)
module.allow([roles.MEMBER], [Kind.WRITE], "projects/new")
module.allow([roles.MEMBER, roles.GUEST], [Kind.READ], "projects/list")
module.allow(
    [roles.MEMBER, roles.GUEST],
    [Kind.READ, Kind.WRITE, Kind.SEND, Kind.DELETE],
    "workspaces",
    owner=SELF,
)
