"""Makes one backup at a time: into the server's folder, or as a download."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from typing_extensions import TypedDict

from vyre_adapters.backup import layout
from vyre_kernel.contract import (
    About,
    After,
    Args,
    Call,
    Conflict,
    Download,
    Gateway,
    Identity,
    Jobs,
    JsonObject,
    Kind,
    ModuleWork,
    Notifier,
    Row,
    Snapshots,
    Unavailable,
    iso_time,
    limits,
    new_id,
    roles,
    to_json,
)
from vyre_modules.backup.manifest import BACKUP, module
from vyre_modules.backup.planning import folder_of, require_owner, schedule_next, stored_plan

if TYPE_CHECKING:
    from vyre_adapters.backup.making import Sink
    from vyre_adapters.backup.packer import Outcome

STALL_SECONDS = 120  # A download that takes nothing for this long ends, so others get a turn.
_REPORT_SECONDS = 0.5
_HISTORY = 100


class Maker:
    def __init__(self) -> None:
        self.turn = asyncio.Lock()
        self.written: int | None = None  # The bytes so far, while one is being made.
        self.changes = Notifier[bool]()
        self._reported = 0.0

    @asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        async with self.turn:
            self.written = 0
            self.changes.publish(True)
            try:
                yield
            finally:
                self.written = None
                self.changes.publish(True)

    def advance(self, size: int) -> None:
        self.written, now = (self.written or 0) + size, asyncio.get_running_loop().time()
        if now - self._reported > _REPORT_SECONDS:
            self._reported = now
            self.changes.publish(True)


@module.lifespan
async def maker(work: ModuleWork) -> AsyncIterator[Maker]:
    yield Maker()


async def _plan(work: ModuleWork) -> Row:
    if (plan := await stored_plan(work)) is None:
        raise Conflict("Backups have no recovery key yet. Make one with `vyre backup setup`.")
    return plan


def _name(work: ModuleWork) -> str:
    time = datetime.fromtimestamp(work.now / limits.SECOND, UTC)
    return f"vyre-{work.use(About).space[:8]}-{time:%Y%m%dT%H%M%S.%f}"[:-3] + "Z.tar.gz.age"


async def _pack(work: ModuleWork, recipient: str, sink: "Sink") -> "Outcome":
    from vyre_adapters.backup import making, packer

    about = work.use(About)

    async def counted(chunk: bytes) -> None:
        await sink(chunk)
        work.use(Maker).advance(len(chunk))

    async with work.use(Snapshots).take() as taken:
        made = iso_time(work.now)
        manifest = layout.Manifest(layout.FORMAT, version("vyre"), about.space, made, taken.events)
        places = (about.home.root, taken.database, taken.head, taken.erased_blobs)
        return await making.pack(packer.Order(recipient, manifest, *map(str, places)), counted)


async def _attempt(
    work: ModuleWork,
    entry: JsonObject,
    recipient: str,
    target: Callable[[], AbstractAsyncContextManager["Sink"]],
) -> JsonObject:
    """Gives `entry` with how it went."""
    try:
        async with target() as sink:
            outcome = await _pack(work, recipient, sink)
    except Unavailable as error:
        return entry | {"file": None, "error": work.scrubber.text(str(error))}
    examples = [work.scrubber.text(example) for example in outcome.examples]
    written = work.use(Maker).written
    return entry | {"bytes": written, "skipped": outcome.skipped, "examples": examples}


async def _record(work: ModuleWork, made: int, entry: JsonObject) -> None:
    await work.db.execute(
        "INSERT INTO backups VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
        *(entry["id"], entry["how"], made, entry.get("file"), entry.get("bytes", 0)),
        *(entry.get("skipped", 0), to_json(entry.get("examples", [])), entry.get("error")),
    )
    await work.db.execute(
        """DELETE FROM backups WHERE file IS NULL AND number <= last_insert_rowid() - ?
           AND number IS NOT (SELECT max(number) FROM backups WHERE error IS NULL)""",
        _HISTORY,
    )
    facts = {name: value for name, value in entry.items() if name != "examples"}
    work.emit("backup.failed" if "error" in entry else "backup.made", BACKUP, **facts)


@module.tool(kind=Kind.READ, resource=BACKUP, person_only=True)
async def download(call: Call, args: Args) -> Download:
    """Make a backup, and give it as a file. Only its recovery key opens it. For owners."""
    require_owner(call)
    recipient, gateway = (await _plan(call))["recipient"], call.use(Gateway)
    if call.use(Maker).turn.locked():
        raise Conflict("A backup is being made. Try again once `vyre backup list` shows it.")
    entry: JsonObject = {"id": new_id("b_"), "how": "download"}
    chunks, room = asyncio.Queue[bytes | None](), asyncio.Semaphore(2)

    async def hand_over(chunk: bytes) -> None:
        try:
            async with asyncio.timeout(STALL_SECONDS):
                await room.acquire()
        except TimeoutError:
            raise Unavailable("The download stalled.") from None
        chunks.put_nowait(chunk)

    async def produce() -> None:
        async with call.use(Maker).working():
            done = await _attempt(call, entry, recipient, lambda: nullcontext(hand_over))
            async with gateway.work_for(call) as work:
                await _record(work, call.now, done)
        entry.update(done)

    async def consume() -> AsyncIterator[bytes]:
        producer = gateway.start(produce())
        producer.add_done_callback(lambda _: chunks.put_nowait(None))
        try:
            while chunk := await chunks.get():
                yield chunk
                room.release()
        finally:
            producer.cancel()
        if "bytes" not in entry:  # The reply then breaks off, so nobody takes it for a whole one.
            raise Unavailable(entry.get("error", "The backup was stopped."))

    return Download(_name(call), "application/octet-stream", consume())


class Begun(TypedDict):
    id: str


@module.tool(kind=Kind.WRITE, resource=BACKUP, person_only=True)
async def run(call: Call, args: Args) -> Begun:
    """Begin a backup into the server's folder. `backup.status` then lists it. For owners."""
    require_owner(call)
    await _plan(call)
    backup = new_id("b_")
    await call.use(Jobs).schedule(call, call.chain.lasting, "backup.store", {"id": backup})
    return {"id": backup}


