"""Makes, shares and removes workspaces. Each is a clone of a project, or an empty repository."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from vyre_kernel.contract import (
    About,
    Access,
    Args,
    Call,
    Conflict,
    Content,
    Id,
    JsonObject,
    Kind,
    Limit,
    Need,
    filtered,
    iso_time,
    new_id,
)
from vyre_modules.projects import bounds, repositories
from vyre_modules.projects.directory import Directory, Workspace, discard
from vyre_modules.projects.manifest import module
from vyre_modules.projects.needs import (
    READS_PROJECTS,
    InWorkspace,
    Name,
    touching,
    workspace_of,
    workspace_tool,
)
from vyre_modules.projects.snapshots import History, history_of

Links = Annotated[list[Id], Field(max_length=1000)]

_WRITERS_MAY = [Kind.READ, Kind.WRITE, Kind.SEND]
_MAKE = f"""
if test -d /project; then git clone -q --no-hardlinks /project .; else git init -q; fi
if test -d /project && git rev-parse -q --verify HEAD >&2; then {repositories.TRACK} fi
mkdir -p .git/info && printf %s "$2" >> .git/info/exclude
git config user.name "$1" && git config user.email vyre@localhost
git rev-parse -q --verify HEAD || true
"""
# Fails if the workspace has a file or a commit that is not in the project or its remote.
# Files that the project ignores count, as a job's result may be among them.
_NOTHING_ITS_OWN = """
printf %s "$1" > /tmp/left-out
files=$(git ls-files --others --exclude-from=/tmp/left-out && git status --porcelain)
repositories=$(git ls-files --stage | sed -n /^160000/p)
tips=$(git rev-list --no-walk --all)
test -z "$files$repositories"
for tip in $tips; do
    test -n "$(git --git-dir=/project for-each-ref --count=1 --contains "$tip")"
done
"""


class WorkspaceView(TypedDict):
    id: str
    name: str
    project: str | None
    owner: str
    created: str


def _view(workspace: Workspace) -> WorkspaceView:
    return {
        "id": workspace.id,
        "name": workspace.name,
        "project": workspace.project,
        "owner": workspace.owner,
        "created": iso_time(workspace.created),
    }


class NewWorkspace(Args):
    project: Id | None = None
    """The project to clone. Without one, the workspace starts empty."""
    name: Name = "Workspace"


async def _may_add(call: Call, args: NewWorkspace) -> Sequence[Need]:
    return touching(Workspace("new", args.name, call.chain.person, args.project, 0), Kind.WRITE)


@module.tool(
    name="workspaces.add",
    kind=Kind.WRITE,
    resource="workspaces",
    needs=_may_add,
    also=READS_PROJECTS,
)
async def add(call: Call, args: NewWorkspace) -> WorkspaceView:
    """Make a workspace: a folder to work in, with its own clone of a project."""
    directory, owner = call.use(Directory), call.chain.person
    if args.project and (project := directory.projects.get(args.project)).cloning:
        raise Conflict(f"{project.name} is not cloned yet. Its page says how that is going.")
    in_use = sum(w.owner == owner and not w.kept for w in directory.workspaces.by_id.values())
    if in_use >= bounds.WORKSPACES:
        raise Limit(f"You have {bounds.WORKSPACES:,} workspaces, which is the limit. Remove some.")
    workspace = Workspace(
        new_id("w_"), call.scrubber.text(args.name), owner, args.project, call.now
    )
    history = History(call, workspace)
    call.db.on_rollback(partial(discard, call, directory.workspaces.folder(workspace.id)))
    await asyncio.to_thread(repositories.lay_out, history.folder, args.project)
    repositories.work_folder(call, workspace).mkdir()
    own = repositories.of_workspace(call, workspace)
    own = repositories.beside_project(call, own, args.project)
    await history.begin(await own.script(_MAKE, own.author, repositories.LEFT_OUT) or None)
    await directory.workspaces.put(call, workspace)
    call.emit("workspace.added", workspace.resource, project=args.project)
    return _view(workspace)


class Search(Args):
    project: Id | None = None
    """Only this project's."""


