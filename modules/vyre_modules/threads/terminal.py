"""A terminal in a chat's sandbox. It has the workspace and the web proxy, and no model or tools."""

import asyncio
import codecs
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, NamedTuple

from pydantic import Field

from vyre_adapters.sessions.interface import SessionSpec
from vyre_kernel.contract import (
    About,
    Call,
    Gateway,
    Id,
    JsonObject,
    Kind,
    Limit,
    ModuleWork,
    NotFound,
    Stream,
    new_id,
)
from vyre_modules.threads import access, journal
from vyre_modules.threads.access import OneThread, Words, the_thread
from vyre_modules.threads.manifest import module
from vyre_modules.threads.reading import Items
from vyre_modules.threads.rooms import Rooms

if TYPE_CHECKING:
    from vyre_adapters.sandbox import Terminal

TERMINALS = 16  # For each person.
Size = Annotated[int, Field(ge=1, le=1000)]


class _Open(NamedTuple):
    thread: str
    person: str
    terminal: "Terminal"


class Terminals(dict[str, _Open]):
    pass


@module.lifespan
async def terminals(work: ModuleWork) -> AsyncIterator[Terminals]:
    yield Terminals()


class Shell(OneThread):
    rows: Size = 24
    columns: Size = 80
    command: Annotated[str, Field(min_length=1, max_length=30_000)] | None = None
    """A line for bash to run, in place of a prompt."""


@module.tool(kind=Kind.WRITE, resource="threads", needs=the_thread, person_only=True)
async def shell(call: Call, args: Shell) -> Stream:
    """Open a terminal: `{terminal}`, then `{output}` as it comes, then `{code}`."""
    from vyre_adapters import sandbox
    from vyre_modules.threads.wire import Wire

    call.db.writable = False
    opened, rooms, person = call.use(Terminals), call.use(Rooms), call.chain.person
    if sum(one.person == person for one in opened.values()) >= TERMINALS:
        raise Limit(f"You have {TERMINALS} terminals open, which is the limit. Close one.")
    workspace = (await access.row_of(call, args.id))["workspace"]
    place = await call.call("workspaces.locate", {"workspace": workspace})
    await sandbox.check(call.use(About).home.root)
    spec = SessionSpec(
        id=f"terminal_{args.id}",
        provider="terminal",
        model="",
        workspace=place["folder"],
        authority=place["authority"],
    )
    proxy = Wire(call.use(Gateway), args.id, workspace, call.chain).web_proxy()
    argv = ["bash", "-c", args.command] if args.command else ["bash"]

    async def items() -> Items:
        name, box = new_id("term_"), rooms.runner.sandbox(spec)
        assert box.door
        with TemporaryDirectory(dir=box.door) as door:  # Each terminal acts as its own person.
            async with proxy.listening(Path(door)):
                own = replace(box, door=Path(door))
                terminal = await sandbox.open_terminal(
                    own, argv, rows=args.rows, columns=args.columns
                )
                opened[name] = _Open(args.id, person, terminal)
                try:
                    yield None, {"terminal": name}
                    async with aclosing(_output(call, args.id, terminal)) as output:
                        async for text in output:
                            yield None, {"output": text}
                finally:
                    del opened[name]
                    code = await terminal.close()
        yield None, {"code": code}

    return Stream(items())


async def _output(call: Call, thread: str, terminal: "Terminal") -> AsyncGenerator[str, None]:
    """Until the program ends, or the person no longer takes part in the chat."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    barred, reading = asyncio.ensure_future(_barred(call, thread)), None
    try:
        while True:
            reading = asyncio.ensure_future(terminal.read())
            await asyncio.wait((barred, reading), return_when=asyncio.FIRST_COMPLETED)
            if barred.done() or not (data := reading.result()):
                return
            yield decoder.decode(data)
    finally:
        tasks = [task for task in (barred, reading) if task]
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


async def _barred(call: Call, thread: str) -> None:
    bells = call.use(journal.Bells)
    with bells.follow(thread) as bell, suppress(NotFound):
        while True:
            sharings = bells.sharings
            if not call.may(await access.need_of(call, Kind.WRITE, thread)):
                return
            while sharings == bells.sharings:
                bell.clear()
                await bell.wait()


class Keys(OneThread):
    terminal: Id
    text: Words = ""
    rows: Size | None = None
    columns: Size | None = None


@module.tool(kind=Kind.WRITE, resource="threads", needs=the_thread, person_only=True)
async def type_(call: Call, args: Keys) -> JsonObject:
    """Type into a terminal that you opened, or tell it its new size."""
    found = call.use(Terminals).get(args.terminal)
    if found is None or (found.thread, found.person) != (args.id, call.chain.person):
        raise NotFound("no such terminal")
    if args.rows and args.columns:
        found.terminal.resize(args.rows, args.columns)
    await found.terminal.write(call.scrubber.text(args.text).encode())
    return {}
