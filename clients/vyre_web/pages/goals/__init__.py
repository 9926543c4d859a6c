"""Goals: the list, one goal with its graph, and plans that wait in Needs you."""

from starlette.responses import Response

from vyre_kernel.values import JsonObject
from vyre_web.area import Area, Item, Nav, Section
from vyre_web.pages.chats import project_names
from vyre_web.pages.goals.drawing import draw
from vyre_web.pages.tasks import usable_agents
from vyre_web.visit import Visit

area = Area(nav=[Nav("Goals", "/goals", Section.WORK, 6, "goal", "goals.list")])


@area.page("/goals")
async def goals(visit: Visit) -> Response:
    found = await visit.call("goals.list", cursor=visit.query("cursor"))
    agents = {agent["id"]: f"@{agent['name']}" for agent in await usable_agents(visit)}
    choices: JsonObject = {"agents": agents, "projects": await project_names(visit)}
    return await visit.page("goals/list.html", **found, **choices)


@area.page("/goals/{id}")
async def goal(visit: Visit) -> Response:
    found = await visit.call("goals.get", id=visit.path["id"])
    project = (await project_names(visit)).get(found["project"])
    return await visit.page(
        "goals/goal.html", goal=found, graph=draw(found["steps"]), project=project
    )


# A plan is proposed as the planner's task ends, so the stream of tasks tells of it.
@area.waiting(tool="goals.list", stream="tasks.watch")
async def proposed(visit: Visit) -> list[Item]:
    waiting = (await visit.call("goals.list", state="proposed", mine=True))["goals"]
    return [Item(one["id"], one["updated"], "goals/waiting.html", one) for one in waiting]
