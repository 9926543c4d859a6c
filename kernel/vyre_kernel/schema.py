"""The kernel's tables. Each step is one stored format; a released step never changes."""

MIGRATIONS = [
    """
    CREATE TABLE events (
        seq INTEGER PRIMARY KEY, hash BLOB NOT NULL, body BLOB NOT NULL, data BLOB
    );
    -- Filled for 64 events at a time. An index would add a page to every commit.
    CREATE TABLE decisions (id TEXT, seq INTEGER, PRIMARY KEY (id, seq)) WITHOUT ROWID;
    CREATE TRIGGER file_decisions AFTER INSERT ON events WHEN new.seq % 64 = 0 BEGIN
        INSERT OR IGNORE INTO decisions SELECT json_extract(CAST(body AS TEXT), '$.decision'), seq
        FROM events WHERE seq > new.seq - 64;
    END;
    -- What happened to principals and grants, by whom or what it is about. Other events are most
    -- of the log, and would each pay for a place here.
    CREATE INDEX changes_of_access ON events (
        json_extract(CAST(body AS TEXT), '$.type'),
        iif(json_extract(CAST(body AS TEXT), '$.type') = 'grant.added',
            json_extract(CAST(data AS TEXT), '$.grant.subject'),
            json_extract(CAST(body AS TEXT), '$.resource'))
    ) WHERE instr(body, CAST('"type":"call.' AS BLOB)) = 0
        AND (instr(body, CAST('"grants/' AS BLOB)) OR instr(body, CAST('"principals/' AS BLOB)));
    -- The hash of the largest perfect subtree that ends after `size` events.
    CREATE TABLE tree (size INTEGER PRIMARY KEY, hash BLOB NOT NULL);
    CREATE TABLE space (epoch TEXT NOT NULL, paused INTEGER NOT NULL, recovered INTEGER NOT NULL);
    INSERT INTO space VALUES ('0', 0, 0);

    CREATE TABLE principals (
        id TEXT PRIMARY KEY, kind TEXT NOT NULL, name TEXT NOT NULL,
        person TEXT REFERENCES principals, roles TEXT NOT NULL, details TEXT NOT NULL,
        created INTEGER NOT NULL, revoked INTEGER
    );
    CREATE UNIQUE INDEX agents_by_name ON principals (person, name)
        WHERE kind = 'agent' AND revoked IS NULL;
    CREATE TABLE credentials (
        sha256 TEXT PRIMARY KEY, kind TEXT NOT NULL, principal TEXT NOT NULL REFERENCES principals,
        expires INTEGER, revoked INTEGER
    );
    CREATE TABLE passkeys (
        id TEXT PRIMARY KEY, person TEXT NOT NULL REFERENCES principals, host TEXT NOT NULL,
        public_key BLOB NOT NULL, sign_count INTEGER NOT NULL, transports TEXT NOT NULL,
        synced INTEGER NOT NULL, made_in TEXT NOT NULL, created INTEGER NOT NULL, used INTEGER
    );
    CREATE TABLE codes (
        sha256 TEXT PRIMARY KEY, purpose TEXT NOT NULL, person TEXT NOT NULL, role TEXT,
        expires INTEGER
    );
    CREATE TABLE spent_nonces (nonce BLOB PRIMARY KEY, expires INTEGER NOT NULL);
    CREATE INDEX spent_nonces_by_expiry ON spent_nonces (expires);

    CREATE TABLE grants (
        id TEXT PRIMARY KEY, subject TEXT NOT NULL, resource TEXT NOT NULL, parent TEXT,
        body BLOB NOT NULL
    );
    CREATE INDEX grants_by_subject ON grants (subject);
    CREATE INDEX grants_by_resource ON grants (resource);
    CREATE INDEX grants_by_parent ON grants (parent);
    CREATE TABLE spending (
        grant_id TEXT NOT NULL, meter TEXT NOT NULL, window INTEGER NOT NULL,
        amount INTEGER NOT NULL, PRIMARY KEY (grant_id, meter)
    );

    CREATE TABLE holds (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, state TEXT NOT NULL,
        tool TEXT NOT NULL, kind TEXT NOT NULL, card TEXT NOT NULL, atomic INTEGER NOT NULL,
        chain TEXT NOT NULL, asker TEXT NOT NULL, decision TEXT NOT NULL,
        needs BLOB NOT NULL, quorums TEXT NOT NULL, approvers TEXT NOT NULL,
        signers TEXT NOT NULL DEFAULT '[]',
        fingerprint BLOB NOT NULL, digest TEXT NOT NULL, round INTEGER NOT NULL DEFAULT 0,
        created INTEGER NOT NULL, updated INTEGER NOT NULL, expires INTEGER NOT NULL,
        revised_by TEXT, note TEXT, error BLOB, result BLOB, content BLOB NOT NULL
    );
    CREATE INDEX holds_by_state ON holds (state, number);
    CREATE INDEX holds_by_asker ON holds (asker, state);
    CREATE INDEX holds_by_fingerprint ON holds (fingerprint);
    CREATE TABLE hold_arguments (hold TEXT PRIMARY KEY, sealed BLOB NOT NULL);
    CREATE TABLE signatures (
        hold TEXT NOT NULL, round INTEGER NOT NULL, person TEXT NOT NULL, digest TEXT NOT NULL,
        decision TEXT NOT NULL, device TEXT, PRIMARY KEY (hold, round, person)
    );
    -- What a request with an idempotency key was answered: a hold, or the result of a write.
    CREATE TABLE replies (
        key BLOB PRIMARY KEY, fingerprint BLOB NOT NULL, hold TEXT, result BLOB, expires INTEGER
    );
    CREATE INDEX replies_by_expiry ON replies (expires);

    CREATE TABLE secrets (
        name TEXT NOT NULL, version INTEGER NOT NULL, hosts TEXT NOT NULL, sealed BLOB,
        created INTEGER NOT NULL, used INTEGER, person TEXT, PRIMARY KEY (name, version)
    );
    CREATE TABLE blobs (id TEXT PRIMARY KEY, owner TEXT NOT NULL, sealed_key BLOB NOT NULL);
    CREATE INDEX blobs_by_owner ON blobs (owner);
    CREATE TABLE channels (id TEXT PRIMARY KEY, route BLOB NOT NULL, hold TEXT NOT NULL);

    CREATE TABLE jobs (
        id TEXT PRIMARY KEY, module TEXT NOT NULL, key TEXT, chain BLOB NOT NULL,
        tool TEXT NOT NULL, arguments BLOB NOT NULL, due INTEGER NOT NULL, tries INTEGER NOT NULL,
        UNIQUE (module, key)
    );
    CREATE INDEX jobs_by_due ON jobs (due);
    CREATE TABLE deliveries (
        subscriber TEXT NOT NULL, seq INTEGER NOT NULL, PRIMARY KEY (subscriber, seq)
    ) WITHOUT ROWID;
    """
]
