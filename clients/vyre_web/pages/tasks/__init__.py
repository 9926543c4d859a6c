"""Tasks: the list, one task with its history, and a person's own in Needs you."""

from starlette.responses import Response

from vyre_kernel.values import JsonObject
from vyre_web.area import Area, Item, Nav, Section
from vyre_web.pages.chats import project_names
from vyre_web.visit import Visit

area = Area(nav=[Nav("Tasks", "/tasks", Section.WORK, 4, "task", "tasks.list")])

_VIEWS: dict[str | None, JsonObject] = {
    None: {"state": "unfinished"},
    "needs_me": {"view": "needs_me"},
    "finished": {"state": "finished"},
    "all": {"view": "all"},
}


async def usable_agents(visit: Visit) -> list[JsonObject]:
    return [agent for agent in await visit.listed("agents.list", "agents") if agent["usable"]]


async def _doers(visit: Visit) -> dict[str, str]:
    """Whom a form offers: the person, the agents, then teammates."""
    names = await visit.listed("team.directory", "names")
    me = (await visit.call("system.status"))["person"]
    people = {
        one["id"]: one["name"] for one in names if one["kind"] == "person" and one["id"] != me
    }
    agents = {agent["id"]: f"@{agent['name']}" for agent in await usable_agents(visit)}
    return {me: "Me", **agents, **people}


@area.page("/tasks")
async def tasks(visit: Visit) -> Response:
    view = visit.query("view") if visit.query("view") in _VIEWS else None
    wanted = {name: visit.query(name) for name in ("cursor", "search", "record", "assignee")}
    found = await visit.call("tasks.list", **_VIEWS[view], **wanted)
    choices: JsonObject = {"doers": await _doers(visit), "projects": await project_names(visit)}
    return await visit.page("tasks/list.html", **found, **choices, view=view)


@area.page("/tasks/{id}")
async def task(visit: Visit) -> Response:
    found = await visit.call("tasks.get", id=visit.path["id"])
    choices: JsonObject = {"doers": await _doers(visit), "projects": await project_names(visit)}
    return await visit.page("tasks/task.html", task=found, **choices)


@area.waiting(tool="tasks.list", stream="tasks.watch")
async def mine(visit: Visit) -> list[Item]:
    waiting = (await visit.call("tasks.list", view="needs_me", limit=200))["tasks"]
    return [Item(one["id"], one["updated"], "tasks/waiting.html", one) for one in waiting[::-1]]
