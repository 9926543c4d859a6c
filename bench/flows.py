"""Flow steps beside DBOS on SQLite, and what 100,000 waiting runs cost."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from functools import partial
from pathlib import Path

from bench.kit import Row, in_turns, memory, seconds
from bench.kit.load import rate
from tests.harness.callers import Person
from tests.harness.daemon import Daemon, eventually
from tests.harness.flows import turn_on
from vyre_kernel.flows.journal import event_key
from vyre_kernel.home import Home

WAITING = 100_000
STEPS = """
name: steps
steps:
  - for_each: input.numbers
    steps: [{id: echo, call: system.echo, with: {text: "step ${{ item }}"}}]
"""
WAITS = """
name: waits
steps: [{wait_for: record.added, where: {id: never}, timeout: 300d}]
"""


def _ours(owner: Person, runs: int, steps: int) -> float:
    """From the first request to the last run's end, by the daemon's clock."""
    start, given = time.time(), {"numbers": list(range(steps))}
    started = [owner.call("flows.start", flow="steps", input=given)["id"] for _ in range(runs)]
    while True:
        time.sleep(2)  # While a person calls, a Flow's calls give way.
        found = owner.call("flows.runs", flow="steps", limit=runs)["runs"]
        if all(run["ended"] for run in found):
            break
    assert {run["id"] for run in found if run["state"] == "done"} == set(started)
    end = max(datetime.fromisoformat(run["ended"]).timestamp() for run in found)
    return runs * steps / (end - start)


def _steps(folder: Path, owner: Person) -> Iterator[Row]:
    from dbos import DBOS

    url = f"sqlite:///{folder}/dbos.sqlite"
    DBOS(config={"name": "bench", "system_database_url": url, "log_level": "ERROR"})

    @DBOS.step()
    def echo(text: str) -> dict[str, str]:
        return {"text": text}

    @DBOS.workflow()
    def flow(steps: int) -> int:
        return len([echo(f"step {number}") for number in range(steps)])

    def theirs(runs: int, steps: int) -> float:
        def work() -> None:
            handles = [DBOS.start_workflow(flow, steps) for _ in range(runs)]
            assert [handle.get_result() for handle in handles] == [steps] * runs

        return runs * steps / seconds(work)

    DBOS.launch()
    try:
        for runs, steps, target in ((1, 1000, 2), (32, 100, 5)):
            figures = in_turns(partial(_ours, owner, runs, steps), partial(theirs, runs, steps))
            work = f"Flow steps that call system.echo, runs at once: {runs}"
            yield Row(work, figures[0], "steps/s", "DBOS on SQLite", figures[1], at_least=target)
    finally:
        DBOS.destroy()


def _multiply(daemon: Daemon, run: str) -> None:
    """Copies one run that really waits, each copy for a record of its own."""
    keys = ((f"run_{n}", event_key("record.added", "", {"id": n})) for n in range(WAITING))
    with closing(sqlite3.connect(Home(daemon.home).database)) as db, db:
        db.execute("CREATE TEMP TABLE copies (name, event)")
        db.executemany("INSERT INTO copies VALUES (?, ?)", keys)
        db.execute(
            """INSERT INTO flow_runs (id, flow, version, trigger, chain, state, due, created, input)
               SELECT name, flow, version, trigger, chain, state, due, created, input
               FROM copies, flow_runs WHERE id = ?""",
            (run,),
        )
        db.execute(
            """INSERT INTO flow_steps SELECT name, path, label, state, event, due, tries, decision,
               started, updated, value FROM copies, flow_steps WHERE run = ?""",
            (run,),
        )


def _idle(daemon: Daemon) -> float:
    """Milliseconds of processor time in three seconds."""

    def used() -> int:
        threads = Path(f"/proc/{daemon.process.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads)

    before = used()
    time.sleep(3)
    return (used() - before) / 1e6


def _waiting(owners: list[Person]) -> Iterator[Row]:
    """The first has the waiting runs, and the second has one."""
    for owner in owners:
        owner.call("records.define", name="Marks", fields=[{"name": "Name"}])
        run = owner.call("flows.start", flow=turn_on(owner, WAITS)["id"])["id"]
        eventually(
            lambda owner=owner: owner.call("flows.runs", flow="waits", state="waiting")["runs"]
        )
        owner.daemon.stop()
        if owner is owners[0]:
            _multiply(owner.daemon, run)
        owner.daemon.start()
    time.sleep(3)
    many, beside = f"with {WAITING:,} waiting runs", "one waiting run"
    ours, theirs = (_idle(owner.daemon) for owner in owners)
    yield Row(f"Idle processor time in 3 s {many}", ours, "ms", f"{beside}: {theirs:.2g} ms")
    ours, theirs = (memory(owner.daemon.process.pid) for owner in owners)
    yield Row(f"Idle memory {many}", ours, "MB", beside, theirs, at_most=1.1)
    mark = {"type": "Marks", "values": {"name": "A"}}
    tools = {"system.echo": ({"text": "text"}, "text"), "records.add": (mark, "version")}
    keys = [owner.add_agent(tools=list(tools)).key for owner in owners]
    for tool, (body, expect) in tools.items():
        urls = [f"http://127.0.0.1:{owner.daemon.port}/v1/call/{tool}" for owner in owners]
        measures = [
            partial(rate, url, {"Authorization": f"Bearer {key}"}, body, expect, 1, 1)
            for url, key in zip(urls, keys, strict=True)
        ]
        ours, theirs = in_turns(*measures, rounds=7)
        yield Row(f"{tool} {many}", ours, "calls/s", beside, theirs, at_least=0.9)


def rows(folder: Path) -> Iterator[Row]:
    with Daemon(folder / "steps").start() as daemon:
        turn_on(owner := daemon.set_up(), STEPS)
        yield from _steps(folder, owner)
    with Daemon(folder / "full").start() as full, Daemon(folder / "empty").start() as empty:
        yield from _waiting([full.set_up(), empty.set_up()])
