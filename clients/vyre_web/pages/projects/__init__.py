"""Projects, their workspaces, and the card of a push."""

from starlette.responses import Response

from vyre_kernel.errors import Invalid, NotFound
from vyre_kernel.values import JsonObject
from vyre_web.area import Area, Nav, Section
from vyre_web.visit import Visit
from vyre_web.wording import by_id, secret_title

area = Area(
    nav=[Nav("Projects", "/projects", Section.WORK, 10, "project", "projects.list")],
    cards={
        "push": "projects/push_card.html",
        "projects.approve_hosts": "projects/setting_card.html",
        "projects.clone": "projects/setting_card.html",
        "projects.connect": "projects/setting_card.html",
        "projects.remove": "projects/setting_card.html",
    },
)


@area.page("/projects")
async def projects(visit: Visit) -> Response:
    found = await visit.call("projects.list")
    return await visit.page("projects/list.html", **found, secrets=await _secrets(visit))


async def _secrets(visit: Visit) -> dict[str, str]:
    """The choices for a git token."""
    stored = await visit.listed("vault.list", "secrets")
    return {"": "None", **{f"{{{{vault:{s['name']}}}}}": secret_title(s["name"]) for s in stored}}


async def _project(visit: Visit) -> JsonObject:
    return await visit.call("projects.get", project=visit.path["id"])


@area.page("/projects/{id}")
async def overview(visit: Visit) -> Response:
    project = await _project(visit)
    try:
        guide = await visit.call("projects.read", project=project["id"], path="AGENTS.md")
    except Invalid:
        guide = {"text": ""}
    clones = await visit.call("workspaces.list", project=project["id"])
    return await visit.page(
        "projects/overview.html", project=project, guide=guide["text"], **clones
    )


@area.page("/projects/{id}/files")
async def files(visit: Visit) -> Response:
    project, file = await _project(visit), visit.query("file")
    path = file or visit.query("folder") or ""
    found = await visit.call(
        "projects.read" if file else "projects.files", project=project["id"], path=path
    )
    return await visit.page("projects/files.html", project=project, path=path, found=found)


@area.page("/projects/{id}/settings")
async def settings(visit: Visit) -> Response:
    project = await _project(visit)
    return await visit.page(
        "projects/settings.html",
        project=project,
        seats=(await visit.call("team.shares", resource=f"projects/{project['id']}"))["shares"],
        names=by_id(await visit.listed("team.directory", "names")),
        secrets=await _secrets(visit),
    )


@area.page("/workspaces/{id}")
async def workspace(visit: Visit) -> Response:
    key, snapshot = visit.path["id"], visit.query("snapshot")
    listed = (await visit.call("workspaces.list"))["workspaces"]
    if (found := next((one for one in listed if one["id"] == key), None)) is None:
        raise NotFound("no such workspace")
    return await visit.page(
        "projects/workspace.html",
        workspace=found,
        project=found["project"] and await visit.call("projects.get", project=found["project"]),
        changes=await visit.call("workspaces.diff", workspace=key, snapshot=snapshot),
        shown=snapshot,
        **await visit.call("workspaces.history", workspace=key),
    )
