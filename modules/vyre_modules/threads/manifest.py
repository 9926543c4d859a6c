"""What the threads module stores and uses, and who may do what with a chat."""

from vyre_kernel.contract import (
    SELF,
    About,
    Access,
    Blobs,
    Gateway,
    Holds,
    Identity,
    Kind,
    Module,
    Toolbox,
    ToolLists,
    roles,
)

TAKES_TURNS = "role:takes-turns"  # An agent that answers in chats.
LISTED_SESSION = "role:listed-session"  # A session that only its own tool list narrows.

_TABLES = """
CREATE TABLE threads (
    id TEXT PRIMARY KEY, owner TEXT NOT NULL, title TEXT NOT NULL, project TEXT,
    workspace TEXT NOT NULL, ask_first INTEGER NOT NULL, purpose TEXT, budget INTEGER,
    archived INTEGER NOT NULL DEFAULT 0, created INTEGER NOT NULL, updated INTEGER NOT NULL
);
CREATE TABLE thread_people (
    thread TEXT NOT NULL REFERENCES threads ON DELETE CASCADE, person TEXT NOT NULL,
    writes INTEGER NOT NULL, draft TEXT NOT NULL DEFAULT '', PRIMARY KEY (thread, person)
) WITHOUT ROWID;
CREATE INDEX thread_people_by_person ON thread_people (person);

-- An agent's place in a chat. `seen` is the last passage that its provider knows.
CREATE TABLE thread_seats (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE,
    thread TEXT NOT NULL REFERENCES threads ON DELETE CASCADE,
    name TEXT NOT NULL, session TEXT NOT NULL, provider TEXT NOT NULL, title TEXT NOT NULL,
    account TEXT NOT NULL, model TEXT NOT NULL, instructions TEXT NOT NULL,
    agent TEXT, chain TEXT, spec TEXT, cursor TEXT, unfinished TEXT,
    seen INTEGER NOT NULL DEFAULT 0, UNIQUE (thread, name)
);
CREATE TABLE thread_turns (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE,
    thread TEXT NOT NULL REFERENCES threads ON DELETE CASCADE, seat TEXT NOT NULL,
    asker TEXT NOT NULL, message TEXT NOT NULL, shown INTEGER NOT NULL,
    state TEXT NOT NULL DEFAULT 'queued', first_frame INTEGER, outcome TEXT,
    stopped INTEGER NOT NULL DEFAULT 0, used_tools INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX thread_turns_by_thread ON thread_turns (thread);
CREATE TABLE thread_frames (
    thread TEXT NOT NULL REFERENCES threads ON DELETE CASCADE, n INTEGER NOT NULL,
    time INTEGER NOT NULL, type TEXT NOT NULL, body BLOB NOT NULL, PRIMARY KEY (thread, n)
) WITHOUT ROWID;
CREATE INDEX thread_messages ON thread_frames (thread, n) WHERE type = 'message';
-- A job's question is `deferred`: it outlives its turn, and its `answer` waits for the next.
CREATE TABLE thread_questions (
    thread TEXT NOT NULL REFERENCES threads ON DELETE CASCADE, id TEXT NOT NULL,
    seat TEXT NOT NULL, body BLOB NOT NULL, created INTEGER NOT NULL,
    deferred INTEGER NOT NULL, answer TEXT, PRIMARY KEY (thread, id)
);
CREATE TABLE thread_files (
    id TEXT PRIMARY KEY, thread TEXT NOT NULL REFERENCES threads ON DELETE CASCADE,
    name TEXT NOT NULL, media_type TEXT NOT NULL, size INTEGER NOT NULL
);
CREATE INDEX thread_files_by_thread ON thread_files (thread);

-- Each message and each whole answer: what is searched, exported, and told to another provider.
CREATE TABLE thread_passages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    thread TEXT NOT NULL REFERENCES threads ON DELETE CASCADE, n INTEGER NOT NULL,
    source TEXT NOT NULL, speaker TEXT NOT NULL, text TEXT NOT NULL
);
CREATE INDEX thread_passages_by_thread ON thread_passages (thread, id);
CREATE VIRTUAL TABLE thread_search USING fts5 (
    text, content = thread_passages, content_rowid = id, tokenize = 'unicode61 remove_diacritics 2'
);
CREATE TRIGGER thread_passage_added AFTER INSERT ON thread_passages BEGIN
    INSERT INTO thread_search (rowid, text) VALUES (new.id, new.text);
END;
CREATE TRIGGER thread_passage_erased AFTER DELETE ON thread_passages BEGIN
    INSERT INTO thread_search (thread_search, rowid, text) VALUES ('delete', old.id, old.text);
END;
"""

module = Module(
    "threads",
    services={About, Access, Blobs, Gateway, Holds, Identity, Toolbox, ToolLists},
    calls={
        "devices.place",
        "agents.brief",
        *("providers.choose", "providers.relay", "providers.spent", "web.mention"),
        *("workspaces.add", "workspaces.locate", "workspaces.proxy", "workspaces.remove"),
        *("workspaces.share", "workspaces.snapshot", "workspaces.upload"),
    },
    migrations=[_TABLES],
    wording={
        "thread.added": "{who} began a chat.",
        "thread.changed": "{who} changed a chat's settings.",
        "thread.erased": "{who} erased a chat.",
        "thread.shared": "{who} shared a chat.",
        "thread.unshared": "{who} stopped sharing a chat.",
        "turn.started": "{who} began a turn in a chat.",
        "turn.ended": "A turn of {who} ended: {outcome}.",
        "job.turn_started": "{who} began a turn of a job.",
        "job.decided": "A job's request was decided.",
        "question.asked": "{who} asked a question.",
        "question.ended": "A question in a chat was closed: {outcome}.",
        "session.added": "{who} brought {name} into a chat.",
        "session.changed": "{who} changed the session of {name} in a chat.",
        "session.revoked": "The session of {name} in a chat ended.",
        "session.moved": "@{name} moved to {to}.",
        "session.tool_used": "{who} used {tool} in its sandbox.",
        "sessions.ended": "A chat's providers were ended.",
    },
)
module.allow([roles.MEMBER], [Kind.WRITE], "threads/new")
module.allow(roles.RESTRICTED, [Kind.READ], "threads", reader=SELF)
module.allow([roles.MEMBER, roles.GUEST], [Kind.WRITE], "threads", writer=SELF)
module.allow([roles.MEMBER], [Kind.ADMIN, Kind.DELETE], "threads", owner=SELF)
# Every tool here is for people or for modules, so these let an agent do nothing but take turns.
module.allow([TAKES_TURNS], [Kind.READ, Kind.WRITE], "threads")
module.allow([TAKES_TURNS], [Kind.READ], "providers/accounts")
module.allow([LISTED_SESSION], [kind for kind in Kind if kind is not Kind.ADMIN], "")
