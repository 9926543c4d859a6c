"""Public names, and each person's move to a new one."""

from starlette.responses import Response

from vyre_web.area import Area, Item, Nav, Section
from vyre_web.visit import Visit

area = Area(
    nav=[Nav("Address", "/address", Section.SPACE, 70, "globe", "expose.list")],
    cards={"address": "expose/card.html"},
)


@area.page("/address")
async def names(visit: Visit) -> Response:
    found = await visit.call("expose.list")
    found["main"] = found.pop("url")
    return await visit.page("expose/names.html", **found)


@area.page("/move")
async def move(visit: Visit) -> Response:
    return await visit.page("expose/move.html", public=await visit.call("expose.mine"))


@area.waiting(tool="expose.mine")
async def passkey_wanted(visit: Visit) -> list[Item]:
    if not visit.site.door.space.front.public:  # Spares every page of most Spaces a call.
        return []
    public = await visit.call("expose.mine")
    if public["passkey"] or not public["url"]:
        return []
    return [Item("new-address", public["url"], "expose/waiting.html", public)]
