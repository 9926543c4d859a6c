"""All that stands for a person: sign-ins, paired CLIs and agents' keys, and when each was used."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from typing_extensions import TypedDict

from vyre_kernel.contract import (
    Args,
    Call,
    Gateway,
    Id,
    Identity,
    JsonObject,
    Kind,
    ModuleWork,
    Need,
    NotFound,
    Principal,
    Unavailable,
    iso_time,
)
from vyre_modules.team.manifest import ME, module
from vyre_modules.team.roster import Roster, role_of

_SAVE_SECONDS = 600


class LastUse:
    """A call notes its time in memory alone. This stores those times now and then."""

    def __init__(self, gateway: Gateway, saved: dict[str, int]) -> None:
        self._gateway, self._saved = gateway, saved

    async def save(self) -> None:
        used = dict(self._gateway.use(Identity).used)
        with suppress(Unavailable):  # With a full disk, the next round tries again.
            async with self._gateway.work() as work:
                for principal, time in used.items() - self._saved.items():
                    work.db.later("REPLACE INTO team_last_use VALUES (?, ?)", principal, time)
            self._saved = used

    async def keep_saving(self) -> None:
        while True:
            await asyncio.sleep(_SAVE_SECONDS)
            await self.save()


@module.lifespan
async def _last_use(work: ModuleWork) -> AsyncIterator[LastUse]:
    saved = {row[0]: row[1] for row in await work.db.rows("SELECT * FROM team_last_use")}
    work.use(Identity).used.update(saved)
    last_use = LastUse(work.use(Gateway), saved)
    work.use(Gateway).start(last_use.keep_saving())
    yield last_use
    await last_use.save()


class Whose(Args):
    person: Id | None = None
    """For admins and auditors: someone else's id."""


class DeviceView(TypedDict):
    id: str
    name: str
    type: str
    created: str
    used: str | None
    current: bool


class Devices(TypedDict):
    devices: list[DeviceView]


def _view(call: Call, one: Principal) -> DeviceView:
    used = call.use(Identity).used.get(one.id)
    return {
        "id": one.id,
        "name": one.name,
        "type": one.details.get("type", "key") if one.kind == "device" else "agent",
        "created": iso_time(one.created),
        "used": iso_time(used),
        "current": one.id in call.chain.links,
    }


@module.tool(name="team.devices", kind=Kind.READ, resource=ME, person_only=True)
async def list_(call: Call, args: Whose) -> Devices:
    """List your sign-ins, paired CLIs and agents, the last used first."""
    identity, person = call.use(Identity), args.person or call.chain.person
    if person != call.chain.person and not call.may(Need(Kind.READ, "team")):
        raise NotFound("another person's devices")
    theirs = [*identity.live("device", person), *identity.live("agent", person)]
    working = [one for one in theirs if (one.details.get("expires") or call.now + 1) > call.now]
    working.sort(key=lambda one: identity.used.get(one.id, one.created), reverse=True)
    return {"devices": [_view(call, one) for one in working]}


class OneDevice(Args):
    id: Id


@module.tool(kind=Kind.WRITE, resource=ME, person_only=True)
async def revoke_device(call: Call, args: OneDevice) -> JsonObject:
    """End a sign-in, a paired CLI or an agent at once: your own or, as an admin, another's."""
    found = call.use(Identity).principals.get(args.id)
    if not found or found.revoked or found.kind not in ("device", "agent") or not found.person:
        raise NotFound("no such device")
    if found.person != call.chain.person:
        if not call.may(Need(Kind.WRITE, "team")):
            raise NotFound("another person's device")
        roster = await Roster.read(call)
        roster.guard(role_of(roster.find(found.person)), "revoke a device of")
    await call.use(Identity).revoke(call, found.id)
    return {}
