"""Figures about the daemon as a whole. They are worked out when asked for, and name nobody."""

import shutil
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import structlog

from vyre_kernel import limits, states
from vyre_kernel.faults import StoreFault
from vyre_kernel.store import COMMIT_SECONDS
from vyre_kernel.transaction import Work

if TYPE_CHECKING:
    from vyre_kernel.space import Space

_OUTCOMES = ("allowed", "asked", "denied", "failed")
_LATEST_TIME = """SELECT max(json_extract(CAST(body AS TEXT), '$.time'))
                  FROM (SELECT body FROM events ORDER BY seq DESC LIMIT 1000)"""


class Figure(NamedTuple):
    """A number, or one for each of a fixed few values of `label`. `_total` names a counter."""

    name: str
    about: str
    value: float | Mapping[str, float]
    label: str = ""


class Timings(NamedTuple):
    steps: Sequence[float]
    counts: Sequence[int]  # Up to each step and above the one before, then above them all.
    seconds: float


class Vitals:
    def __init__(self, space: "Space") -> None:
        self._space = space

    def commits(self) -> Timings:
        tally = self._space.store.tally
        return Timings(COMMIT_SECONDS, list(tally.commits), tally.commit_seconds)

    async def figures(self) -> list[Figure]:
        space = self._space
        work = space.work(writable=False)
        found = [*self._of_the_store(), *await self._of_what_waits(work)]
        figures = {figure.name: figure for figure in found}
        for name, module in list(space.modules.items()):
            for measure in module.measures:
                try:
                    for figure in await measure(space.gateways[name].work(writable=False)):
                        figures.setdefault(figure.name, figure)
                except StoreFault:
                    raise
                except Exception:  # One module's fault must not silence the alerts on the rest.
                    structlog.get_logger().exception("cannot measure", module=name)
        return list(figures.values())

    def _of_the_store(self) -> list[Figure]:
        space = self._space
        home, tally = space.about.home, space.store.tally
        calls = {outcome: tally.events.get(f"call.{outcome}", 0) for outcome in _OUTCOMES}
        wal = home.database.with_name(f"{home.database.name}-wal")
        files = {"database": home.database, "wal": wal}
        sizes = {name: path.stat().st_size if path.exists() else 0 for name, path in files.items()}
        free = {folder.name: shutil.disk_usage(folder).free for folder in (home.data, home.keys)}
        return [
            Figure("calls_total", "Calls since the start.", calls, "outcome"),
            Figure("commit_failures_total", "Commits that failed.", tally.failed_commits),
            Figure("log_events", "Events in the log.", space.log.size),
            Figure("store_bytes", "The size of the database's files.", sizes, "file"),
            Figure("disk_free_bytes", "Room on the disk of each folder.", free, "folder"),
            Figure("paused", "1 while agents are paused.", int(space.policy.paused)),
        ]

    async def _of_what_waits(self, work: Work) -> list[Figure]:
        def since(time: int | None) -> float:
            return max(work.now - (time or work.now), 0) / limits.SECOND

        holds, ages = dict[str, float](), dict[str, float]()
        for state in sorted(states.OPEN):
            counted = "SELECT count(*), min(updated) FROM holds WHERE state = ?"
            ((holds[state], oldest),) = await work.db.rows(counted, state)
            ages[state] = since(oldest)
        by_state = "SELECT state, count(*) FROM flow_runs GROUP BY state"
        runs = {row[0]: row[1] for row in await work.db.rows(by_state)}
        ((jobs, due),) = await work.db.rows("SELECT count(*), min(due) FROM jobs")
        ((latest,),) = await work.db.rows(_LATEST_TIME)
        behind = max((latest or 0) - self._space.clock(), 0) / limits.SECOND
        return [
            Figure("holds", "Unfinished requests.", holds, "state"),
            Figure("oldest_hold_seconds", "The longest that one has been so.", ages, "state"),
            Figure("flow_runs", "The runs of Flows that are kept.", runs, "state"),
            Figure("jobs", "Calls that wait for their time.", jobs),
            Figure("job_delay_seconds", "How late the most overdue job is.", since(due)),
            Figure("clock_behind_seconds", "How far recent events lie ahead of the clock.", behind),
        ]
