"""Backups: the recovery key, the schedule, and how the latest ones went."""

from starlette.responses import Response

from vyre_web.area import Area, Item, Nav, Section
from vyre_web.visit import Visit

_ARCHIVE = "M3 4h18v4H3zM5 8v12h14V8M10 12h4"

area = Area(
    nav=[Nav("Backups", "/backups", Section.SPACE, 75, _ARCHIVE, "backup.status")],
    cards={"backup.configure": "backup/card.html"},
)


@area.page("/backups")
async def backups(visit: Visit) -> Response:
    return await visit.page("backup/list.html", **await visit.call("backup.status"))


@area.waiting(tool="backup.status")
async def trouble(visit: Visit) -> list[Item]:
    status = await visit.call("backup.status")
    if not status["trouble"]:
        return []
    return [Item("backup", status["plan"]["next"], "backup/waiting.html", status)]
