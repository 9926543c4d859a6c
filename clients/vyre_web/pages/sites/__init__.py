"""Published sites, and their snapshots."""

from starlette.responses import Response

from vyre_kernel.values import JsonObject
from vyre_web.area import Area, Nav, Section
from vyre_web.visit import Visit

area = Area(
    nav=[Nav("Sites", "/sites", Section.WORK, 50, "globe", "publish.list")],
    cards={"site": "sites/card.html", "site_erasure": "sites/erasure_card.html"},
)


async def _sources(visit: Visit) -> JsonObject:
    return {
        "folders": await visit.listed("files.folders", "folders", limit=1000),
        "workspaces": await visit.listed("workspaces.list", "workspaces"),
    }


@area.page("/sites")
async def sites(visit: Visit) -> Response:
    found = await visit.call("publish.list")
    return await visit.page("sites/list.html", sources=await _sources(visit), **found)


@area.page("/sites/{name}")
async def site(visit: Visit) -> Response:
    found = await visit.call("publish.get", site=visit.path["name"])
    return await visit.page("sites/site.html", sources=await _sources(visit), site=found)
