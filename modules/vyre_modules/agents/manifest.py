"""What the agents module stores and uses, and who may do what with an agent."""

from vyre_kernel.contract import SELF, Identity, Kind, Module, Toolbox, ToolLists, roles

ITSELF = "agents/itself"  # What an agent touches when it reads its skills or keeps a note.

_TABLES = """
CREATE TABLE agents (
    id TEXT PRIMARY KEY, name TEXT NOT NULL, owner TEXT NOT NULL, version INTEGER NOT NULL
);
CREATE TABLE agent_versions (
    agent TEXT NOT NULL REFERENCES agents ON DELETE CASCADE, version INTEGER NOT NULL,
    settings BLOB NOT NULL, author TEXT NOT NULL, why TEXT NOT NULL, created INTEGER NOT NULL,
    PRIMARY KEY (agent, version)
);
-- `person` is whom the agent worked for when it wrote the note. It sees the note only then.
CREATE TABLE agent_notes (
    agent TEXT NOT NULL REFERENCES agents ON DELETE CASCADE, person TEXT NOT NULL,
    topic TEXT NOT NULL, text TEXT NOT NULL, updated INTEGER NOT NULL,
    PRIMARY KEY (agent, person, topic)
);
CREATE TABLE agent_proposals (
    id TEXT PRIMARY KEY, agent TEXT NOT NULL REFERENCES agents ON DELETE CASCADE,
    person TEXT NOT NULL, instructions TEXT NOT NULL, why TEXT NOT NULL, created INTEGER NOT NULL,
    UNIQUE (agent, person)
);
"""

module = Module(
    "agents",
    services={Identity, Toolbox, ToolLists},
    calls={"projects.list", "providers.choose", "providers.list"},
    migrations=[_TABLES],
    wording={
        "agent.configured": "{who} saved version {version} of the agent {name}.",
        "agent.proposed": "{who} proposed a change to its instructions.",
        "agent.declined": "{who} declined a change to the instructions of {name}.",
        "agent.noted": "{who} changed its notes.",
        "agent.forgot": "{who} cleared notes of {name}.",
    },
)
module.allow([roles.MEMBER], [Kind.READ, Kind.WRITE, Kind.ADMIN], "agents", owner=SELF)
module.allow([roles.MEMBER], [Kind.READ], "agents", shared=1)
module.allow([roles.MEMBER], [Kind.READ, Kind.WRITE], ITSELF)
