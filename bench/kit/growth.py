"""Grows the tests' furnished Space by one usual team's worth at a time, with seeded, varied data.

All but the chats' turns comes through the door. Those are copies of one real turn.
"""

import csv
import io
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from random import Random
from types import SimpleNamespace

from tests.harness.callers import Person
from tests.harness.daemon import Daemon, eventually
from tests.harness.flows import turn_on
from tests.harness.furnished import REFUND
from tests.harness.team import invite, make_group
from vyre_kernel.home import Home

PEOPLE, HOLDS, CHATS, RECORDS, FILES, TASKS = 10, 300, 100, 5000, 500, 300
FLOWS, RUNS, CONNECTIONS, PROJECTS = 20, 500, 10, 2
SEED = str(datetime.now(UTC).date())  # So that no change is tuned to one set of data.
COMMON, RARE = "invoice", "zeppelin"  # Words to search for.

_ORDINARY = "the of and to in for on with we you please client invoice offer week order café déjà"
FLOW = """name: {name}
description: {about}
inputs: {{client: Their name}}
steps:
  - {{id: greet, call: system.echo, with: {{text: "Dear ${{{{ input.client }}}}"}}}}
  - if: size(input.client) > 5
    then: [{{call: system.echo, with: {{text: "${{{{ steps.greet.text }}}}"}}}}]
"""


class Words(Random):
    """A few words are common and most are rare, as in real text."""

    def __init__(self, seed: object) -> None:
        super().__init__(f"{SEED} {seed}")
        syllables = [first + second for first in "bdfklmnprstv" for second in "aeiou"]
        made = ("".join(self.choices(syllables, k=self.randint(2, 4))) for _ in range(400))
        self._words = [*_ORDINARY.split() * 20, *made]

    def line(self, most: int = 7) -> str:
        return " ".join(self.choices(self._words, k=self.randint(2, most))).capitalize()

    def text(self, usual_lines: int) -> str:
        lines = 1 + int(self.expovariate(1 / usual_lines))
        endings = (". ", ". ", ".\n\n", ".\n- ")
        return "".join(self.line(18) + self.choice(endings) for _ in range(lines))


def grow(space: Daemon, numbers: range) -> None:
    """The owner and the member take part in each team, so what is theirs grows too."""
    for number in numbers:
        team = _people(space, number)
        with ThreadPoolExecutor(4) as pool:
            parts = (_chats, _files, _flows, _holds, _tasks, _records, _connections)
            for made in [pool.submit(p, space, team, Words((p.__name__, number))) for p in parts]:
                made.result()
    running = partial(space.owner.call, "flows.runs", flow="flow-0-0", state="running")
    eventually(lambda: not running()["runs"])
    space.stop()
    _copy_turns(space, Words(numbers))
    space.start()


def _people(space: Daemon, number: int) -> SimpleNamespace:
    new = [invite(space.owner, name=f"Colleague {number}.{n}") for n in range(PEOPLE - 2)]
    group = make_group(space.owner, f"Team {number}", space.member, *new)
    for n in range(PROJECTS):
        project = space.owner.call("projects.add", name=f"Project {number}.{n}")["id"]
        space.owner.do("team.share", to=group, resource=f"projects/{project}", access="edit")
    people = [space.owner, space.member, *new]
    agents = [person.add_agent(f"assistant-{number}") for person in people]
    return SimpleNamespace(number=number, people=people, agents=agents, group=group)


