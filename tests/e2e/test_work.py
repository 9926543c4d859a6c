"""Work that runs unattended: from a webhook to a sent mail, through crashes and changing clocks."""

import random
import sys
from datetime import datetime
from itertools import count
from pathlib import Path
from zoneinfo import ZoneInfo

import httpx2
import pytest

from tests.harness.daemon import Daemon, eventually
from tests.harness.flows import HOOK_SECRET, deliver, ended, example, only_run, turn_on
from tests.harness.jobs import finish, reaches
from tests.harness.models import Say, Tool
from tests.harness.smtp import MailServer
from tests.harness.space import LocalSpace


def test_a_webhook_wakes_an_agent_whose_reply_is_signed_and_sent_once(office, mail_server):
    owner = office.owner
    mail_server.connect(owner)
    fields = [{"name": name} for name in ("Name", "Email", "Message")]
    owner.call("records.define", name="Enquiries", fields=fields)
    owner.do("vault.put", name="enquiry-form", value=HOOK_SECRET, hosts=[])
    owner.do("agents.add", name="assistant", provider="claude")
    flow = turn_on(owner, example(owner, "answer-enquiries"))
    reply = {"via": "work", "to": ["client@example.com"], "text": "We do.", "reason": "Asked"}
    script = (Tool("gate_request", **reply), Say("It waits."), *finish("Replied."))
    office.models.doing("Answer an enquiry", *script)

    enquiry = {
        "name": "Client",
        "email": "client@example.com",
        "message": "Do you ship ${{ now }}?",
    }
    for _ in range(2):
        assert deliver(office, flow["webhook"], enquiry).is_success
    run = only_run(owner, flow["id"])
    (task,) = eventually(lambda: owner.call("tasks.list")["tasks"])
    reaches(owner, task["id"], "working", "hold")
    (hold,) = owner.call("gate.list", state="held")["holds"]
    assert enquiry["message"] in office.models.told("Answer an enquiry")[0]
    assert mail_server.deliveries == []
    owner.approve(hold)

    assert ended(owner, run)["output"] == "Replied."
    assert [mail.text.strip() for mail in mail_server.deliveries] == ["We do."]
    assert len(owner.call("records.list", type="Enquiries")["records"]) == 1

    def kinds(event):
        chain = owner.events(event)[-1]["chain"]
        return [link.partition(":")[0] for link in chain if not link.startswith("module:")]

    assert kinds("run.started") == ["person", "webhook"]
    assert kinds("record.added") == kinds("run.done") == ["person", "flow"]
    assert kinds("hold.done") == ["person", "flow", "agent", "session"]
    office.vyre("log", "verify")


INNER = """
name: double
steps: [{call: records.add, with: {type: Marks, values: {name: "${{ input.tag }} inner"}}}]
output: ${{ input.n * 2 }}
"""
EVERY_KIND = """
name: every-kind
steps:
  - {id: mark, call: records.add, with: {type: Marks, values: {name: "${{ input.tag }} first"}}}
  - if: steps.mark.version == 1
    then: [{id: chosen, value: then}]
  - id: each
    for_each: "[1, 2]"
    steps:
      - call: records.add
        with: {type: Marks, values: {name: "${{ input.tag }} ${{ item }}"}}
  - {id: doubled, run: double, with: {n: 21, tag: "${{ input.tag }}"}}
  - parallel:
      - [wait: 0s, wait_until: "2020-01-01T00:00:00Z"]
      - [{fail: on purpose, on_failure: [{id: rescued, value: "${{ error.message }}"}]}]
  - {id: seen, wait_for: record.changed, where: {id: "${{ steps.mark.id }}"}}
  - {id: asked, ask: {question: Go on, choices: [Yes]}}
  - {id: job, task: {title: "${{ input.tag }}", assignee: Owner}}
  - call: gate.request
    with: {via: work, to: [client@example.com], text: "${{ input.tag }}", reason: Due}
output: ${{ [steps.chosen, size(steps.each), steps.doubled, steps.rescued,
  steps.seen.data.version, steps.asked.answer, steps.job.summary] }}
"""
RESULT = ["then", 2, 42, "on purpose", 2, "Yes", "Did it."]
SAMPLED = 6


