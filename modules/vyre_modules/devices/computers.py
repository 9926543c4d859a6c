"""A person's computers, and the two consents that let their chats run there."""

from functools import partial
from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from vyre_kernel.contract import (
    Args,
    Call,
    Conflict,
    Content,
    Front,
    Id,
    Identity,
    JsonObject,
    Kind,
    NotFound,
    Principal,
    Row,
    iso_time,
)
from vyre_modules.devices.lobby import Lobby
from vyre_modules.devices.manifest import MINE, SERVICE, SETTINGS, computers_of, module


class ComputerView(TypedDict):
    id: str
    name: str
    joined: str
    current: bool
    online: bool
    chats: bool
    running: int
    problem: str | None


class Computers(TypedDict):
    computers: list[ComputerView]
    reachable: bool
    chats_allowed: bool
    lease_seconds: int


async def _settings(call: Call) -> Row:
    return (await call.db.rows("SELECT * FROM device_settings"))[0]


def _view(call: Call, computer: Principal) -> ComputerView:
    fleet = call.use(Lobby).fleet
    present = fleet.present.get(computer.id)
    return {
        "id": computer.id,
        "name": computer.name,
        "joined": iso_time(computer.created),
        "current": computer.id in call.chain.links,
        "online": present is not None,
        "chats": computer.details["chats"],
        "running": len(fleet.leases(computer.id)),
        "problem": present.problem if present else None,
    }


@module.tool(name="devices.list", kind=Kind.READ, resource=MINE, person_only=True)
async def list_(call: Call, args: Args) -> Computers:
    """List the computers that have joined as you. `team.revoke_device` ends one."""
    settings = await _settings(call)
    return {
        "computers": [_view(call, one) for one in computers_of(call, call.chain.person)],
        "reachable": bool(call.use(Front).ways(SERVICE)),
        "chats_allowed": bool(settings["chats"]),
        "lease_seconds": settings["lease_seconds"],
    }


class Terms(Args):
    lease_seconds: Annotated[int, Field(ge=5, le=600)] = 45
    """How long a computer may be out of touch before it locks and the server takes over."""


class Allowing(Content, Terms):
    pass


async def _prepare_allow(call: Call, args: Terms) -> Allowing:
    title = "Let people run their chats on their own computers"
    return Allowing(title=title, lease_seconds=args.lease_seconds)


@module.tool(
    kind=Kind.ADMIN, resource=SETTINGS, prepare=_prepare_allow, card="computer", local=True
)
async def allow_chats(call: Call, content: Allowing) -> JsonObject:
    """Let each person choose to run their chats on their own computer."""
    allow = "UPDATE device_settings SET chats = 1, lease_seconds = ?"
    await call.db.execute(allow, content.lease_seconds)
    call.emit("computers.allowed", SETTINGS, lease_seconds=content.lease_seconds)
    return {}


@module.tool(kind=Kind.WRITE, resource=SETTINGS, person_only=True)
async def forbid_chats(call: Call, args: Args) -> JsonObject:
    """Bring every chat back to the server at once, and lock the computers' copies."""
    await call.db.execute("UPDATE device_settings SET chats = 0")
    call.emit("computers.forbidden", SETTINGS)
    call.db.anchored = True
    call.db.on_commit(call.use(Lobby).end_leases)
    return {}


class OneComputer(Args):
    id: Id
    """From `devices.list`."""


class Hosting(Content, OneComputer):
    pass


def _own(call: Call, device: str) -> Principal:
    for computer in computers_of(call, call.chain.person):
        if computer.id == device:
            return computer
    raise NotFound("no such computer of theirs")


async def _prepare_start(call: Call, args: OneComputer) -> Hosting:
    computer = _view(call, _own(call, args.id))
    if not (await _settings(call))["chats"]:
        raise Conflict("This Space keeps chats on its server. An admin runs `vyre devices allow`.")
    if not computer["online"]:
        raise Conflict(f"{computer['name']} is not connected. Run `vyre up` there.")
    if problem := computer["problem"]:
        raise Conflict(f"{computer['name']} cannot run chats. {problem} Then restart Vyre there.")
    return Hosting(title=f"Run your chats on {computer['name']}", id=args.id)


async def _set_chats(call: Call, device: str, chats: bool) -> None:
    computer = _own(call, device)
    await call.use(Identity).save(
        call, computer._replace(details=computer.details | {"chats": chats})
    )
    event = "computer.hosting" if chats else "computer.resting"
    call.emit(event, f"principals/{device}", name=computer.name)


@module.tool(kind=Kind.ADMIN, resource=MINE, prepare=_prepare_start, card="computer", local=True)
async def start_chats(call: Call, content: Hosting) -> JsonObject:
    """Run your chats on one of your computers, whenever it is connected."""
    await _set_chats(call, content.id, True)
    return {}


@module.tool(kind=Kind.WRITE, resource=MINE, person_only=True)
async def stop_chats(call: Call, args: OneComputer) -> JsonObject:
    """Take your chats off a computer at once, and lock its copies."""
    await _set_chats(call, args.id, False)
    call.db.anchored = True
    call.db.on_commit(partial(call.use(Lobby).end_leases, args.id))
    return {}


class Placing(Args):
    last: str | None = None
    """Where the session ran last. That computer comes first."""


@module.tool(kind=Kind.READ, resource=MINE, internal=True)
async def place(call: Call, args: Placing) -> JsonObject:
    """The computer, if any, on which to start a session of this person's."""
    willing = [one for one in computers_of(call, call.chain.person) if one.details["chats"]]
    settings = await _settings(call)
    for computer in sorted(willing, key=lambda one: one.id != args.last):
        view = _view(call, computer)
        if settings["chats"] and view["online"] and not view["problem"]:
            seconds = settings["lease_seconds"]
            return {"device": {"id": computer.id, "name": computer.name, "lease_seconds": seconds}}
    return {"device": None}
