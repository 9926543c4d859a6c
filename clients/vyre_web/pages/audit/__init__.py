"""The log: its events, a report for a period, and erasure."""

from datetime import UTC, datetime, timedelta

from starlette.responses import Response

from vyre_kernel.errors import Invalid, TooLarge
from vyre_kernel.values import JsonObject
from vyre_web.area import Area, Nav, Section
from vyre_web.pages.team.resources import shareable
from vyre_web.visit import Visit

area = Area(
    nav=[Nav("Log", "/log", Section.SPACE, 80, "list", "log.list")],
    cards=dict.fromkeys(("log.erase", "log.retain"), "audit/card.html"),
)

_FILTERS = ("person", "agent", "tool", "resource", "type", "decision", "since", "until")
_REPORTED = timedelta(days=30)


async def _render(visit: Visit, template: str, status: int = 200, **values: object) -> Response:
    tabs = {"Events": "/log"}
    if await visit.may("log.report"):
        tabs |= {"Report": "/log/report", "Erasure": "/log/erasure"}
    return await visit.page(f"audit/{template}.html", status, tabs=tabs, **values)


@area.page("/log")
async def events(visit: Visit) -> Response:
    chosen = {name: value for name in _FILTERS if (value := visit.query(name))}
    routine = bool(visit.query("all") or chosen.keys() & {"tool", "type", "decision"})
    page: JsonObject = {"events": [], "cursor": None, "fault": None}
    try:
        page |= await visit.call(
            "log.list", **chosen, routine=routine, cursor=visit.query("cursor")
        )
    except Invalid as fault:
        page["fault"] = str(fault)
    # Showing this page is itself a person's read. Were those to refresh it, it would never rest.
    watched = {**chosen, "routine": routine and "agent" in chosen}
    names = await visit.listed("team.directory", "names")
    suggested = {"person": [one["name"] for one in names if one["kind"] == "person"]}
    suggested["tool"] = list(await visit.tools())
    values = {"chosen": chosen, "watched": watched, "suggested": suggested, **page}
    return await _render(visit, "events", 422 if page["fault"] else 200, **values)


@area.page("/log/report")
async def report(visit: Visit) -> Response:
    today = datetime.now(UTC).date()
    period = {
        "since": visit.query("since") or str(today - _REPORTED),
        "until": visit.query("until") or str(today),
    }
    try:
        made = await visit.call("log.report", **period)
    except (Invalid, TooLarge) as fault:
        return await _render(visit, "report", fault.status, period=period, fault=str(fault))
    known = await shareable(visit)
    return await _render(visit, "report", period=period, fault=None, known=known, **made)


@area.page("/log/erasure")
async def erasure(visit: Visit) -> Response:
    return await _render(visit, "erasure", **await visit.call("log.erasures"))


@area.page("/log/{seq:int}")
async def event(visit: Visit) -> Response:
    return await _render(visit, "event", event=await visit.call("log.get", seq=visit.path["seq"]))
