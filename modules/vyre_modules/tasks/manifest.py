"""What the tasks module stores and uses, and who may do what with a task."""

from collections.abc import AsyncIterator

from vyre_kernel.contract import (
    SELF,
    Access,
    Errand,
    Flows,
    Gateway,
    Holds,
    Identity,
    Jobs,
    Kind,
    Module,
    ModuleWork,
    Toolbox,
    ToolLists,
    roles,
)

_TABLES = """
-- `asked` is the chain that asked. `chain` adds whoever has assigned it or handed it on since.
-- `holder` is whose move it is. `lease` is the fencing number: only that run may act.
CREATE TABLE tasks (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, title TEXT NOT NULL, text TEXT NOT NULL,
    data TEXT NOT NULL, state TEXT NOT NULL, asked TEXT NOT NULL, chain TEXT NOT NULL,
    assignee TEXT NOT NULL, checker TEXT, holder TEXT, record TEXT, project TEXT, origin TEXT,
    merge INTEGER NOT NULL, tools TEXT, parent TEXT, root TEXT NOT NULL, depth INTEGER NOT NULL,
    hand_offs INTEGER NOT NULL, returns INTEGER NOT NULL DEFAULT 0,
    lease INTEGER NOT NULL DEFAULT 0, outcome TEXT, reason TEXT,
    created INTEGER NOT NULL, updated INTEGER NOT NULL
);
CREATE INDEX tasks_by_holder ON tasks (holder, number) WHERE holder NOT NULL;
CREATE INDEX tasks_by_parent ON tasks (parent) WHERE parent NOT NULL;
CREATE INDEX tasks_by_record ON tasks (record, number) WHERE record NOT NULL;
CREATE INDEX tasks_by_root ON tasks (root);
CREATE INDEX tasks_by_state ON tasks (state, number);
CREATE TABLE task_people (
    task TEXT NOT NULL, person TEXT NOT NULL, PRIMARY KEY (person, task)
) WITHOUT ROWID;
CREATE INDEX task_people_by_task ON task_people (task);
CREATE TABLE task_entries (
    number INTEGER PRIMARY KEY, task TEXT NOT NULL, type TEXT NOT NULL, author TEXT,
    lease INTEGER NOT NULL, body TEXT NOT NULL, time INTEGER NOT NULL
);
CREATE INDEX task_entries_by_task ON task_entries (task, number);

-- One agent's attempt. `owed` counts the turns that its chat has yet to end, and `news` is what
-- its next turn will be told.
CREATE TABLE task_runs (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, task TEXT NOT NULL,
    lease INTEGER NOT NULL, agent TEXT NOT NULL, checks INTEGER NOT NULL, chain TEXT NOT NULL,
    person TEXT NOT NULL, state TEXT NOT NULL DEFAULT 'queued', waits_for TEXT, outcome TEXT,
    thread TEXT, session TEXT UNIQUE, workspace TEXT, conflicts TEXT, stretch INTEGER,
    expires INTEGER, owed INTEGER NOT NULL DEFAULT 0, news TEXT NOT NULL DEFAULT '',
    paused INTEGER NOT NULL DEFAULT 0, created INTEGER NOT NULL, UNIQUE (task, lease)
);
CREATE INDEX task_runs_by_state ON task_runs (state, number);
CREATE INDEX task_runs_by_thread ON task_runs (thread);
CREATE INDEX task_runs_by_workspace ON task_runs (workspace);
CREATE INDEX task_runs_queued ON task_runs (person) WHERE state = 'queued';
CREATE TABLE task_holds (hold TEXT PRIMARY KEY, run TEXT NOT NULL) WITHOUT ROWID;
"""

module = Module(
    "tasks",
    services={Access, Flows, Gateway, Holds, Identity, Jobs, Toolbox, ToolLists},
    calls={
        *("agents.brief", "projects.list", "records.get", "threads.continue_job"),
        *("threads.start_job", "workspaces.add", "workspaces.commit", "workspaces.merge"),
        *("workspaces.clear_away", "workspaces.update"),
    },
    migrations=[_TABLES],
    wording={
        "task.requested": "{who} asked for “{title}”.",
        "task.started": "{who} began “{title}”.",
        "task.assigned": "{who} assigned “{title}”.",
        "task.handed_on": "{who} handed “{title}” on.",
        "task.submitted": "{who} finished “{title}”, to be checked.",
        "task.passed": "“{title}” was ready to merge.",
        "task.sent_back": "“{title}” was sent back.",
        "task.done": "“{title}” was done.",
        "task.stuck": "“{title}” got stuck.",
        "task.cancelled": "{who} cancelled “{title}”.",
        "task.reopened": "{who} reopened “{title}”.",
        "task.commented": "{who} commented on “{title}”.",
    },
)
module.allow([roles.MEMBER], [Kind.WRITE], "tasks/new")
module.allow(roles.RESTRICTED, [Kind.READ], "tasks", party=SELF)
module.allow([roles.MEMBER, roles.GUEST], [Kind.WRITE], "tasks", party=SELF)
module.announce("task.requested", "tasks", "Somebody asked for a task.")
module.announce("task.done", "tasks", "A task was done, and checked if it has a checker.")
module.announce("task.stuck", "tasks", "A task cannot go on without a person.")
module.announce("task.cancelled", "tasks", "A task was cancelled.")
module.announce("task.commented", "tasks", "Somebody commented on a task.")


@module.lifespan
async def errand(work: ModuleWork) -> AsyncIterator[Errand]:
    failed = ("task.stuck", "task.cancelled")
    lent = Errand("tasks.request", "tasks", ("task.done",), failed, "tasks.cancel")
    work.use(Flows).errands["task"] = lent
    yield lent
