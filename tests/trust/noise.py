"""One agent floods the daemon over many connections, while a person works."""

import asyncio
import re
import time
from statistics import median
from typing import NamedTuple

from tests.harness.files import put
from tests.trust.stalling import head, request

CONNECTIONS = {  # For each flood.
    **dict.fromkeys(["large calls", "big lists", "scans", "searches"], 64),
    **dict.fromkeys(["cheap calls", "writes"], 512),
}
# Served in order of arrival, a person waits for each connection twice or more. Short calls also
# pass whenever the system pauses the thread that works for the person, so they get more room.
MAY_OVERTAKE = CONNECTIONS | {"cheap calls": 1536, "writes": 1024}
TOOLS = ["system.echo", "records.list", "records.count", "records.add", "files.search"]


class Wait(NamedTuple):
    """Of the person's slowest kind of request, at the median."""

    overtaken: float  # By how many of the agent's calls.
    seconds: float


class Office:
    """A Space with enough in it to make searches and lists expensive."""

    def __init__(self, owner):
        self.port, agent = owner.daemon.port, owner.add_agent("noisy", tools=TOOLS)
        rows = "".join(f"Client {number},{'words ' * 40}\n" for number in range(10_000))
        imported = owner.http.post(
            "/v1/upload/records.import",
            params={"args": '{"name": "Leads", "kinds": {"Notes": "text"}}'},
            content="Name,Notes\n" + rows,
        )
        assert imported.status_code == 200, imported.text
        for number in range(2):
            file = put(owner, f"minutes {number}.txt", b"The meeting went on. " * 50_000)
        nowhere = [{"field": "notes", "op": "contains", "value": "nowhere"}]
        self.floods = {
            "cheap calls": request(agent, "system.echo", text="Again"),
            "writes": request(agent, "records.add", type="Leads", values={"name": "Again"}),
            "large calls": request(agent, "system.echo", text="Again", more=[{"a": 1}] * 10_000),
            "big lists": request(agent, "records.list", type="Leads", limit=500),
            "scans": request(agent, "records.count", type="Leads", where=nowhere),
            "searches": request(agent, "files.search", query="nowhere"),
        }
        self.work = [
            request(owner, "tasks.list"),
            request(owner, "records.add", type="Leads", values={"name": "A new lead"}),
            request(owner, "files.read", id=file["id"], length=100),
            head(owner, "/", 0, "GET"),
        ]

    def wait(self, flood, rounds=5):
        """What the person's requests suffer under one of `floods`, or under None."""
        return asyncio.run(self._measure(flood, rounds))

    async def _measure(self, flood, rounds):
        self._answered, self._flooding = 0, True
        async with asyncio.TaskGroup() as group:
            person = await asyncio.open_connection("127.0.0.1", self.port)
            for words in self.work:
                await _exchange(*person, words)
            under_way = asyncio.Event()
            for _ in range(CONNECTIONS.get(flood, 0)):
                group.create_task(self._flood(self.floods[flood], under_way))
            if flood:
                await under_way.wait()
            waits = [await self._typical(person, words, rounds) for words in self.work]
            self._flooding = False
            person[1].close()
        return Wait(max(wait.overtaken for wait in waits), max(wait.seconds for wait in waits))

    async def _typical(self, person, words, rounds):
        counts, times = [], []
        for _ in range(rounds):
            before, start = self._answered, time.perf_counter()
            assert await _exchange(*person, words) == 200
            counts.append(self._answered - before)
            times.append(time.perf_counter() - start)
        return Wait(median(counts), median(times))

    async def _flood(self, words, under_way):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        while self._flooding:
            assert await _exchange(reader, writer, words) in (200, 422)
            self._answered += 1
            if self._answered >= 4:
                under_way.set()
        writer.close()


async def _exchange(reader, writer, words):
    """The status of the reply."""
    writer.write(words)
    lines = await reader.readuntil(b"\r\n\r\n")
    await reader.readexactly(int(re.search(rb"content-length: (\d+)", lines)[1]))
    return int(lines.split()[1])
