"""An MCP connection's own pages: its sign-in, its tools, and importing an mcp.json."""

from starlette.responses import Response

from vyre_kernel.errors import Conflict, NotFound
from vyre_web.area import Area
from vyre_web.visit import Visit

area = Area(
    cards={
        "mcp": "hub/call_card.html",
        "connections.repin": "hub/change_card.html",
        "connections.import_mcp": "connections/addition_card.html",
    }
)


@area.page("/connections/import/mcp")
async def import_file(visit: Visit) -> Response:
    if not await visit.may("connections.import_mcp"):
        raise NotFound("not a manager")
    return await visit.page("hub/import.html")


@area.page("/connections/{name}/tools")
async def tools(visit: Visit) -> Response:
    name, listed = visit.path["name"], (await visit.call("connections.list"))["connections"]
    settings = next((one.get("settings") for one in listed if one["name"] == name), None)
    if settings is None or settings["type"] != "mcp":
        raise NotFound("no such server")
    if settings["find_oauth"]:
        return await visit.page("hub/sign_in.html", settings=settings)
    found, problem = [], None
    try:
        found = (await visit.call("connections.discover", name=name, ask=False))["tools"]
    except Conflict as failure:
        problem = str(failure)
    return await visit.page("hub/tools.html", settings=settings, tools=found, problem=problem)
