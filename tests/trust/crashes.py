"""Kills a daemon under load, and holds it to all that it acknowledged."""

import json
import random
import time
from collections import Counter

from tests.harness.daemon import eventually
from tests.trust.load import MARK
from vyre_proof import checkpoints, exports


class Auditor:
    """Each `check` reads on from the last, and demands that the log extends what it then saw."""

    def __init__(self, load):
        self.load, self.owner = load, load.owner
        self.key = checkpoints.LogKey.parse(self.owner.call("log.checkpoint")["key"])
        self.known, self.changes_seen, self.unknown = None, 0, Counter()
        self.decisions, self.marks = set(), set()

    def check(self):
        load = self.load
        self._read_log()
        assert set(load.decisions) <= self.decisions, "an acknowledged call is not in the log"
        assert set(load.marks) <= self.marks, "an acknowledged MCP call is not in the log"
        changes, self.changes_seen = load.changes[self.changes_seen :], len(load.changes)
        eventually(self._finish_what_waits)
        for change in changes:
            change()
        sent = load.sent()
        assert [mark for mark in sent if sent[mark] > 1] == [], "a send was repeated"
        assert set(sent) <= load.signed, "something left that nobody signed"
        assert load.done <= set(sent), "a send that was reported as done never arrived"

    def _read_log(self):
        lines = self.owner.post("log.export").content.splitlines()
        newest = checkpoints.check(exports.check(lines, self.key, self.known), self.key)
        seen, self.known = self.known.size if self.known else 0, newest
        assert newest.size > seen, "the log has shrunk"
        for line in map(json.loads, lines[seen:-1]):
            event = line["event"]
            if event["type"] in ("call.allowed", "call.asked"):
                self.decisions.add(event["decision"])
                self.marks.update(MARK.findall(json.dumps(line["data"])))
            elif event["type"] == "record.added" and event["decision"] in self.decisions:
                self.marks.add(event["resource"].rpartition("/")[2])  # Its values are not logged.

    def _finish_what_waits(self):
        """As its owner would after a crash. True once no hold is open and no Flow runs."""
        for hold in self.owner.call("gate.list", state="unknown")["holds"]:
            mark = self.load.mark_of(hold)
            arrived = mark in self.load.sent()
            self.unknown["arrived" if arrived else "did not arrive"] += 1
            self.owner.call("gate.settle", id=hold["id"], happened=arrived)
            if not arrived:  # It may yet: the outside server could still be reading it.
                self.owner.call("gate.reject", id=hold["id"])
        self.load.decide()
        runs = self.owner.call("flows.runs", flow=self.load.flow, limit=50)["runs"]
        states = ["held", "approved", "running", "unknown"]
        holds = self.owner.call("gate.list", state=states)["holds"]
        return not holds and all(run["ended"] for run in runs)


def survive_kills(load, kills):
    """Gives the figures of the run."""
    auditor, chance = Auditor(load), random.Random(kills)
    with load.running("warm"):  # So that the first kill has every kind of work to lose.
        eventually(lambda: load.done and len(load.counts) == len(set().union(*load.desks)))
    for number in range(kills):
        with load.running(number) as failed:
            # By count, so that a slow machine is killed in the midst of as much as a fast one.
            due = len(load.decisions) + chance.randint(1, 100)
            while len(load.decisions) < due and not failed.wait(chance.uniform(0, 0.02)):
                pass
            load.kill()
        load.daemon.start()
        if chance.random() < 0.2:  # Once more, while it takes up what the last one left.
            time.sleep(chance.uniform(0, 0.05))
            load.daemon.kill()
            load.daemon.start()
        auditor.check()
    auditor.changes_seen = 0  # No later crash has undone an earlier change.
    auditor.check()
    return {
        "calls": len(load.decisions) + len(load.marks),
        "changes": len(load.changes),
        "events": auditor.known.size,
        "sends": len(load.sent()),
        "unknown": dict(auditor.unknown),
    }