class Wanted(Args):
    id: str | None = None  # A scheduled one has none.


@module.tool(kind=Kind.WRITE, resource=BACKUP, internal=True)
async def store(call: Call, args: Wanted) -> After:
    """Make a backup in the server's folder. If Vyre stops meanwhile, the job runs again."""
    require_owner(call)
    gateway = call.use(Gateway)

    async def finish() -> JsonObject:
        from vyre_adapters.backup.making import new_file

        async with call.use(Maker).working():
            reading = gateway.work(writable=False)
            plan = await _plan(reading)
            file = folder_of(call, plan["folder"]) / _name(reading)
            draft = file.with_name(f".vyre-{call.use(About).space}.part")
            how = "by hand" if args.id else "scheduled"
            entry: JsonObject = {"id": args.id or new_id("b_"), "how": how, "file": str(file)}
            done = await _attempt(reading, entry, plan["recipient"], lambda: new_file(file, draft))
            removed: list[str] = []
            if "error" not in done:
                removed = await _make_way(reading, file, plan["keep"], whole=not done["skipped"])
            async with gateway.work_for(call) as work:
                await _record(work, reading.now, done)
                for old in removed:
                    await work.db.execute("UPDATE backups SET file = NULL WHERE file = ?", old)
                if not args.id:
                    await schedule_next(work)
                if "error" in done and not args.id:
                    _tell_owners(work)
        return {}

    return After(finish)


async def _make_way(work: ModuleWork, newest: Path, keep: int, *, whole: bool) -> list[str]:
    """Removes only files that this Vyre wrote, and only from the present folder.

    The last whole one always stays: it may have the only copy of what the newer ones lack.
    """
    listed = "SELECT file, skipped FROM backups WHERE file IS NOT NULL ORDER BY number DESC"
    files = {Path(file): skipped for file, skipped in await work.db.rows(listed)}

    def remove() -> list[str]:
        here = [file for file in files if file.parent == newest.parent]
        present = [file for file in here if file.exists()]
        last_whole = newest if whole else next((file for file in present if not files[file]), None)
        for file in present[keep - 1 :]:
            if file != last_whole:
                file.unlink()
        return [str(file) for file in here if not file.exists()]

    try:
        return await asyncio.to_thread(remove)
    except OSError:  # A folder may let nothing be removed. The new backup is good all the same.
        return []


def _tell_owners(work: ModuleWork) -> None:
    owners = [one.id for one in work.use(Identity).live("person") if roles.OWNER in one.roles]
    work.emit("attention.needed", BACKUP, people=owners)
