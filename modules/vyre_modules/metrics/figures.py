"""Figures about the daemon as a whole. They are worked out when asked for, and name nobody."""

import shutil

from vyre_kernel.contract import OPEN_STATES, About, Call, Figure, Vitals, limits

_OUTCOMES = ("allowed", "asked", "denied", "failed")
_LATEST_TIME = """SELECT max(json_extract(CAST(body AS TEXT), '$.time'))
                  FROM (SELECT body FROM events ORDER BY seq DESC LIMIT 1000)"""


async def gather(call: Call) -> list[Figure]:
    own = [*_of_the_store(call), *await _of_what_waits(call)]
    return await call.use(Vitals).with_those_of_modules(own)


def _of_the_store(call: Call) -> list[Figure]:
    home, vitals = call.use(About).home, call.use(Vitals)
    tally = vitals.tally
    calls = {outcome: tally.events.get(f"call.{outcome}", 0) for outcome in _OUTCOMES}
    wal = home.database.with_name(f"{home.database.name}-wal")
    files = {"database": home.database, "wal": wal}
    sizes = {name: path.stat().st_size if path.exists() else 0 for name, path in files.items()}
    free = {folder.name: shutil.disk_usage(folder).free for folder in (home.data, home.keys)}
    return [
        Figure("calls_total", "Calls since the start.", calls, "outcome"),
        Figure("commit_failures_total", "Commits that failed.", tally.failed_commits),
        Figure("log_events", "Events in the log.", vitals.events),
        Figure("store_bytes", "The size of the database's files.", sizes, "file"),
        Figure("disk_free_bytes", "Room on the disk of each folder.", free, "folder"),
        Figure("paused", "1 while agents are paused.", int(vitals.paused)),
    ]


async def _of_what_waits(call: Call) -> list[Figure]:
    def since(time: int | None) -> float:
        return max(call.now - (time or call.now), 0) / limits.SECOND

    holds, ages = dict[str, float](), dict[str, float]()
    for state in sorted(OPEN_STATES):
        counted = "SELECT count(*), min(updated) FROM holds WHERE state = ?"
        ((holds[state], oldest),) = await call.db.rows(counted, state)
        ages[state] = since(oldest)
    by_state = "SELECT state, count(*) FROM flow_runs GROUP BY state"
    runs = {row[0]: row[1] for row in await call.db.rows(by_state)}
    ((jobs, due),) = await call.db.rows("SELECT count(*), min(due) FROM jobs")
    ((latest,),) = await call.db.rows(_LATEST_TIME)
    behind = max((latest or 0) - call.use(Vitals).clock(), 0) / limits.SECOND
    return [
        Figure("holds", "Unfinished requests.", holds, "state"),
        Figure("oldest_hold_seconds", "The longest that one has been so.", ages, "state"),
        Figure("flow_runs", "The runs of Flows that are kept.", runs, "state"),
        Figure("jobs", "Calls that wait for their time.", jobs),
        Figure("job_delay_seconds", "How late the most overdue job is.", since(due)),
        Figure("clock_behind_seconds", "How far recent events lie ahead of the clock.", behind),
    ]
