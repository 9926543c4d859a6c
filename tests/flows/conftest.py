import json
from typing import Any

import pytest

from tests.harness.daemon import eventually
from tests.harness.space import LocalSpace
from vyre_kernel import contract as k


class Text(k.Args):
    text: str


class Signed(k.Content):
    text: str


class Note(k.Args):
    value: Any = None
    topic: str = "general"


class Named(k.Args):
    id: str


def bench_module(effects):
    """The least that a module needs to put the engine to work."""
    module = k.Module("bench", services={k.Flows}, migrations=["CREATE TABLE notes (value TEXT)"])
    module.announce("note.added", "notes", "A note was added.")

    @module.lifespan
    async def lend(work):
        errand = k.Errand("bench.job", "jobs", ("job.done",), ("job.stuck",), "bench.drop")
        work.use(k.Flows).errands["task"] = errand
        yield

    def check(call, text):
        flows = call.use(k.Flows)
        return flows.check(call, text, {name: v.plan for name, v in flows.versions.live.items()})

    async def prepare(call, args: Text):
        return Signed(title="Sign", text=args.text)

    @module.tool(kind=k.Kind.READ, resource="flows")
    async def lint(call, args: Text) -> dict:
        """Check a Flow."""
        check(call, args.text).require_sound()
        return {}

    @module.tool(kind=k.Kind.ADMIN, resource="flows", prepare=prepare)
    async def turn_on(call, content: Signed) -> dict:
        """Turn a Flow on."""
        checked = check(call, content.text)
        versions = call.use(k.Flows).versions
        return {"link": await versions.turn_on(call, checked.plan.definition.name, checked)}

    @module.tool(kind=k.Kind.WRITE, resource="notes/{topic}")
    async def note(call, args: Note) -> dict:
        """Add a note."""
        await call.db.execute("INSERT INTO notes VALUES (?)", json.dumps(args.value))
        call.emit("note.added", f"notes/{args.topic}", value=args.value)
        return {"value": args.value}

    async def outside(call, args: Text) -> dict:
        """Reach an outside service."""
        effects.append(args.text)
        if args.text == "down":
            raise k.Upstream("No answer.")
        return {"text": args.text}

    module.tool(name="bench.read", kind=k.Kind.READ, resource="outside")(outside)
    module.tool(name="bench.draft", kind=k.Kind.DRAFT, resource="outside")(outside)

    @module.tool(kind=k.Kind.SEND, resource="outside", prepare=prepare)
    async def send(call, content: Signed) -> dict:
        """Send."""
        call.reached_out = True
        return await outside(call, content)

    @module.tool(kind=k.Kind.WRITE, resource="jobs")
    async def job(call, args: Named) -> dict:
        """Start work that ends later."""
        return {"id": args.id}

    @module.tool(kind=k.Kind.WRITE, resource="jobs")
    async def drop(call, args: Named) -> dict:
        """Cancel such work."""
        effects.append(f"dropped {args.id}")
        return {}

    return module


class Workshop:
    def __init__(self, local, effects):
        self.local, self.effects, self.owner = local, effects, local.set_up()

    @property
    def flows(self):
        return self.local.space.flows

    def turn_on(self, text):
        return self.owner.do("bench.turn_on", text=text)["link"]

    def start(self, steps, name="test", key=None, **given):
        """Turns on a Flow with these steps, if they are given, and starts a run."""
        if steps:
            self.turn_on(f"name: {name}\nsteps:\n{steps}")
        version = self.flows.versions.live[name]
        start = self.flows.runs.start
        return self.local.change(lambda work: start(work, version, "manual", given, key))["id"]

    def settle(self):
        """Waits until nothing is due."""
        busy = """SELECT 1 FROM deliveries UNION SELECT 1 FROM flow_runs WHERE due <= ?1
                  UNION SELECT 1 FROM flow_versions WHERE due <= ?1"""
        eventually(lambda: not self.local.rows(busy, self.local.now))

    def runs(self):
        self.settle()
        rows = self.local.rows("SELECT id, state, output, error, input FROM flow_runs")
        return {
            run: {"state": state, "input": json.loads(given)}
            | {"output": output and json.loads(output), "error": error and json.loads(error)}
            for run, state, output, error, given in rows
        }

    def run(self, run):
        return self.runs()[run]

    def act(self, verb, run):
        async def change(work):
            await getattr(self.flows.runs, verb)(work, await self.flows.runs.get(work, run))

        self.local.change(change)

    def notes(self):
        self.settle()
        return [json.loads(value) for (value,) in self.local.rows("SELECT value FROM notes")]

    def held(self):
        self.settle()
        return self.owner.call("gate.list", state="held")["holds"][::-1]

    def advance(self, seconds):
        self.local.advance(int(seconds * 1000))
        self.local.run(self.flows.wake)


@pytest.fixture
def shop(tmp_path):
    effects = []
    with LocalSpace(tmp_path / "home", bench_module(effects)) as local:
        yield Workshop(local, effects)
        assert local.complaints() == []