@module.tool(
    name="workspaces.list",
    kind=Kind.READ,
    resource="workspaces",
    needs=filtered,
    also=READS_PROJECTS,
)
async def list_(call: Call, args: Search) -> JsonObject:
    """List the workspaces that you may see, newest first."""
    session = call.chain.last("session")
    found = [
        workspace
        for workspace in call.use(Directory).workspaces.by_id.values()
        if args.project in (None, workspace.project)
        and (session is None or session in workspace.sessions)
        and all(map(call.may, touching(workspace, Kind.READ)))
    ]
    found.sort(key=lambda workspace: -workspace.created)
    return {"workspaces": [{**_view(one), "may": _allowed(call, one)} for one in found]}


def _allowed(call: Call, workspace: Workspace) -> list[str]:
    kinds = (Kind.WRITE, Kind.SEND)
    return [kind.value for kind in kinds if all(map(call.may, touching(workspace, kind)))]


@workspace_tool(Kind.READ, internal=True)
async def locate(call: Call, args: InWorkspace) -> JsonObject:
    """What a sandbox needs to run in a workspace. Open the folder in a sandbox only."""
    from vyre_adapters.web_proxy import authority

    workspace = workspace_of(call, args)
    return {
        "folder": str(repositories.work_folder(call, workspace)),
        "authority": authority(call.use(About).home.keys).pem,
        "project": workspace.project,
    }


class Sharing(InWorkspace):
    readers: Links | None = None
    writers: Links | None = None
    sessions: Links | None = None


async def _the_workspace_alone(call: Call, args: InWorkspace) -> Sequence[Need]:
    """Its owner can let go of a workspace even after losing the seat in its project."""
    return touching(workspace_of(call, args), call.tool.kind)[:1]


_seatless_tool = partial(module.tool, resource="workspaces", needs=_the_workspace_alone)


@_seatless_tool(name="workspaces.share", kind=Kind.WRITE, internal=True)
async def share(call: Call, args: Sharing) -> JsonObject:
    """Say who else may use a workspace, and which sessions run in it."""
    lists = args.model_dump(exclude_none=True, exclude={"workspace"})
    before = workspace_of(call, args)
    workspace = await call.use(Directory).workspaces.change(call, before.id, lambda _: lists)
    if args.readers is not None or args.writers is not None:
        access = call.use(Access)
        await access.revoke_under(call, workspace.resource)
        for subject in {*workspace.readers, *workspace.writers} - {workspace.owner}:
            kinds = _WRITERS_MAY if subject in workspace.writers else [Kind.READ]
            await access.give(call, subject, kinds, workspace.resource)
    return {}


async def erase(call: Call, workspace: Workspace) -> None:
    await call.use(Directory).workspaces.drop(call, workspace.id)
    await call.use(Access).revoke_under(call, workspace.resource)
    call.emit("workspace.removed", workspace.resource)


@_seatless_tool(name="workspaces.remove", kind=Kind.WRITE, internal=True)
async def remove(call: Call, args: InWorkspace) -> JsonObject:
    """Erase a workspace and its snapshots, as part of erasing what it belongs to."""
    await erase(call, workspace_of(call, args))
    return {}


@_seatless_tool(name="workspaces.clear_away", kind=Kind.WRITE, internal=True)
async def clear_away(call: Call, args: InWorkspace) -> JsonObject:
    """Erase the workspace of a job that is over, unless it has work that is nowhere else."""
    workspace = workspace_of(call, args)
    own = repositories.of_workspace(call, workspace)
    own = repositories.beside_project(call, own, workspace.project)
    async with history_of(call, workspace):
        try:
            await own.script(_NOTHING_ITS_OWN, repositories.LEFT_OUT)
        except Conflict:
            kept: JsonObject = {"kept": True}
            await call.use(Directory).workspaces.change(call, workspace.id, lambda _: kept)
            return kept
        await erase(call, workspace)
    call.emit("workspace.cleared", workspace.resource)
    return {"kept": False}


class Discarding(Content):
    workspace: str


async def _prepare_discard(call: Call, args: InWorkspace) -> Discarding:
    workspace = workspace_of(call, args)
    title = f"Erase the workspace {workspace.name} and its unmerged work for good"
    return Discarding(title=title, workspace=workspace.id)


@_seatless_tool(name="workspaces.erase", kind=Kind.DELETE, prepare=_prepare_discard, local=True)
async def erase_(call: Call, content: Discarding) -> JsonObject:
    """Erase a workspace that no chat runs in, with its snapshots."""
    workspace = call.use(Directory).workspaces.get(content.workspace)
    if workspace.sessions:
        raise Conflict("A chat runs in this workspace. Erase the chat instead.")
    await erase(call, workspace)
    return {}
