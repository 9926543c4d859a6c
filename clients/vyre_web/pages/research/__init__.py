"""Whether and where agents may read the web."""

from starlette.responses import Response

from vyre_web.area import Area, Nav, Section
from vyre_web.visit import Visit

area = Area(
    nav=[Nav("Research", "/research", Section.SPACE, 23, "search", "web.enable")],
    cards={"web.fetch": "research/fetch_card.html", "web.enable": "research/enable_card.html"},
)


@area.page("/research")
async def research(visit: Visit) -> Response:
    return await visit.page("research/settings.html", **await visit.call("web.status"))
