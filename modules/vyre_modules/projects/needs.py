"""How arguments name a project or a workspace, and what touching one takes."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated, Any, TypeVar

from pydantic import Field

from vyre_kernel.contract import Args, Call, Id, Invalid, Kind, Line, Need, NotFound, limits
from vyre_modules.projects.directory import Directory, Project, Workspace
from vyre_modules.projects.manifest import module

H = TypeVar("H", bound=Callable[[Any, Any], Awaitable[object]])

Name = Annotated[Line, Field(min_length=1, max_length=100)]
Message = Annotated[str, Field(min_length=1, max_length=10_000, pattern=r"^[^\x00]*$")]

READS_PROJECTS = ((Kind.READ, "projects"),)  # What an agent needs beside a workspace's tool.


class InProject(Args):
    project: Id
    """The project's id."""


class InWorkspace(Args):
    workspace: Id | None = None
    """The workspace's id. In a chat, leave it out."""


def project_of(call: Call, args: InProject) -> Project:
    return call.use(Directory).projects.get(args.project)


def workspace_of(call: Call, args: InWorkspace) -> Workspace:
    """A session reaches only the workspace that it runs in."""
    workspaces, session = call.use(Directory).workspaces, call.chain.last("session")
    if args.workspace:
        workspace = workspaces.get(args.workspace)
        if session and session not in workspace.sessions:
            raise NotFound("the workspace is another session's")
        return workspace
    if own := session_workspace(call):
        return own
    raise Invalid("workspace: required")


def session_workspace(call: Call) -> Workspace | None:
    if (session := call.chain.last("session")) is None:
        return None
    workspaces = call.use(Directory).workspaces.by_id.values()
    return next((workspace for workspace in workspaces if session in workspace.sessions), None)


def touching(workspace: Workspace, action: Kind, in_project: Kind = Kind.READ) -> list[Need]:
    """A workspace holds a copy of its project, so it is closed to whoever has no seat there."""
    needs = [Need(action, workspace.resource, {"owner": workspace.owner})]
    if workspace.project:
        needs.append(Need(in_project, f"projects/{workspace.project}"))
    return needs


async def the_workspace(call: Call, args: InWorkspace) -> Sequence[Need]:
    return touching(workspace_of(call, args), call.tool.kind)


async def the_workspace_and_its_project(call: Call, args: InWorkspace) -> Sequence[Need]:
    return touching(workspace_of(call, args), call.tool.kind, call.tool.kind)


def workspace_tool(
    kind: Kind,
    *,
    internal: bool = False,
    upload: bool = False,
    most_bytes: int = limits.ARGUMENT_BYTES,
) -> Callable[[H], H]:
    """Declares `workspaces.NAME`, which touches the one workspace that its arguments name."""

    def declare(handler: H) -> H:
        return module.tool(
            name=f"workspaces.{handler.__name__.rstrip('_')}",
            kind=kind,
            resource="workspaces",
            needs=the_workspace,
            also=READS_PROJECTS,
            internal=internal,
            upload=upload,
            most_bytes=most_bytes,
        )(handler)

    return declare
