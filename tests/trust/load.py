"""A team's mixed work against a real daemon, and a ledger of what the daemon acknowledged."""

import json
import random
import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

import httpx2

from tests.harness.chats import Chat, add_account, end_sessions, said
from tests.harness.files import fetch, upload
from tests.harness.flows import ended, turn_on
from tests.harness.models import Models, Say, Tool
from tests.harness.programs import program
from tests.harness.service import Service
from tests.harness.smtp import MailServer

TOOLS = [
    "system.echo",
    "gate.request",
    "shop.order",
    "records.add",
    "records.update",
    "records.list",
]
PAGES = ["/", "/tasks", "/records", "/files", "/flows", "/log", "/team", "/connections"]
MCP = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-11-25"}
MARK = re.compile(r"(?:yes|no)x\d+x")  # A request says in its words whether the owner will sign it.
ANSWER_SECONDS = 0.02  # Of the outside servers, so that some kills fall inside a send.
FLOW = """
name: intake
inputs: {mark: The client}
steps:
  - call: records.add
    with: {type: Clients, values: {name: "${{ input.mark }} first"}}
  - call: shop.order
    with: {item: "${{ input.mark }}"}
    on_failure: [{value: left}]
  - call: records.add
    with: {type: Clients, values: {name: "${{ input.mark }} second"}}
"""


def rpc(caller, method, **params):
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return caller.http.post("/mcp", json=body, headers=MCP)


