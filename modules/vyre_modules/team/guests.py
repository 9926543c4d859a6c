"""A guest's stay, which ends by itself."""

from vyre_kernel.contract import (
    Args,
    Call,
    Chain,
    Identity,
    Invalid,
    Jobs,
    JsonObject,
    Kind,
    limits,
)
from vyre_modules.team.manifest import ME, module

DEFAULT_DAYS = 30


def days_of_stay(role: str, days: int | None) -> int | None:
    if role == "guest":
        return days or DEFAULT_DAYS
    if days is not None:
        raise Invalid("days: only a guest's access expires")
    return None


async def set_stay(call: Call, person: str, days: int | None) -> None:
    """With no `days`, the person stays for good."""
    jobs, key = call.use(Jobs), f"expire/{person}"
    if days is None:
        await call.db.execute("DELETE FROM team_guests WHERE person = ?", person)
        await jobs.cancel(call, key)
        return
    until = call.now + days * limits.DAY
    await call.db.execute("REPLACE INTO team_guests VALUES (?, ?)", person, until)
    # The job runs as the guest, so it does not depend on whoever invited them staying.
    await jobs.schedule(call, Chain((person,)), "team.expire", {}, due=until, key=key)


@module.tool(kind=Kind.WRITE, resource=ME, internal=True)
async def expire(call: Call, args: Args) -> JsonObject:
    """Remove the calling guest, if their time is up."""
    over = "DELETE FROM team_guests WHERE person = ? AND until <= ? RETURNING 1"
    if await call.db.execute(over, call.chain.person, call.now):
        await call.use(Identity).revoke(call, call.chain.person)
    return {}
