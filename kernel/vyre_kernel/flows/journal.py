"""A run's steps as they are stored. Each is written in the transaction of what it did."""

from hashlib import sha256
from typing import Literal, NamedTuple

import msgspec

from vyre_kernel import limits
from vyre_kernel.flows.definition import BaseStep
from vyre_kernel.store import Row
from vyre_kernel.transaction import Work
from vyre_kernel.values import JsonObject, from_json, to_json

MIGRATIONS = [
    """
    CREATE TABLE flow_versions (
        link TEXT PRIMARY KEY, flow TEXT NOT NULL, person TEXT NOT NULL, hash TEXT NOT NULL,
        texts BLOB NOT NULL, pins BLOB NOT NULL, live INTEGER NOT NULL, due INTEGER,
        created INTEGER NOT NULL, removed INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX flow_versions_by_flow ON flow_versions (flow);
    CREATE TABLE flow_runs (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, flow TEXT NOT NULL,
        version TEXT NOT NULL, key TEXT, trigger TEXT NOT NULL, chain BLOB NOT NULL,
        state TEXT NOT NULL, due INTEGER, wakes INTEGER NOT NULL DEFAULT 0,
        attempt INTEGER NOT NULL DEFAULT 0, created INTEGER NOT NULL, ended INTEGER,
        dismissed INTEGER NOT NULL DEFAULT 0,
        failed_at BLOB, error BLOB, output BLOB, input BLOB NOT NULL, UNIQUE (flow, key)
    );
    CREATE INDEX flow_runs_by_due ON flow_runs (due) WHERE due IS NOT NULL;
    CREATE INDEX flow_runs_by_flow ON flow_runs (flow, number);
    CREATE INDEX flow_runs_by_state ON flow_runs (flow, state, number);
    CREATE INDEX flow_runs_cancelling ON flow_runs (due) WHERE state = 'cancelling';
    CREATE INDEX flow_runs_by_end ON flow_runs (ended) WHERE ended IS NOT NULL;
    CREATE INDEX flow_runs_unheeded ON flow_runs (flow, number)
        WHERE state = 'failed' AND NOT dismissed;
    -- The keys of runs that have been pruned.
    CREATE TABLE flow_keys (
        flow TEXT NOT NULL, key TEXT NOT NULL, run TEXT NOT NULL, PRIMARY KEY (flow, key)
    ) WITHOUT ROWID;
    -- Each set of fields by which some step has picked out an event of this type.
    CREATE TABLE flow_filters (
        type TEXT NOT NULL, fields BLOB NOT NULL, PRIMARY KEY (type, fields)
    ) WITHOUT ROWID;
    CREATE TABLE flow_steps (
        run TEXT NOT NULL, path TEXT NOT NULL, label TEXT NOT NULL, state TEXT NOT NULL,
        awaits TEXT, due INTEGER, tries INTEGER NOT NULL, decision TEXT, started INTEGER NOT NULL,
        updated INTEGER NOT NULL, value BLOB NOT NULL, PRIMARY KEY (run, path)
    );
    CREATE INDEX flow_steps_awaiting ON flow_steps (awaits) WHERE state = 'waiting';
    """
]

RunState = Literal["running", "waiting", "cancelling", "done", "failed", "cancelled"]
StepState = Literal["calling", "retrying", "waiting", "done", "failed", "cancelled"]

MOST_STEPS = 10_000
MOST_BYTES = 64 * limits.MIB

_WRITE = "REPLACE INTO flow_steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"


class Entry(NamedTuple):
    state: StepState
    value: object = None  # The result, the error, or what an awaited event must match.
    awaits: str | None = None  # The resource of a hold or an errand, or an `event_key`.
    due: int | None = None
    tries: int = 0
    decision: str | None = None
    started: int | None = None


class Journal:
    def __init__(self, run: str, rows: list[Row]) -> None:
        self.run, self.size = run, 0
        self.entries: dict[str, Entry] = {}
        self.begun: set[str] = set()
        for row in rows:
            facts = (row[name] for name in ("awaits", "due", "tries", "decision", "started"))
            entry = Entry(row["state"], from_json(row["value"]), *facts)
            self._note(row["path"], entry, len(row["value"]))

    def write(self, work: Work, step: BaseStep, path: str, entry: Entry) -> None:
        earlier = self.entries.get(path)
        value, encoded = work.scrubber.encode(entry.value)
        entry = entry._replace(value=value, started=(earlier and earlier.started) or work.now)
        work.db.later(
            _WRITE,
            *(self.run, path, step.name or step.id or "", entry.state, entry.awaits, entry.due),
            *(entry.tries, entry.decision, entry.started, work.now, encoded),
        )
        work.db.on_commit(lambda: self._note(path, entry, len(encoded)))

    def _note(self, path: str, entry: Entry, size: int) -> None:
        self.entries[path] = entry
        self.size += size
        while (path := path.rpartition(".")[0]) and path not in self.begun:
            self.begun.add(path)


def event_key(kind: str, resource: str, where: JsonObject) -> str:
    """By this an event finds the steps that wait for it, however many wait for others."""
    terms = msgspec.json.encode([resource, where], order="sorted")
    return f"{kind} {sha256(terms).hexdigest()}"


async def end_wait(work: Work, run: str, path: str, state: StepState, value: object) -> bool:
    """Ends a step if it still waits, and has its run walked again."""
    ended = await work.db.execute(
        """UPDATE flow_steps SET state = ?, value = ?, updated = ?
           WHERE run = ? AND path = ? AND state = 'waiting' RETURNING 1""",
        *(state, to_json(value), work.now, run, path),
    )
    if ended:
        wake = "UPDATE flow_runs SET due = ?, wakes = wakes + 1 WHERE id = ? AND ended IS NULL"
        await work.db.execute(wake, work.now, run)
    return bool(ended)
