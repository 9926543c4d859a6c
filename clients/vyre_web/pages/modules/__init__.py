"""Modules from installed packages: what each declares, and whether it runs."""

from starlette.responses import Response

from vyre_web.area import Area, Nav, Section
from vyre_web.visit import Visit

area = Area(
    nav=[Nav("Modules", "/modules", Section.SPACE, 75, "code", "modules.list")],
    cards={"modules.approve": "modules/card.html"},
)


@area.page("/modules")
async def modules(visit: Visit) -> Response:
    return await visit.page("modules/list.html", **await visit.call("modules.list"))


@area.page("/modules/{name}")
async def module(visit: Visit) -> Response:
    found = await visit.call("modules.get", name=visit.path["name"])
    return await visit.page("modules/module.html", module=found)
