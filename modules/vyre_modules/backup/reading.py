"""How backups stand, for the page, the CLI, `vyre doctor` and metrics."""

from collections.abc import AsyncGenerator

from typing_extensions import TypedDict

from vyre_kernel.contract import (
    Args,
    Call,
    Figure,
    JsonObject,
    Kind,
    ModuleWork,
    Need,
    Row,
    Stream,
    from_json,
    iso_time,
    limits,
)
from vyre_modules.backup.making import Maker
from vyre_modules.backup.manifest import BACKUP, module
from vyre_modules.backup.planning import Wishes, folder_of, is_owner, stored_plan

_LISTED = 50
_NEWEST = "SELECT max(made) FROM backups WHERE error IS NULL"
_MOST_LATE = limits.HOUR


class BackupView(TypedDict):
    id: str
    how: str
    made: str
    file: str | None
    bytes: int
    skipped: int  # How many files are not in it, or not whole.
    examples: list[str]
    error: str | None


class Status(TypedDict):
    configured: bool
    plan: JsonObject | None
    newest: str | None  # When the last good one was made.
    trouble: str | None
    written: int | None  # The bytes so far, while one is being made.
    backups: list[BackupView]


@module.tool(kind=Kind.READ, resource=BACKUP, named_only=True)
async def status(call: Call, args: Args) -> Status:
    """Read the backup plan, the latest backups, and what is wrong with them, if anything."""
    written, plan = call.use(Maker).written, await stored_plan(call)
    rows = await call.db.rows("SELECT * FROM backups ORDER BY number DESC LIMIT ?", _LISTED)
    ((newest,),) = await call.db.rows(_NEWEST)
    return {
        "configured": plan is not None,
        "plan": _describe(call, plan) if plan else None,
        "newest": iso_time(newest),
        "trouble": _trouble(call, plan, rows) if plan and plan["due"] else None,
        "written": written,
        "backups": [_view(row) for row in rows],
    }


@module.measure
async def _figures(work: ModuleWork) -> list[Figure]:
    ((newest,),) = await work.db.rows(_NEWEST)
    about = "When the last good backup was made, or 0."
    return [Figure("backup_timestamp_seconds", about, (newest or 0) / limits.SECOND)]


def _describe(call: Call, plan: Row) -> JsonObject:
    return {
        **{name: plan[name] for name in Wishes.model_fields},
        "folder": str(folder_of(call, plan["folder"])),
        "in_home": plan["folder"] is None,
        "next": iso_time(plan["due"]),
    }


def _trouble(call: Call, plan: Row, rows: list[Row]) -> str | None:
    again = "An owner starts them again with `vyre backup schedule`."
    if not is_owner(call, plan["author"]):
        return f"Scheduled backups have stopped: whoever set them up is no longer an owner. {again}"
    if plan["due"] + _MOST_LATE < call.now and call.use(Maker).written is None:
        return f"The backup that was due at {iso_time(plan['due'])} never began. {again}"
    last = next((row for row in rows if row["how"] != "download"), None)
    if last and last["error"]:
        return f"The last backup failed. {last['error']} Mend that, and run `vyre backup run`."
    return None


def _view(row: Row) -> BackupView:
    return {
        "id": row["id"],
        "how": row["how"],
        "made": iso_time(row["made"]),
        "file": row["file"],
        "bytes": row["bytes"],
        "skipped": row["skipped"],
        "examples": from_json(row["examples"]),
        "error": row["error"],
    }


@module.tool(kind=Kind.READ, resource=BACKUP, person_only=True)
async def watch(call: Call, args: Args) -> Stream:
    """Follow backups: `{written}` at once and as one grows, with null while none is being made."""
    maker = call.use(Maker)

    async def items() -> AsyncGenerator[tuple[Need | None, JsonObject], None]:
        with maker.changes.listen() as changes:
            yield None, {"written": maker.written}
            while await changes.get():
                yield None, {"written": maker.written}

    return Stream(items())
