"""Moves work between a workspace and its project, and from one workspace to another."""

from collections.abc import Sequence

from vyre_adapters.git.program import Git
from vyre_kernel.contract import Call, Conflict, Download, Id, Invalid, JsonObject, Kind, Need
from vyre_modules.projects import repositories
from vyre_modules.projects.directory import Workspace, scratch
from vyre_modules.projects.manifest import module
from vyre_modules.projects.needs import (
    READS_PROJECTS,
    InWorkspace,
    Message,
    the_workspace_and_its_project,
    touching,
    workspace_of,
    workspace_tool,
)
from vyre_modules.projects.snapshots import history_of

_UNMERGED = "git diff -z --name-only --diff-filter=U --ignore-submodules=all"
_UNRESOLVED = f"{_UNMERGED} | xargs -0r grep -lsZ -e '^<<<<<<< ' -- || true"
_COMMIT = """
git add -A
if git rev-parse -q --verify MERGE_HEAD >/dev/null || ! git diff --cached --quiet
then git commit -q --no-verify -F -
fi
"""
_PULL = f"""
git fetch -q --no-recurse-submodules "$1" HEAD
git merge -q --no-edit --no-verify --allow-unrelated-histories -m "$2" \
    "$(git rev-parse FETCH_HEAD)" >&2 || test -f .git/MERGE_HEAD
{_UNMERGED}
"""


def project_id(workspace: Workspace) -> str:
    if workspace.project is None:
        raise Invalid("workspace: it belongs to no project.")
    return workspace.project


def _paths(listed: str) -> list[str]:
    return list(filter(None, listed.split("\0")))


async def _commit_all(own: Git, message: str) -> None:
    if unresolved := _paths(await own.script(_UNRESOLVED)):
        raise Conflict(f"Conflict marks are left in {repositories.some(unresolved)}. Resolve them.")
    await own.script(_COMMIT, stdin=message.encode())


class Committing(InWorkspace):
    message: Message | None = None
    """For the commit of changes that are not committed yet."""

    def words(self, call: Call, workspace: Workspace) -> str:
        return call.scrubber.text((self.message or "").strip() or workspace.name)


@workspace_tool(Kind.WRITE)
async def commit(call: Call, args: Committing) -> JsonObject:
    """Commit all of a workspace's changes in its own clone."""
    workspace = workspace_of(call, args)
    async with history_of(call, workspace):
        await _commit_all(repositories.of_workspace(call, workspace), args.words(call, workspace))
        return {"commit": await repositories.head_of(call, workspace)}


@module.tool(
    name="workspaces.merge",
    kind=Kind.WRITE,
    resource="workspaces",
    needs=the_workspace_and_its_project,
    also=[(Kind.WRITE, "projects")],
)
async def merge(call: Call, args: Committing) -> JsonObject:
    """Merge a workspace's work into its project. On a conflict, the project stays as it is."""
    workspace = workspace_of(call, args)
    project = project_id(workspace)
    async with history_of(call, workspace) as history:
        await _commit_all(repositories.of_workspace(call, workspace), args.words(call, workspace))
        head = await repositories.head_of(call, workspace)
        async with (
            repositories.exported(call, workspace, head) as export,
            repositories.changing(call, project) as git,
        ):
            before = await git.commit_of("HEAD")
            await repositories.admit(call, git, export, head, "The work", strict=True)
            if conflicts := await repositories.join(git, head, f"Merge {workspace.name}"):
                raise Conflict(
                    f"The project has changed {repositories.some(conflicts)} too."
                    " Update the workspace, resolve the conflicts there, and merge again."
                )
            after = await git.commit_of("HEAD")
        await history.rebase(head)
    if after != before:
        call.emit("project.committed", f"projects/{project}", commit=after, workspace=workspace.id)
    return {"commit": after, "merged": after != before}


class Updating(Committing):
    source: Id | None = None
    """Another workspace of the same project, whose commits to take in place of the project's."""


def _source(call: Call, args: Updating) -> Workspace | None:
    return workspace_of(call, InWorkspace(workspace=args.source)) if args.source else None


async def _both(call: Call, args: Updating) -> Sequence[Need]:
    source = _source(call, args)
    reading = touching(source, Kind.READ) if source else []
    return [*touching(workspace_of(call, args), Kind.WRITE), *reading]


@module.tool(
    name="workspaces.update",
    kind=Kind.WRITE,
    resource="workspaces",
    needs=_both,
    also=[*READS_PROJECTS, (Kind.READ, "workspaces")],
)
async def update(call: Call, args: Updating) -> JsonObject:
    """Bring the project's newer commits into a workspace, after committing its own changes.

    The files in `conflicts` are left with git's conflict marks, to be resolved.
    """
    workspace, source = workspace_of(call, args), _source(call, args)
    if source and source.project != workspace.project:
        raise Invalid("source: it belongs to another project.")
    own, listed = repositories.of_workspace(call, workspace), ""
    async with history_of(call, workspace) as history, scratch(call) as folder:
        await history.set_aside()
        await _commit_all(own, args.words(call, workspace))
        if source:
            await repositories.head_of(call, source)
            await repositories.save_bundle(call, source, folder / "bundle", [])
            own = own.seeing({"/bundle": folder / "bundle"})
            listed = await own.script(_PULL, "/bundle", f"Merge {source.name}")
        else:
            async with repositories.changing(call, project := project_id(workspace)) as git:
                if tip := await git.commit_of("HEAD"):
                    own = repositories.beside_project(call, own, project)
                    await own.script(repositories.TRACK)
                    listed = await own.script(_PULL, repositories.PROJECT, "Merge the project")
                    await history.rebase(tip)
        label = f"Update from {source.name if source else 'the project'}"
        snapshot = await history.record((await history.stage()).tree, label)
    call.emit("workspace.updated", workspace.resource, snapshot=snapshot)
    return {"snapshot": snapshot, "conflicts": _paths(listed)}


@workspace_tool(Kind.READ)
async def export(call: Call, args: InWorkspace) -> Download:
    """Download a workspace's commits as a git bundle."""
    workspace = workspace_of(call, args)
    await repositories.head_of(call, workspace)
    bundle = repositories.of_workspace(call, workspace).stream("git bundle create -q - HEAD")
    return Download(f"{workspace.name}.bundle", "application/x-git-bundle", bundle)
