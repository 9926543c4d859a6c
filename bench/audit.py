"""A page of 50 events from a long log and from a short one, and erasing from a long one."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.kit import Row, history, in_turns, seconds
from tests.harness.callers import Person
from tests.harness.daemon import Daemon
from tests.harness.team import invite
from vyre_kernel.chain import Chain

LONG, SHORT, RARE = 1_000_000, 1000, 60


def prepare(daemon: Daemon, events: int) -> tuple[Person, Person, dict[str, dict[str, object]]]:
    """The rare agent's events are the oldest of the log."""
    owner = daemon.start().set_up()
    member = invite(owner)
    rare, _ = member.add_agent("rare"), member.add_agent("busy")
    busy = member.call("log.list", type="agent.added")["events"][0]["resource"].partition("/")[2]
    for _ in range(RARE):
        rare.call("system.echo", text="hello")
        rare.error("vault.list")
    until = member.call("log.list", routine=True)["events"][0]["time"]
    daemon.stop()
    history.grow(daemon.home, events, [Chain((owner.id,)), Chain((member.id, busy))])
    daemon.start()
    return (
        owner,
        member,
        {
            "the default view": {},
            "a common tool": {"tool": "system.echo"},
            "a rare agent": {"agent": "rare", "routine": True},
            "a rare agent and a common tool": {"agent": "rare", "tool": "system.echo"},
            "long ago": {"until": until, "routine": True},
        },
    )


def page(member: Person, filters: dict[str, object]) -> float:
    start = time.perf_counter()
    events = member.call("log.list", **filters)["events"]
    taken = time.perf_counter() - start
    assert len(events) == 50
    return taken * 1000


def longest_wait_while_erasing(owner: Person) -> float:
    start = time.perf_counter()
    owner.do("log.erase", agent="rare")
    waits = [time.perf_counter() - start]
    while owner.call("log.erasures")["erasures"][0]["state"] != "done":
        waits.append(time.perf_counter() - start - sum(waits))
    return max(*waits, time.perf_counter() - start - sum(waits))


def rows(folder: Path) -> Iterator[Row]:
    with Daemon(folder / "long") as long, Daemon(folder / "short") as short:
        _, few, their_filters = prepare(short, SHORT)
        owner, many, filters = prepare(long, LONG)
        taken = seconds(partial(many.call, "log.list"))
        yield Row("Indexing a log from nothing", LONG / taken, "events/s")
        for name in filters:
            measures = partial(page, many, filters[name]), partial(page, few, their_filters[name])
            ours, theirs = in_turns(*measures, rounds=25)
            yield Row(f"50 of 1M events: {name}", ours, "ms", "of 1,000", theirs, at_most=2)
        yield Row(
            "Longest wait during an erasure, 1M events", longest_wait_while_erasing(owner), "s"
        )
