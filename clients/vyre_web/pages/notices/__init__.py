"""A person's notices."""

from starlette.responses import Response

from vyre_web.area import Area, Nav, Section
from vyre_web.visit import Visit

area = Area(
    nav=[Nav("Notices", "/notices", Section.SPACE, 25, "bell", "notices.add")],
    cards={"notice": "notices/card.html"},
)


@area.page("/notices")
async def notices(visit: Visit) -> Response:
    connections = (await visit.call("connections.list"))["connections"]
    mail = [one["name"] for one in connections if one["type"] == "smtp" and "sender" in one]
    return await visit.page("notices/list.html", mail=mail, **await visit.call("notices.list"))
