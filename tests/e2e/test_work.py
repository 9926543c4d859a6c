"""Work that runs unattended: from a webhook to a sent mail, crashes, changing clocks and goals."""

import json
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
from tests.harness.models import Pause, Say, Shell, Tool, Write
from tests.harness.smtp import MailServer
from tests.harness.space import LocalSpace
from vyre_kernel.errors import NotFound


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


ACCEPT = {"key": "accept", "title": "Accept", "assignee": "me", "acceptance": True}


@pytest.fixture(scope="module")
def project(office):
    made = office.owner.call("projects.add", name="Site")["id"]
    workspace = office.owner.call("workspaces.add", project=made)["id"]
    office.owner.call("workspaces.write", workspace=workspace, path="index.txt", text="Pages:\n")
    office.owner.call("workspaces.merge", workspace=workspace)
    for name in ("clerk", "editor"):
        office.owner.do("agents.update", agent=name, projects=["Site"])
    return made


def files_of(person, project):
    workspace = person.call("workspaces.add", project=project)["id"]
    listed = person.call("workspaces.files", workspace=workspace)["entries"]
    return {
        entry["name"]: person.call("workspaces.read", workspace=workspace, path=entry["name"])[
            "text"
        ]
        for entry in listed
        if entry["name"].endswith(".txt")
    }


def goal_is(person, goal, state):
    return eventually(
        lambda: (found := person.call("goals.get", id=goal))["state"] == state and found
    )


def test_two_parallel_tasks_and_a_checker_complete_and_a_conflict_loses_nothing(office, project):
    owner, models, together = office.owner, office.models, (Pause(), Pause())
    about = {"key": "about", "title": "About", "assignee": "clerk", "checker": "editor"}
    prices = {"key": "prices", "title": "Prices", "assignee": "editor"}
    accept = {**ACCEPT, "assignee": "editor", "after": ["about", "prices"]}
    models.doing(
        "Plan: Two pages",
        Tool("goals_propose", steps=[{**about, "after": ["accept"]}, prices, accept]),
        Tool("goals_propose", steps=[about, prices, accept]),
    )
    models.doing(
        "About",
        together[0],
        Shell("echo Us > about.txt; echo about >> index.txt"),
        *finish("Wrote it."),
    )
    models.checking(
        "About",
        Shell("tr a-z A-Z < about.txt | sed 's/^/READ /'"),
        Tool("tasks_accept", evidence=[{"what": "The page reads well"}]),
    )
    models.doing(
        "Prices",
        together[1],
        Shell("echo Cheap > prices.txt; echo prices >> index.txt"),
        *finish(),
        Shell("sed -i '/^[<=>]/d' index.txt"),
        *finish("Resolved."),
    )
    models.doing(
        "Accept", Shell("ls *.txt | tr '\\n' +"), *finish(evidence=[{"what": "Both exist"}])
    )
    goal = owner.call("goals.add", title="Two pages", criteria=["Both exist"], project=project)[
        "id"
    ]

    plan = goal_is(owner, goal, "proposed")
    assert "These steps wait for each other" in models.told("Plan: Two pages")[1]
    prompt = json.loads(models.told("Plan: Two pages")[0])
    offered = {tool["name"].removeprefix("mcp__vyre__") for tool in prompt["tools"]}
    tools = {tool["name"].replace(".", "_"): tool for tool in owner.call("system.tools")["tools"]}
    acting = {name for name in offered & tools.keys() if tools[name]["kind"] != "read"}
    assert acting == {"goals_propose", "tasks_finish", "tasks_stuck"}
    assert [step["task"] for step in plan["steps"]] == [None] * 3
    assert owner.error("goals.start", id=goal, version=plan["version"] + 1)["code"] == "conflict"

    owner.call("goals.start", id=goal, version=plan["version"])

    eventually(lambda: all(pause.reached.is_set() for pause in together))
    first = owner.call("goals.get", id=goal)["steps"][0]["task"]["id"]
    together[0].release()
    reaches(owner, first, "done")
    together[1].release()
    tasks = [step["task"] for step in goal_is(owner, goal, "done")["steps"]]
    outcomes = [[run["outcome"] for run in task["attempts"]] for task in tasks]
    assert outcomes == [["finished", "accepted"], ["finished", "finished"], ["finished"]]
    assert tasks[1]["attempts"][1]["conflicts"] == ["index.txt"]
    assert any("READ US" in prompt for prompt in models.told("About"))
    assert "about.txt+index.txt+prices.txt" in models.told("Accept")[-1]
    files = files_of(owner, project)
    assert sorted(files.pop("index.txt").split()) == ["Pages:", "about", "prices"]
    assert files == {"about.txt": "Us\n", "prices.txt": "Cheap\n"}


def test_a_run_that_lost_its_lease_is_refused_at_the_door_and_its_files_are_dropped(workshop):
    owner, models = workshop.owner, workshop.models
    project = owner.call("projects.add", name="Site")["id"]
    tools = ["gate.request", "workspaces.merge", "workspaces.write"]
    owner.do("agents.add", name="writer", provider="claude", projects=[project], tools=tools)
    models.doing("Terms", Write("stale.txt", "stale\n"), first := Pause())
    wanted = {"title": "Terms", "assignee": "writer", "project": project, "merge": True}
    task = owner.call("tasks.request", **wanted)["id"]
    eventually(first.reached.is_set)
    (stale,) = owner.call("tasks.get", id=task)["attempts"]
    (session,) = owner.call("threads.get", id=stale["thread"])["sessions"]
    chain = [*(link["id"] for link in stale["chain"]), session]
    writes = {
        "tasks.comment": {"id": task, "text": "Under way."},
        "agents.remember": {"topic": "Terms", "text": ""},
        "workspaces.write": {"workspace": stale["workspace"], "path": "late.txt", "text": "late"},
    }
    for tool, arguments in writes.items():
        assert workshop.call(chain, tool, **arguments).result is not None
    mail = {"via": "mailbox", "to": ["client@example.com"], "text": "Terms.", "reason": "Asked"}
    hold = workshop.call(chain, "gate.request", **mail).held["id"]

    owner.call("tasks.assign", id=task, to="me")
    models.doing("Terms", second := Pause(), Write("terms.txt", "fresh\n"), *finish("Fresh."))
    owner.call("tasks.assign", id=task, to="writer")  # Only the lease tells the two runs apart.

    eventually(second.reached.is_set)
    writes["gate.request"] = mail
    writes["tasks.finish"] = {"id": task, "summary": "Stale."}
    writes["workspaces.merge"] = {"workspace": stale["workspace"]}
    for tool, arguments in writes.items():
        with pytest.raises(NotFound):
            workshop.call(chain, tool, **arguments)
    assert owner.call("gate.get", id=hold)["state"] == "withdrawn"
    second.release()
    done = reaches(owner, task, "done")
    leases = [(run["lease"], run["outcome"]) for run in done["attempts"]]
    assert (leases, done["outcome"]["summary"]) == ([(1, "lost"), (2, "finished")], "Fresh.")
    assert files_of(owner, project) == {"terms.txt": "fresh\n"}
