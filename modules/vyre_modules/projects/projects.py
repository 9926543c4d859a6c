"""Makes, describes and erases projects. Seats are shares of `projects/ID`, given by `team`."""

from functools import partial
from typing import Annotated

import msgspec
from pydantic import AfterValidator, Field
from typing_extensions import TypedDict

from vyre_adapters.git import changes
from vyre_kernel.contract import (
    SHARE,
    Access,
    Args,
    Call,
    Conflict,
    Content,
    Egress,
    Grant,
    JsonObject,
    Kind,
    Limit,
    Line,
    Need,
    filtered,
    iso_time,
    new_id,
)
from vyre_modules.projects import bounds, repositories, workspaces
from vyre_modules.projects.directory import Directory, Project, Workspace, discard
from vyre_modules.projects.manifest import DESTINATIONS, module
from vyre_modules.projects.needs import InProject, project_of

ONE = "projects/{project}"
_RECENT_COMMITS = 20


def _trimmed(name: str) -> str:
    if not name.strip():
        raise ValueError("must not be empty")
    return name.strip()


ProjectName = Annotated[Line, Field(max_length=100), AfterValidator(_trimmed)]
Description = Annotated[Line, Field(max_length=500)]


class ProjectView(TypedDict):
    id: str
    name: str
    description: str
    created: str
    remote: str | None
    fetched: str | None
    cloning: bool
    fetch_error: str | None
    hosts: list[str]


def view(call: Call, project: Project) -> ProjectView:
    return {
        "id": project.id,
        "name": project.name,
        "description": project.description,
        "created": iso_time(project.created),
        "remote": project.remote.url if project.remote else None,
        "fetched": iso_time(project.fetched),
        "cloning": project.cloning,
        "fetch_error": call.use(Directory).fetch_errors.get(project.id),
        "hosts": sorted(project.hosts),
    }


def _visible(call: Call) -> list[Project]:
    projects = call.use(Directory).projects.by_id.values()
    return [project for project in projects if call.may(Need(Kind.READ, project.resource))]


def check_name(call: Call, name: str, keeping: str = "") -> None:
    """Only against what the caller sees: a clash would give a hidden project away."""
    if any(p.name.casefold() == name.casefold() and p.id != keeping for p in _visible(call)):
        raise Conflict(f"name: there is a project called {name} already.")


async def create(call: Call, project: Project) -> Project:
    """Whoever makes a project manages it."""
    table = call.use(Directory).projects
    if len(table.by_id) >= bounds.PROJECTS:
        raise Limit(f"There are {bounds.PROJECTS:,} projects, which is the limit. Remove some.")
    check_name(call, project.name)
    call.db.on_rollback(partial(discard, call, table.folder(project.id)))
    repositories.lay_out(table.folder(project.id))
    await table.put(call, project)
    everything = frozenset(kind.value for kind in Kind)
    seat = Grant(new_id(SHARE), call.chain.person, everything, project.resource)
    await call.use(Access).grant(call, seat)
    call.emit("project.added", project.resource, name=project.name)
    return project


class NewProject(Args):
    name: ProjectName
    description: Description = ""


@module.tool(kind=Kind.WRITE, resource="projects/new")
async def add(call: Call, args: NewProject) -> ProjectView:
    """Start an empty project. Only you and admins see it until you share it."""
    name, description = call.scrubber.value([args.name, args.description])
    return view(call, await create(call, Project(new_id("p_"), name, call.now, description)))


class Projects(TypedDict):
    projects: list[ProjectView]


@module.tool(kind=Kind.READ, resource="projects", needs=filtered)
async def list_(call: Call, args: Args) -> Projects:
    """List the projects in which you have a seat."""
    ordered = sorted(_visible(call), key=lambda project: project.name.casefold())
    return {"projects": [view(call, project) for project in ordered]}


@module.tool(kind=Kind.READ, resource=ONE)
async def get(call: Call, args: InProject) -> JsonObject:
    """Describe a project: its branch, its latest commits, and what you may do in it."""
    project = project_of(call, args)
    git = repositories.of_project(call, project.id)
    tip = await git.commit_of("HEAD")
    approves = call.may(Need(Kind.ADMIN, DESTINATIONS))
    return {
        **view(call, project),
        "branch": await repositories.branch_of(git),
        "commits": await changes.commits(git, [tip], _RECENT_COMMITS) if tip else [],
        "may": [kind.value for kind in Kind if call.may(Need(kind, project.resource))],
        "may_approve_hosts": approves,
        "remote_settings": msgspec.to_builtins(project.remote) if approves else None,
    }


class Renaming(InProject):
    name: ProjectName | None = None
    description: Description | None = None


@module.tool(kind=Kind.WRITE, resource=ONE)
async def update(call: Call, args: Renaming) -> ProjectView:
    """Change a project's name or description."""
    if args.name:
        check_name(call, args.name, keeping=args.project)
    fields = call.scrubber.value(args.model_dump(exclude_none=True, exclude={"project"}))
    project = await call.use(Directory).projects.change(call, args.project, lambda _: fields)
    call.emit("project.changed", project.resource, **fields)
    return view(call, project)


class Erasure(Content):
    project: str
    name: str
    workspaces: int


def _workspaces_of(call: Call, project: str) -> list[Workspace]:
    return [w for w in call.use(Directory).workspaces.by_id.values() if w.project == project]


async def _prepare_removal(call: Call, args: InProject) -> Erasure:
    project = project_of(call, args)
    return Erasure(
        title=f"Erase the project {project.name} and its chats' files for good",
        project=project.id,
        name=project.name,
        workspaces=len(_workspaces_of(call, project.id)),
    )


@module.tool(kind=Kind.ADMIN, resource=ONE, prepare=_prepare_removal)
async def remove(call: Call, content: Erasure) -> JsonObject:
    """Erase a project from this server, with its history and all its workspaces."""
    directory = call.use(Directory)
    project = await directory.projects.change(call, content.project, lambda _: {})
    clones = [w for w in await directory.workspaces.all(call) if w.project == project.id]
    if len(clones) > content.workspaces:
        raise Conflict("The project has new workspaces. Revise the request to erase those too.")
    for workspace in clones:
        await workspaces.erase(call, workspace)
    for channel in ("git", *(f"hosts/{host}" for host in project.hosts)):
        await call.use(Egress).close_channel(call, project.channel(channel))
    await call.use(Access).revoke_under(call, project.resource)
    await directory.projects.drop(call, project.id)
    call.emit("project.removed", project.resource, name=project.name)
    return {}