def _holds(space: Daemon, team: SimpleNamespace, words: Words) -> None:
    """Most were sent, some were rejected, and the last of each person's still waits."""
    for person, agent in zip(team.people, team.agents, strict=True):
        *settled, _ = [
            agent.ask(
                "gate.request",
                via="mailbox",
                to=[f"client{words.randrange(999)}@example.com"],
                subject=words.line(),
                text=words.text(8),
                reason=words.line(),
            )
            for _ in range(HOLDS // PEOPLE)
        ]
        for hold in settled[:4]:
            person.call("gate.reject", id=hold["id"], note=words.line())
        person.approve_all(*settled[4:])


def _chats(space: Daemon, team: SimpleNamespace, words: Words) -> None:
    for n in range(CHATS):
        team.people[n % PEOPLE].call("threads.add", provider="claude", title=words.line())


def _copy_turns(space: Daemon, words: Words) -> None:
    """Each chat that has no frames gets a few turns."""
    with closing(sqlite3.connect(Home(space.home).database)) as database, database:
        frames = "SELECT time, type, body FROM thread_frames WHERE thread = ? ORDER BY n"
        turn = database.execute(frames, (space.things.chat,)).fetchall()
        silent = "SELECT id FROM threads WHERE id NOT IN (SELECT thread FROM thread_frames)"
        passage = (
            "INSERT INTO thread_passages (thread, n, source, speaker, text) VALUES (?, ?, '', ?, ?)"
        )
        for (chat,) in database.execute(silent).fetchall():
            turns = 1 + int(words.expovariate(1 / 4))
            copies = ((chat, n, *frame) for n, frame in enumerate(turn * turns, 1))
            database.executemany("INSERT INTO thread_frames VALUES (?, ?, ?, ?, ?)", copies)
            for start in range(1, turns * len(turn), len(turn)):
                database.execute(passage, (chat, start, "Owner", words.text(2)))
                database.execute(passage, (chat, start + len(turn) - 1, "claude", words.text(10)))


def _records(space: Daemon, team: SimpleNamespace, words: Words) -> None:
    sheet = io.StringIO()
    writer = csv.writer(sheet)
    writer.writerow(["Name", "Email", "Stage", "Notes"])
    for n in range(RECORDS):
        stage = words.choice(["Lead", "Active", "Active", "Finished"])
        writer.writerow([words.line(3), f"c{team.number}.{n}@example.com", stage, words.line(25)])
    params = {"args": json.dumps({"type": "Clients"})}
    space.owner.http.post(
        "/v1/upload/records.import", params=params, content=sheet.getvalue()
    ).raise_for_status()


def _files(space: Daemon, team: SimpleNamespace, words: Words) -> None:
    for person in team.people:
        top = f"Papers {team.number}"
        folder = person.call("files.add_folder", name=top)["id"]
        for n in range(FILES // PEOPLE):
            below = words.choice(["", "", "Offers/", "Minutes/", "Minutes/Old/"])
            name = f"{below}{words.line(4)} {n}.{words.choice(['md', 'md', 'txt', 'csv'])}"
            person.call("files.write", folder=folder, name=name, text=words.text(40))
        resource = person.call("files.get", id=folder)["resource"]
        if words.random() < 0.3:
            person.do("team.share", to=team.group, resource=resource)


def _tasks(space: Daemon, team: SimpleNamespace, words: Words) -> None:
    for _ in range(TASKS):
        asker, doer = words.choices(team.people, k=2)
        asked = {"title": words.line(), "text": words.text(4), "assignee": doer.id}
        task = asker.call("tasks.request", **asked)["id"]
        if words.random() < 0.3:
            doer.call("tasks.comment", id=task, text=words.text(1))
        if words.random() < 0.85:
            doer.call("tasks.finish", id=task, summary=words.line(15))


def _flows(space: Daemon, team: SimpleNamespace, words: Words) -> None:
    """Half of the runs are of the owner's and the member's first Flows, which are the busiest."""
    flows: list[tuple[Person, str]] = []
    for n in range(FLOWS):
        person, name = team.people[n % PEOPLE], f"flow-{team.number}-{n}"
        turn_on(person, FLOW.format(name=name, about=words.line()))
        flows.append((person, name))
    busiest = [(space.owner, "flow-0-0"), (space.member, "flow-0-1")]
    for n in range(RUNS):
        person, name = words.choice(busiest if n % 2 else flows)
        person.call("flows.start", flow=name, input={"client": words.line(2)})


def _connections(space: Daemon, team: SimpleNamespace, words: Words) -> None:
    for n in range(CONNECTIONS):
        name = f"service{team.number}x{n}"
        read = {"kind": "read", "method": "GET", "path": "/things/{id}"}
        reads = {f"read{k}": read | {"description": words.line(12)} for k in range(n)}
        space.owner.do(
            "connections.add",
            name=name,
            type="http",
            base_url=space.shop.url,
            headers={"Authorization": f"Bearer {{{{vault:{name}}}}}"},
            secrets={name: words.randbytes(20).hex()},
            operations={"refund": REFUND, **reads},
        )
        if n % 3 == 0:
            space.owner.do("connections.share", name=name, people=[team.group])
