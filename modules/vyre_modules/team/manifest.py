"""What the module declares, and the shapes that its tools share."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StringConstraints

from vyre_kernel.contract import (
    About,
    Access,
    Args,
    Entrance,
    Fingerprint,
    Gateway,
    Id,
    Identity,
    Jobs,
    Kind,
    Line,
    Module,
    Passkeys,
    Toolbox,
    roles,
)

# For a kind of resource: the tool that describes one, and the argument that takes its id.
GETTERS = {
    "agents": ("agents.get", "agent"),
    "flows": ("flows.get", "flow"),
    "goals": ("goals.get", "id"),
    "projects": ("projects.get", "project"),
    "tasks": ("tasks.get", "id"),
    "threads": ("threads.get", "id"),
}

module = Module(
    "team",
    services={About, Access, Entrance, Gateway, Identity, Jobs, Passkeys, Toolbox},
    calls={
        *("connections.list", "files.get", "providers.list", "publish.list", "records.types"),
        *("vault.versions", "workspaces.list"),
        *(tool for tool, _ in GETTERS.values()),
    },
    migrations=[
        """
        CREATE TABLE team_invitations (
            person TEXT PRIMARY KEY, name TEXT NOT NULL, role TEXT NOT NULL,
            inviter TEXT NOT NULL, expires INTEGER NOT NULL
        );
        CREATE TABLE team_guests (person TEXT PRIMARY KEY, until INTEGER NOT NULL);
        CREATE TABLE team_last_use (principal TEXT PRIMARY KEY, time INTEGER NOT NULL);
        CREATE TABLE team_recoveries (
            person TEXT PRIMARY KEY, owner TEXT NOT NULL, sha256 TEXT NOT NULL,
            opens INTEGER NOT NULL
        );
        """
    ],
    wording={
        "recovery.announced": "{who} began to recover their account.",
        "recovery.cancelled": "{who} stopped a recovery.",
        "group.added": "{who} made the group {name}.",
        "group.changed": "{who} changed the group {name}.",
        "group.revoked": "{who} removed the group {name}.",
    },
)

ME = "team/me"  # The caller's own account, and nobody else's.
PEOPLE, SHARES = "team/people", "team/shares"

module.allow(roles.RESTRICTED, [Kind.READ, Kind.WRITE, Kind.ADMIN], ME)
module.allow([roles.MEMBER], [Kind.READ], PEOPLE)
module.allow([roles.MEMBER], [Kind.READ, Kind.WRITE, Kind.ADMIN], SHARES)
module.allow([roles.AUDITOR], [Kind.READ], "team")

Role = Literal["owner", "admin", "member", "guest", "auditor"]
Name = Annotated[
    Line, StringConstraints(min_length=1, max_length=64, pattern=r"\S"), AfterValidator(str.strip)
]
Days = Annotated[int, Field(ge=1, le=366)]


class Code(Args):
    sha256: Fingerprint
    """The hex SHA-256 of a code that the client makes and keeps: 32 letters of base32."""


class OnePerson(Args):
    person: Id
    """The person's id, from `team.people`."""
