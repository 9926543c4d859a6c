"""A pytest plugin that runs the tests once as they are, and then against each chosen mutant.

A test is tried against a mutant only if the mutant would have changed a value in that test. Each
try is a forked process, so it pays for no imports and leaves nothing behind.
"""

import importlib
import json
import os
import signal
import time
from collections import Counter, defaultdict
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path

import sitecustomize
from _pytest.runner import runtestprotocol
from hypothesis import Phase, settings

FOLDER, BOARD = Path(os.environ["MUTATION_FOLDER"]), sitecustomize.board
_FORK = get_context("fork")
_HANG = 90  # A test has hung after so many seconds, and ten times what it took before.


def pytest_sessionstart():
    from tests.trust.offline import require_offline  # The harness must load as plugins first.

    require_offline()
    settings.register_profile("unshrunk", settings.default, phases=[Phase.explicit, Phase.generate])
    settings.load_profile("unshrunk")


def pytest_runtestloop(session):
    assert session.items and not session.testsfailed
    _warm_up(session.config._tmp_path_factory.mktemp("warm"))
    seconds, reached = {}, defaultdict(dict)  # By mutant: how often each test would have met it.
    for item, passed, took, marks in _run(session.items, lambda item: 600):
        assert passed, f"{item.nodeid} fails with no mutant: {marks}"
        seconds[item] = took
        for number, count in marks.items():
            reached[number][item] = count

    # A test that meets a function's rarely met mutants is about that function. If it is also
    # quick, it goes first.
    worth = Counter()
    for number, name in enumerate(json.loads((FOLDER / "names").read_text())):
        for item in reached[number]:
            worth[name.partition(":")[0], item] += 1 / len(reached[number]) / (seconds[item] + 0.05)

    def try_each(share):
        for name, number in share:
            sitecustomize.chosen, os.environ["MUTANT"] = number, str(number)
            function, met = name.partition(":")[0], reached[number]
            ranks = {
                one: (met[one] < sitecustomize.RAISED, -worth[function, one], -met[one])
                for one in met
            }
            _try(name, sorted(met, key=ranks.get), seconds)

    chosen = list(json.loads((FOLDER / "chosen").read_text()).items())
    workers = [_FORK.Process(target=try_each, args=[chosen[n::2]]) for n in range(2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    return True


def _warm_up(home):
    """Pays once for what is imported and built at its first use."""
    from tests.harness.lab import Lab

    with Lab(home) as lab:
        (owner := lab.set_up()).approve(owner.add_agent().ask("bank.pay", amount=1))
    importlib.import_module("tests.preloaded")
    _take_marks()


def _take_marks():
    marks = {number: count for number, count in enumerate(BOARD) if count}
    for number in marks:
        BOARD[number] = 0
    return marks


def _try(name, items, seconds):
    began, killer, hung = time.monotonic(), None, False
    for item, passed, took, _ in _run(items, lambda item: _HANG + 10 * seconds[item]):
        if not passed:
            killer, hung = item.nodeid, took is None
    facts = {"hung": hung, "tests": len(items), "seconds": time.monotonic() - began}
    with (FOLDER / "results").open("a") as results:
        results.write(json.dumps({"mutant": name, "killer": killer, **facts}) + "\n")


def _run(items, patience):
    """Each item, whether it passed, its time and its marks or its failure, up to a failure."""
    if not items:
        return
    reading, writing = _FORK.Pipe(duplex=False)
    child = _FORK.Process(target=_child, args=(items, writing))
    child.start()
    writing.close()
    try:
        for item in items:
            passed, took, marks = False, None, "it hung or crashed"
            with suppress(EOFError):
                if reading.poll(patience(item)):
                    passed, took, marks = reading.recv()
            yield item, passed, took, marks
            if not passed:
                return
    finally:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)  # With the daemons that it started.
        child.join()
        reading.close()


def _child(items, writing):
    os.setpgid(0, 0)
    for item, following in zip(items, [*items[1:], None], strict=True):
        began = time.monotonic()
        reports = runtestprotocol(item, log=False, nextitem=following)
        took = time.monotonic() - began
        failure = "".join(report.longreprtext for report in reports if report.failed)
        writing.send((not any(report.failed for report in reports), took, failure or _take_marks()))
