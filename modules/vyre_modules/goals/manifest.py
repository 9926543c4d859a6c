"""What the goals module stores and uses, and who may do what with a goal."""

from vyre_kernel.contract import SELF, Gateway, Identity, Kind, Module, Toolbox, roles

_TABLES = """
-- `version` counts its plans. `planning` is the planner's task, and `faults` its failed tries.
-- `crew` has the ids of the agents whose names the planner was given.
CREATE TABLE goals (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, owner TEXT NOT NULL, title TEXT NOT NULL,
    text TEXT NOT NULL, criteria TEXT NOT NULL, project TEXT, planner TEXT NOT NULL, agents TEXT,
    state TEXT NOT NULL DEFAULT 'planning', version INTEGER NOT NULL DEFAULT 0, planning TEXT,
    crew TEXT NOT NULL DEFAULT '{}',
    faults INTEGER NOT NULL DEFAULT 0, reason TEXT, created INTEGER NOT NULL,
    updated INTEGER NOT NULL
);
CREATE INDEX goals_by_owner ON goals (owner, state);
CREATE INDEX goals_by_planning ON goals (planning);
CREATE TABLE goal_steps (
    goal TEXT NOT NULL, version INTEGER NOT NULL, place INTEGER NOT NULL, step TEXT NOT NULL,
    task TEXT UNIQUE, done INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (goal, version, place)
);
"""

module = Module(
    "goals",
    services={Gateway, Identity, Toolbox},
    calls={
        *("agents.brief", "agents.list", "tasks.cancel", "tasks.finish", "tasks.get"),
        *("tasks.request", "tasks.stuck"),
    },
    migrations=[_TABLES],
    wording={
        "goal.planning": "{who} asked for a plan for “{title}”.",
        "goal.proposed": "{who} proposed a plan for “{title}”.",
        "goal.failed": "The goal “{title}” could not go on.",
        "goal.running": "{who} started the plan for “{title}”.",
        "goal.done": "The goal “{title}” was met.",
        "goal.cancelled": "{who} cancelled the goal “{title}”.",
    },
)
module.allow([roles.MEMBER], [Kind.WRITE], "goals/new")
module.allow(roles.RESTRICTED, [Kind.READ], "goals", owner=SELF)
module.allow([roles.MEMBER], [Kind.WRITE], "goals", owner=SELF)
module.announce("goal.done", "goals", "A goal passed its acceptance step.")