class Sweep:
    """A person who does whatever the run waits for, and starts the daemon again when it dies."""

    def __init__(self, daemon, mail):
        self.daemon, self.mail, self.owner = daemon, mail, daemon.start().set_up()
        self._tags, self._fuse = count(), daemon.home.with_name("fuse")
        mail.connect(self.owner)
        self.owner.call("records.define", name="Marks", fields=[{"name": "Name"}, {"name": "Seen"}])
        turn_on(self.owner, INNER)
        turn_on(self.owner, EVERY_KIND)

    def once(self, fuse):
        """Takes a run to its end, and says whether the fuse blew."""
        tag, died = f"run{next(self._tags)}x", False
        self._fuse.write_text(f"{fuse} change")
        try:
            self._finish(tag)
        except httpx2.TransportError:
            assert self.daemon.process.wait(30) == -9
            died = True
        self._fuse.unlink()
        if not died:
            self.daemon.kill()  # Commits are counted from the start.
        self.daemon.start()
        run = self._finish(tag)
        assert (run["state"], run["output"]) == ("done", RESULT), (fuse, run)
        marks = sorted(mark["title"] for mark in self._marks(tag))
        assert marks == [f"{tag} {name}" for name in ("1", "2", "first", "inner")], fuse
        tasks = self.owner.call("tasks.list", state="done", limit=100)["tasks"]
        assert ([task["title"] for task in tasks].count(tag), self._mails(tag)) == (1, 1), fuse
        assert self.owner.call("flows.waiting") == {"questions": [], "failures": []}, fuse
        assert self.owner.call("tasks.list", state="unfinished")["tasks"] == [], fuse
        assert not any(self.owner.call("gate.count").values()), fuse
        return died

    def _marks(self, tag):
        where = [{"field": "name", "op": "contains", "value": tag}]
        return self.owner.call("records.list", type="Marks", where=where)["records"]

    def _mails(self, tag):
        return sum(mail.text.strip() == tag for mail in self.mail.deliveries)

    def _finish(self, tag):
        owner = self.owner
        started = owner.call("flows.start", flow="every-kind", input={"tag": tag}, key=tag)

        def look():
            run = owner.call("flows.run", **started)
            for step in run["steps"]:
                if step["state"] == "waiting":
                    self._serve(step, run, tag)
            return run["ended"] and run

        return eventually(look)

    def _serve(self, step, run, tag):
        """The step may have been served just before a crash, so a refusal is no fault."""
        post, name = self.owner.post, (step["about"] or "").partition("/")[2]
        if step["kind"] == "wait_for":
            mark = run["steps"][0]["result"]
            post("records.update", {**mark, "values": {"seen": "yes"}})
        elif step["kind"] == "ask":
            post("flows.answer", {"id": name, "answer": "Yes"})
        elif step["kind"] == "task":
            post("tasks.finish", {"id": name, "summary": "Did it."})
        elif step["kind"] == "call":
            if self.owner.call("gate.get", id=name)["state"] == "unknown":
                self.owner.call("gate.settle", id=name, happened=bool(self._mails(tag)))
            if (hold := self.owner.call("gate.get", id=name))["state"] == "held":
                self.owner.approve(hold)


@pytest.fixture
def sweep(tmp_path):
    with Daemon(tmp_path / "home") as daemon, MailServer() as mail:
        daemon.program = [sys.executable, Path(__file__).parents[1] / "guarantees/mortal.py"]
        yield Sweep(daemon, mail)
    assert daemon.complaints() == []


def test_a_flow_that_is_killed_at_sampled_commits_ends_the_same_and_repeats_nothing(sweep):
    numbers = random.Random(6).sample(range(1, 26), SAMPLED)
    assert all(sweep.once(f"{number} after") for number in numbers)


@pytest.mark.soak
@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_flow_that_is_killed_at_every_commit_ends_the_same_and_repeats_nothing(sweep, moment):
    spared = next(number for number in count(1) if not sweep.once(f"{number} {moment}"))
    print(f"It was killed {moment} each of {spared - 1} commits.")
    assert spared > 25


@pytest.mark.parametrize(
    ("eve", "times"),
    [
        ((2035, 3, 24), ["25 03:00+0200", "26 02:30+0200"]),  # There is no 02:30 on the 25th.
        ((2035, 10, 27), ["28 02:30+0200", "29 02:30+0100"]),  # There are two on the 28th.
    ],
)
def test_a_daily_job_fires_once_on_the_days_when_the_clocks_change(tmp_path, eve, times):
    zone = ZoneInfo("Europe/Berlin")
    with LocalSpace(tmp_path / "home", "flows") as local:
        local.now = int(datetime(*eve, 12, tzinfo=zone).timestamp() * 1000)
        owner = local.set_up()
        turn_on(
            owner, f"name: daily\ntrigger: {{cron: 30 2 * * *, zone: {zone}}}\nsteps: [value: 1]"
        )
        for _ in range(2 * 48):
            local.advance(30 * 60_000)
            local.run(local.space.flows.wake)
            eventually(
                lambda: not local.rows("SELECT 1 FROM flow_versions WHERE due <= ?", local.now)
            )
        runs = [ended(owner, run["id"]) for run in owner.call("flows.runs", flow="daily")["runs"]]
    fired = [datetime.fromisoformat(run["input"]["time"]).astimezone(zone) for run in runs[::-1]]
    assert [f"{time:%d %H:%M%z}" for time in fired] == times
