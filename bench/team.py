"""What rules add to a call, and how long an explanation takes in a long log."""

import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bench.kit import Row, history, in_turns, seconds
from bench.kit.load import PERSON_GONE_SECONDS, rate
from tests.harness.callers import Agent
from tests.harness.daemon import Daemon
from vyre_kernel.chain import Chain

TEXT = "Could you send the March figures?"
EVENTS, OTHER_RULES = 300_000, 200


def _milliseconds(work: Callable[[], object]) -> float:
    return 1000 * statistics.median(seconds(work) for _ in range(15))


def _calling(daemon: Daemon, agent: Agent) -> Callable[[], float]:
    url = f"http://127.0.0.1:{daemon.port}/v1/call/system.echo"
    key = {"Authorization": f"Bearer {agent.key}"}

    def calls_a_second() -> float:
        time.sleep(PERSON_GONE_SECONDS)
        return rate(url, key, {"text": TEXT}, TEXT, 32)

    return calls_a_second


def rows(folder: Path) -> Iterator[Row]:
    with Daemon(folder / "home").start() as daemon:
        owner = daemon.set_up()
        agent = owner.add_agent()

        def explaining() -> float:
            decision = agent.post("system.echo", {"text": TEXT}).json()["decision"]
            return _milliseconds(partial(owner.call, "rules.why", decision=decision))

        short = explaining()
        daemon.stop()
        history.grow(daemon.home, EVENTS, [Chain((owner.id,))])
        daemon.start()
        yield Row(f"rules.why, {EVENTS:,} events", explaining(), "ms", "a new log", short)

        with Daemon(folder / "free").start() as free:
            with_rules, without = _calling(daemon, agent), _calling(free, free.set_up().add_agent())
            long = {"effect": "ask", "when": "size(args.text) > 500", "tools": ["system.echo"]}
            owner.do("rules.add", name="Long", **long)
            ours, theirs = in_turns(with_rules, without, rounds=5)
            yield Row("A call under one condition", ours, "calls/s", "no rules", theirs)
            for number in range(OTHER_RULES):
                owner.do("rules.add", name=f"Rule {number}", effect="never", tools=["gate.request"])
            ours, theirs = in_turns(with_rules, without)
            work = f"And {OTHER_RULES} rules on other tools"
            yield Row(work, ours, "calls/s", "no rules", theirs)
        listing = partial(owner.call, "rules.list")
        yield Row(f"rules.list, {OTHER_RULES + 1} rules", _milliseconds(listing), "ms")
