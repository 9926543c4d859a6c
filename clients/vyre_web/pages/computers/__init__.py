"""The computers that have joined as this person."""

from starlette.responses import Response

from vyre_web.area import Area, Nav, Section
from vyre_web.visit import Visit

area = Area(
    nav=[Nav("Computers", "/computers", Section.SPACE, 27, "device", "devices.invite")],
    cards={"computer": "computers/card.html"},
)


@area.page("/computers")
async def computers(visit: Visit) -> Response:
    return await visit.page("computers/list.html", **await visit.call("devices.list"))
