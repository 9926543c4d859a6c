"""A small module that uses each part of the contract, and a Space to run it in."""

from contextlib import suppress

import pytest
from starlette.responses import JSONResponse

from tests.harness.space import LocalSpace
from vyre_kernel import contract as vyre
from vyre_kernel.contract import Args, Call, Content, JsonObject, Kind, Need

NOTES = vyre.Rows("notes", "'notes/' || folder", {})


class Note(Args):
    folder: str = "inbox"
    text: str = ""
    pin: vyre.Secret | None = None


class Nested(Args):
    tool: str
    arguments: JsonObject = {}
    forgive: bool = False
    due: int | None = None


class Payment(Args):
    amount: int
    memo: str | None = ""


class Paying(Content):
    amount: int
    memo: str | None = "unsigned"


class Lab(LocalSpace):
    """`paid` lists each act that ran. Set `outcome` to an exception for acts to raise."""

    def __init__(self, home, *more):
        self.paid, self.outcome = [], None
        self.rulings = lambda chain, tool, arguments: ()
        super().__init__(home, _notes(), _bank(self), *more)

    def notes(self):
        return [text for (text,) in self.rows("SELECT text FROM notes ORDER BY rowid")]


def _notes():
    module = vyre.Module(
        "notes",
        migrations=["CREATE TABLE notes (folder TEXT, text TEXT); CREATE TABLE heard (text TEXT)"],
        services={vyre.Blobs, vyre.Jobs, vyre.Identity},
        calls={"bank.pay"},
    )

    @module.tool(kind=Kind.WRITE, resource="notes/{folder}")
    async def add(call: Call, note: Note) -> JsonObject:
        """Add a note. One that says `fail` or `crash` does so after its change."""
        await call.db.execute("INSERT INTO notes VALUES (?, ?)", note.folder, note.text)
        call.emit("note.added", f"notes/{note.folder}", text=note.text)
        if note.text == "fail":
            raise vyre.Conflict("It failed.")
        if note.text == "crash":
            raise ZeroDivisionError
        return {"chain": call.chain.links}

    @module.tool(kind=Kind.READ, resource="notes", needs=vyre.filtered)
    async def list_(call: Call, args: Args) -> JsonObject:
        """List the first three notes."""
        sql, parameters = call.readable(NOTES)
        rows = await call.db.rows(f"SELECT text FROM notes WHERE {sql} LIMIT 3", *parameters)
        return {"notes": [row[0] for row in rows]}

    async def broken(call: Call, args: Args):
        raise ZeroDivisionError

    @module.tool(kind=Kind.WRITE, resource="notes", needs=broken)
    async def undecidable(call: Call, args: Args) -> JsonObject:
        """Add a note, if it can be decided."""
        return await add(call, Note(text="undecided"))

    @module.tool(kind=Kind.WRITE, resource="relay")
    async def relay(call: Call, args: Nested) -> JsonObject:
        """Add a note, and call another tool."""
        await call.db.execute("INSERT INTO notes VALUES ('inbox', 'outer')")
        with suppress(*[vyre.VyreError] * args.forgive):
            return await call.call(args.tool, args.arguments)
        return {}

    @module.tool(kind=Kind.WRITE, resource="relay")
    async def later(call: Call, args: Nested) -> JsonObject:
        """Call a tool when it is due."""
        jobs = call.use(vyre.Jobs)
        await jobs.schedule(call, call.chain.lasting, args.tool, args.arguments, due=args.due)
        return {}

    @module.tool(kind=Kind.WRITE, resource="notes/{folder}", upload=True)
    async def upload(call: Call, note: Note) -> JsonObject:
        """Keep a file."""
        blobs = call.use(vyre.Blobs)
        staged = await blobs.stage(call, call.body)
        await blobs.keep(call, staged, note.folder)
        await add(call, note)
        return {"blob": staged.id, "sha256": staged.sha256}

    @module.tool(kind=Kind.READ, resource="notes/{folder}")
    async def download(call: Call, note: Note) -> vyre.Download:
        """Give the file that `text` names."""
        chunks = await call.use(vyre.Blobs).open(call, note.text, note.folder)
        return vyre.Download("a\r\nb.html", "text/html", chunks)

    @module.on("note.added")
    async def hear(work, event):
        await work.db.execute("INSERT INTO heard VALUES (?)", event.data["text"])
        if event.data["text"] == "unhearable":
            raise ZeroDivisionError

    @module.route("/hooks/{key}", "POST", most_bytes=100)
    async def hook(gateway, request):
        key, now = request.path_params["key"], gateway.work().now
        if (chain := gateway.use(vyre.Identity).check(key, "bearer", now)) is None:
            raise vyre.NotFound("no such hook")
        return JSONResponse((await gateway.call(chain, "notes.add", await request.json())).result)

    module.services.add(vyre.Gateway)
    return module


def _bank(lab):
    module = vyre.Module("bank", services={vyre.Rules})

    @module.lifespan
    async def rules(work):
        work.use(vyre.Rules).sources.append(lambda *call: lab.rulings(*call))
        yield

    async def needs(call: Call, payment: Payment):
        return [Need(Kind.SPEND, "bank", cost=payment.amount)]

    async def prepare(call: Call, payment: Payment) -> Paying:
        return Paying(title="Pay", **payment.model_dump())

    @module.tool(kind=Kind.SPEND, resource="bank", needs=needs, prepare=prepare, default=True)
    async def pay(call: Call, paying: Paying) -> JsonObject:
        """Pay an amount."""
        lab.paid.append((call.hold, paying.amount))
        lab.memo, call.reached_out = paying.memo, True
        if lab.outcome:
            raise lab.outcome
        return {"paid": paying.amount}

    return module


@pytest.fixture
def lab(tmp_path):
    """Has an `owner`. Fails the test if it logs an error, unless the test sets `may_complain`."""
    with Lab(tmp_path / "home") as running:
        running.owner, running.may_complain = running.set_up(), False
        yield running
    assert running.may_complain or running.complaints() == []
