"""Whom backups are encrypted to, and when and where they are made. An owner signs all of it."""

import asyncio
import os
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, ValidationError

from vyre_adapters.backup import layout
from vyre_kernel.contract import (
    About,
    Args,
    Call,
    Conflict,
    Content,
    Identity,
    Invalid,
    Jobs,
    JsonObject,
    Kind,
    Line,
    ModuleWork,
    Row,
    flow_steps,
    invalid,
    roles,
)
from vyre_modules.backup.manifest import BACKUP, module

Every = Literal["never", "hour", "day", "week"]

_CRON = {"hour": "0 * * * *", "day": "0 {} * * *", "week": "0 {} * * SUN"}
_AT_FIRST: JsonObject = {"every": "day", "hour": 3, "zone": "UTC", "folder": None, "keep": 7}
_SCHEDULE = "schedule"


def _public(text: str) -> str:
    if not (text := text.strip()).startswith("age1"):
        raise ValueError("give the public half, which begins with age1, never the recovery key")
    return text


class Wishes(Args):
    recipient: Annotated[str, Field(max_length=100), AfterValidator(_public)] | None = None
    """The public half of a recovery key that the client made: an age X25519 recipient."""
    every: Every | None = None
    """How often a backup is made. At first, every day."""
    hour: Annotated[int, Field(ge=0, le=23)] | None = None
    """When a daily one is made, or a weekly one on Sunday. At first 3."""
    zone: Annotated[Line, Field(max_length=64)] | None = None
    """The time zone of `hour`, such as Europe/Berlin. At first UTC."""
    folder: Annotated[Line, Field(max_length=1000)] | None = None
    """A folder on the server. Empty, as at first, is backups/ in the home."""
    keep: Annotated[int, Field(ge=1, le=1000)] | None = None
    """How many of the newest stay in the folder. At first 7."""


class Plan(Content):
    recipient: str
    every: Every
    hour: int
    zone: str
    folder: str
    keep: int
    effect: str = (
        "Whoever has a backup and the recovery key of this recipient can read every secret, file"
        " and chat. Sign only if you made that key yourself."
    )


def is_owner(work: ModuleWork, person: str) -> bool:
    found = work.use(Identity).principals[person]
    return not found.revoked and roles.OWNER in found.roles


def require_owner(call: Call) -> None:
    if not is_owner(call, call.chain.person):
        raise Conflict("Only an owner can set up or make a backup.")


async def stored_plan(work: ModuleWork) -> Row | None:
    return await work.db.row("SELECT * FROM backup_plan")


def folder_of(work: ModuleWork, named: str | None) -> Path:
    """The usual folder is not stored, so that it moves with a restored home."""
    return Path(named) if named else work.use(About).home.root / layout.FOLDER


def _next(every: str, hour: int, zone: str, now: int) -> int | None:
    try:
        times = flow_steps.Trigger(cron=_CRON.get(every, _CRON["day"]).format(hour), zone=zone)
    except ValidationError as error:
        raise invalid(error) from None
    return times.next_after(now) if every in _CRON else None


def _check_folder(folder: Path, home: Path) -> None:
    if not folder.is_absolute():
        raise Invalid("folder: give its whole path on the server, beginning with /.")
    if folder.resolve().is_relative_to(home.resolve()):
        raise Invalid(f"folder: inside Vyre's home, only {home / layout.FOLDER} can hold backups.")
    if not os.access(folder / ".", os.W_OK | os.X_OK) or not folder.is_dir():
        raise Invalid(f"folder: make {folder} on the server, and let Vyre's OS user write to it.")


async def _prepare(call: Call, args: Wishes) -> Plan:
    from vyre_adapters.backup.making import check_recipient

    require_owner(call)
    before = await stored_plan(call)
    plan = {name: before[name] for name in Wishes.model_fields} if before else _AT_FIRST
    plan = plan | args.model_dump(exclude_none=True)
    if "recipient" not in plan:
        raise Invalid("recipient: required the first time. `vyre backup setup` makes a key.")
    check_recipient(plan["recipient"])
    _next(plan["every"], plan["hour"], plan["zone"], call.now)
    folder = folder_of(call, plan["folder"])
    if folder != folder_of(call, None):
        await asyncio.to_thread(_check_folder, folder, call.use(About).home.root)
    new_key = not before or before["recipient"] != plan["recipient"]
    title = "Encrypt backups to a new recovery key" if new_key else "Change the backup schedule"
    return Plan.model_validate(plan | {"title": title, "folder": str(folder)})


@module.tool(kind=Kind.ADMIN, resource=BACKUP, prepare=_prepare)
async def configure(call: Call, plan: Plan) -> JsonObject:
    """Name the recovery key's public half, the schedule and the folder. What is left out stays."""
    require_owner(call)
    folder = None if Path(plan.folder) == folder_of(call, None) else plan.folder
    await call.db.execute("DELETE FROM backup_plan")
    await call.db.execute(
        "INSERT INTO backup_plan VALUES (?, ?, ?, ?, ?, ?, ?, NULL)",
        *(plan.recipient, plan.every, plan.hour, plan.zone, folder, plan.keep, call.chain.person),
    )
    await schedule_next(call)
    call.emit("backup.configured", BACKUP, **plan.model_dump(include=set(Wishes.model_fields)))
    return {}


async def schedule_next(work: ModuleWork) -> None:
    """Under the chain of whoever signed the plan, and no other."""
    plan = await stored_plan(work)
    if plan is None or plan["author"] != work.chain.person:
        return
    due, jobs = _next(plan["every"], plan["hour"], plan["zone"], work.now), work.use(Jobs)
    await work.db.execute("UPDATE backup_plan SET due = ?", due)
    if due is None:
        await jobs.cancel(work, _SCHEDULE)
    else:
        await jobs.schedule(work, work.chain.lasting, "backup.store", {}, due=due, key=_SCHEDULE)