class Load:
    def __init__(self, daemon):
        self.daemon, self.owner = daemon, daemon.set_up()
        self.decisions = []  # Of the acknowledged calls.
        self.marks = []  # By which to find MCP calls in the log: their replies name no decision.
        self.changes = []  # For each acknowledged change, a function that asserts that it is there.
        self.signed, self.done = set(), set()  # The marks of holds.
        self.counts, self.killed = Counter(), threading.Event()
        self._numbers, self._stop = count(), threading.Event()
        self._connect()
        self.agent = self.owner.add_agent(tools=TOOLS)
        fields = [{"name": "Name"}, {"name": "Notes"}]
        self.owner.call("records.define", name="Clients", fields=fields)
        self.flow = turn_on(self.owner, FLOW)["id"]
        self.desks = [[self.decide], *3 * [self._everyday()]]

    def _connect(self):
        self.mail = self.daemon.cleanup.enter_context(MailServer())
        self.shop = self.daemon.cleanup.enter_context(Service())
        self.mail.on_data = lambda delivery: time.sleep(ANSWER_SECONDS)
        self.shop.answer = lambda request: time.sleep(ANSWER_SECONDS) or (200, {"ok": True})
        self.mail.connect(self.owner)
        item = {"type": "object", "properties": {"item": {"type": "string"}}}
        operations = {
            "order": {"kind": "send", "method": "POST", "path": "/orders", "input": item},
            "stock": {"kind": "read", "method": "GET", "path": "/stock"},
        }
        shop = {"type": "http", "base_url": self.shop.url, "operations": operations}
        self.owner.do("connections.add", name="shop", **shop)

    def _everyday(self):
        often = [self.read, self.record, self.record_by_mcp]
        seldom = [self.file, self.task, self.run, self.send, self.order, self.watch, self.page]
        return [*3 * often, *seldom, self.refused, self.list_tools]

    def add_chat(self):
        program("bwrap")
        self.models = self.daemon.cleanup.enter_context(Models())
        self.daemon.cleanup.callback(end_sessions, self.daemon)
        add_account(self.owner, self.models, models=["scripted"])
        self.chat = Chat(self.owner, provider="vyre")
        self.desks.append([self.turn])

    @contextmanager
    def running(self, seed, pause=0.0):
        """A thread works at each desk, and rests about `pause` seconds between its steps."""
        self._stop.clear()
        self.killed.clear()
        with ThreadPoolExecutor(len(self.desks)) as pool:
            desks = [
                pool.submit(self._work, steps, random.Random(f"{seed} {number}"), pause)
                for number, steps in enumerate(self.desks)
            ]
            try:
                yield self._stop  # It is set early if a desk fails.
            finally:
                self._stop.set()
        for desk in desks:
            desk.result()

    def kill(self):
        self.killed.set()
        self.daemon.kill()

    def _work(self, steps, chance, pause):
        try:
            while not self._stop.wait(chance.uniform(0, 2 * pause)):
                step = chance.choice(steps)
                step(chance)
                self.counts[step.__name__] += 1
        except httpx2.TransportError:
            if not self.killed.is_set():
                raise
        finally:
            self._stop.set()

    def sent(self):
        """How often each mark has reached an outside server."""
        mails = [delivery.text for delivery in self.mail.deliveries]
        orders = [request.body.decode() for request in self.shop.requests]
        return Counter(mark for words in mails + orders for mark in MARK.findall(words))

    def mark_of(self, hold):
        return MARK.search(json.dumps(self.owner.call("gate.get", id=hold["id"])))[0]

    def _mark(self, chance):
        return f"{chance.choice(['yes', 'yes', 'no'])}x{next(self._numbers)}x"

    def _acknowledged(self, reply):
        assert reply.is_success, reply.text
        body = reply.json()
        self.decisions.append(body["decision"])
        return body.get("held") or body["result"]

    def _call(self, caller, tool, /, **arguments):
        return self._acknowledged(caller.post(tool, arguments))

    def _by_mcp(self, tool, mark, /, **arguments):
        result = rpc(self.agent, "tools/call", name=tool, arguments=arguments).json()["result"]
        assert not result["isError"], result
        self.marks.append(mark or result["structuredContent"]["id"])
        return result["structuredContent"]

    def _keeps(self, tool, found, words):
        def check():
            assert words in json.dumps(self.owner.call(tool, id=found["id"]))

        self.changes.append(check)

    def read(self, chance):
        mark = self._mark(chance)
        assert self._by_mcp("system_echo", mark, text=mark)["text"] == mark
        self._call(self.agent, "records.list", type="Clients", limit=20)
        self._call(self.owner, chance.choice(["tasks.list", "gate.count", "shop.stock"]))

    def record(self, chance):
        name, notes = self._mark(chance), self._mark(chance)
        added = self._call(self.owner, "records.add", type="Clients", values={"name": name})
        self._keeps("records.get", added, name)
        change = {"id": added["id"], "version": added["version"], "values": {"notes": notes}}
        self._keeps("records.get", self._call(self.agent, "records.update", **change), notes)

    def record_by_mcp(self, chance):
        name = self._mark(chance)
        added = self._by_mcp("records_add", None, type="Clients", values={"name": name})
        self._keeps("records.get", added, name)

    def file(self, chance):
        size, name = chance.choice([100, 10_000, 300_000]), self._mark(chance)

        def check():
            assert fetch(self.owner, kept["id"]) == random.Random(name).randbytes(size)

        kept = self._acknowledged(upload(self.owner, name, random.Random(name).randbytes(size)))
        self.changes.append(check)
        check()

    def task(self, chance):
        title, comment = self._mark(chance), self._mark(chance)
        task = self._call(self.owner, "tasks.request", title=title)
        self._keeps("tasks.get", task, title)
        self._call(self.owner, "tasks.comment", id=task["id"], text=comment)
        self._keeps("tasks.get", task, comment)
        self._call(self.owner, "tasks.cancel", id=task["id"])
        self._keeps("tasks.get", task, "cancelled")

    def run(self, chance):
        mark = self._mark(chance)
        run = self._call(self.owner, "flows.start", flow=self.flow, input={"mark": mark})

        def check():
            assert ended(self.owner, run["id"])["state"] == "done"
            added = self.owner.call("records.list", type="Clients", search=mark)["records"]
            names = sorted(record["values"]["name"] for record in added)
            assert names == [f"{mark} first", f"{mark} second"]

        self.changes.append(check)

    def send(self, chance):
        mark, mail = self._mark(chance), {"via": "work", "to": ["client@example.com"]}
        hold = self._call(self.agent, "gate.request", **mail, text=mark, reason="Asked for")
        self._keeps("gate.get", hold, mark)

    def order(self, chance):
        mark = self._mark(chance)
        self._keeps("gate.get", self._by_mcp("shop_order", mark, item=mark)["held"], mark)

    def decide(self, chance=None):
        """The owner signs or rejects whatever waits."""
        waiting = self._call(self.owner, "gate.list", state="held", limit=10)["holds"]
        for hold in waiting:
            if (mark := self.mark_of(hold)).startswith("no"):
                self._call(self.owner, "gate.reject", id=hold["id"])
                self._keeps("gate.get", hold, '"rejected"')
                continue
            proof = self.owner.proof(hold)
            self.signed.add(mark)
            (after,) = self._call(self.owner, "gate.approve", **proof)["holds"]
            if after["state"] == "held":  # The outside server could not be reached. Sign again.
                continue
            assert after["state"] == "done", after
            self.done.add(mark)
            self._keeps("gate.get", hold, '"done"')

    def watch(self, chance):
        with self.owner.stream("log.watch", routine=True) as events:
            self._call(self.agent, "system.echo", text="Is anybody there?")
            assert next(events)

    def page(self, chance):
        assert self.owner.http.get(chance.choice(PAGES)).status_code == 200

    def refused(self, chance):
        assert self.agent.error("vault.list")["code"] == "not_found"

    def list_tools(self, chance):
        assert rpc(self.agent, "tools/list").json()["result"]["tools"]

    def turn(self, chance):
        mark = self._mark(chance)
        self.models.script(Tool("system_echo", text=mark), Say("Seen ", mark))
        assert mark in said(self.chat.turn("Go on."))
        self.models.requests.clear()
        self._stop.wait(5)  # A person reads the answer.
