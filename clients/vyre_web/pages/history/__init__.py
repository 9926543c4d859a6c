"""Past requests, and open ones whoever they wait for."""

from starlette.responses import Response

from vyre_web.area import Area, Nav, Section
from vyre_web.visit import Visit

area = Area(nav=[Nav("History", "/history", Section.INBOX, 50, "clock", "gate.list")])

_VIEWS = {
    "Past": ["approved", "running", "done", "rejected", "expired", "withdrawn"],
    "Done": ["done"],
    "Rejected": ["rejected"],
    "Lapsed": ["expired", "withdrawn"],
    "Open": ["held", "unknown"],
}


@area.page("/history")
async def history(visit: Visit) -> Response:
    view = next((name for name in _VIEWS if name.lower() == visit.query("view")), "Past")
    page = await visit.call("gate.list", state=_VIEWS[view], cursor=visit.query("cursor"))
    tabs = {name: f"/history?view={name.lower()}" for name in _VIEWS}
    return await visit.page("history/list.html", view=view, tabs=tabs, **page)
