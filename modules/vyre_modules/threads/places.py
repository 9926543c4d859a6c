"""Where a seat's provider runs: on this server, or on its owner's computer."""

from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec

from vyre_adapters.sessions.interface import Device
from vyre_kernel.contract import (
    Chain,
    JsonObject,
    ModuleWork,
    Row,
    Unavailable,
    VyreError,
    from_json,
)
from vyre_modules.threads import journal

if TYPE_CHECKING:
    from vyre_modules.threads.live import Live
    from vyre_modules.threads.rooms import Rooms

_FORGET = """UPDATE thread_seats SET spec = NULL, cursor = NULL, unfinished = NULL, seen = 0
             WHERE id = ?"""


def last(seat: Row) -> Device | None:
    kept: JsonObject = from_json(seat["spec"] or b"{}").get("spec", {})
    return msgspec.convert(kept["device"], Device) if kept.get("device") else None


def name_of(device: Device | None) -> str:
    return device.name if device else "this server"


async def choose(
    rooms: "Rooms", thread: Row, seat: Row, chain: Chain, live: "Live | None"
) -> Device | None:
    """A computer acts with a turn's whole chain, so it gets only its own person's turns."""
    people = {link for link in chain.links if link.startswith("person:")}
    if thread["purpose"] or people != {thread["owner"]}:
        return None
    if live and live.spec.id == seat["session"]:  # A provider that is awake stays where it is.
        return live.spec.device
    before = last(seat)
    if before and rooms.fleet.lease(seat["session"]):  # It may not be back yet after a restart.
        return before
    with suppress(VyreError):
        asked = (Chain((thread["owner"],)), "devices.place", {"last": before and before.id})
        if device := ((await rooms.gateway.call(*asked)).result or {})["device"]:
            return msgspec.convert(device, Device)
    return None


def record_move(work: ModuleWork, seat: Row, device: Device | None) -> None:
    """A provider's memory stays behind, so after a move its next turn brings the conversation."""
    before = last(seat)
    if (before and before.id) != (device and device.id):
        work.db.later(_FORGET, seat["id"])
        place = name_of(device)
        journal.note(work, seat["thread"], "notice", f"@{seat['name']} now runs on {place}.")
        journal.changed(work, seat["thread"])
        work.emit("session.moved", f"threads/{seat['thread']}", name=seat["name"], to=place)


async def take_over(rooms: "Rooms", seat: Row, chain: Chain) -> None:
    """Fails a turn whose computer has lost its lease. To run it again could repeat its acts."""
    if (device := last(seat)) and not rooms.fleet.lease(seat["session"]):
        async with rooms.gateway.work(chain) as work:
            record_move(work, seat, None)
        raise Unavailable(
            f"This turn was cut off on {device.name}, and its last changes to files were not kept."
            " Send a message to go on from here."
        )
