"""Named agents: their instructions, skills, notes, settings and versions."""

from starlette.responses import Response

from vyre_kernel.errors import NotFound
from vyre_kernel.values import JsonObject
from vyre_web.area import Area, Item, Nav, Section
from vyre_web.pages.chats import engine_choices, project_names
from vyre_web.pages.keys import offered_tools
from vyre_web.visit import Visit

area = Area(
    nav=[Nav("Agents", "/agents", Section.AGENTS, 10, "agent", "agents.list")],
    cards={"agent": "agents/card.html"},
)


async def _choices(visit: Visit) -> JsonObject:
    return {**await engine_choices(visit), "projects": await project_names(visit)}


@area.page("/agents")
async def agents(visit: Visit) -> Response:
    listed = await visit.call("agents.list")
    return await visit.page("agents/list.html", **{**await _choices(visit), **listed})


@area.page("/agents/{id}")
async def agent(visit: Visit) -> Response:
    found, tab = await visit.call("agents.get", agent=visit.path["id"]), visit.query("tab")
    more: JsonObject = {}
    if tab == "settings":
        more = {**await _choices(visit), "groups": await offered_tools(visit)}
    elif tab == "versions":
        before = visit.query("cursor") or ""
        earlier = {"before": int(before)} if before.isdecimal() and len(before) < 10 else {}
        more = await visit.call("agents.versions", agent=found["id"], **earlier)
    elif tab not in (None, "skills", "notes"):
        raise NotFound("no such tab")
    tab = tab or "instructions"
    return await visit.page(f"agents/{tab}.html", agent=found, tab=tab, **more)


# An agent proposes during a job, whose task soon changes.
@area.waiting(tool="agents.proposals", stream="tasks.watch")
async def proposals(visit: Visit) -> list[Item]:
    waiting = (await visit.call("agents.proposals"))["proposals"]
    return [Item(one["id"], one["created"], "agents/proposal.html", one) for one in waiting]
