"""A workspace's history, turn by turn, in a repository that its agent never sees."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

from pydantic import Field

from vyre_adapters.git import changes
from vyre_adapters.git.program import EMPTY_TREE
from vyre_adapters.sandbox import WORKSPACE
from vyre_kernel.contract import Call, Conflict, Invalid, JsonObject, Kind, Line
from vyre_modules.projects import repositories, staging
from vyre_modules.projects.directory import Directory, Workspace, git_for
from vyre_modules.projects.folders import FilePath
from vyre_modules.projects.needs import InWorkspace, workspace_of, workspace_tool

SnapshotId = Annotated[str, Field(pattern=r"^[0-9a-f]{40}$")]

_BY_HAND = "Changes between turns"
_BASE = "refs/base"  # The project's commit that the workspace last had in full.
_START = "refs/start"
_LISTED = 200


class History:
    """HEAD is the newest snapshot. The first one is the workspace as it was made."""

    def __init__(self, call: Call, workspace: Workspace) -> None:
        self._work = repositories.work_folder(call, workspace)
        self.folder = self._work.with_name("snapshots")
        git = repositories.beside_project(call, git_for(call), workspace.project)
        git = git.seeing({"/snapshots": self.folder}, writable=True).setting(GIT_DIR="/snapshots")
        self.git = git
        self._on_files = repositories.over(git, self._work).setting(GIT_WORK_TREE=WORKSPACE)

    async def begin(self, base: str | None) -> None:
        script = """
            start=$(git commit-tree -m Start "$1")
            if test -n "$2"; then git read-tree "$start" && git update-index -q --refresh; fi
            printf 'update %s %s\n' HEAD "$start" "$3" "$start" "$4" "${2:-$start}" |
                git update-ref --stdin
        """
        tree = f"{base}^{{tree}}" if base else EMPTY_TREE
        await self._on_files.script(script, tree, base or "", _START, _BASE)

    async def rebase(self, commit: str) -> None:
        await self.git.raw("update-ref", _BASE, commit)

    async def stage(self) -> staging.Staged:
        return await staging.stage(self._on_files, self._work)

    async def record(self, tree: str, label: str) -> str | None:
        """A new snapshot, unless the newest already has this tree."""
        script = """
            test "$(git rev-parse 'HEAD^{tree}')" = "$1" && exit
            snapshot=$(git commit-tree "$1" -p HEAD)
            git update-ref HEAD "$snapshot" && echo "$snapshot"
        """
        return await self.git.script(script, tree, stdin=label.encode()) or None

    async def set_aside(self) -> None:
        """Records what has changed since the newest snapshot, so that nothing can lose it."""
        await self.record((await self.stage()).tree, _BY_HAND)

    async def check(self, snapshot: str) -> None:
        if not await self.git.is_ancestor(f"{snapshot}^", "HEAD^"):
            raise Invalid("snapshot: the workspace has no such snapshot.")

    async def check_out(self, tree: str) -> None:
        await self._on_files.raw("read-tree", "-m", "-u", "HEAD", tree)


@asynccontextmanager
async def history_of(call: Call, workspace: Workspace) -> AsyncIterator[History]:
    async with call.use(Directory).lock(workspace.id):
        history = History(call, workspace)
        for lock in ("index.lock", "HEAD.lock", "refs/heads/main.lock"):  # Left by a crash.
            (history.folder / lock).unlink(missing_ok=True)
        yield history


async def _summary(history: History, snapshot: str | None) -> JsonObject:
    if snapshot is None:
        return {"snapshot": None, "files": [], "truncated": False}
    changed = await changes.between(history.git, f"{snapshot}^", snapshot, patches=False)
    return {"snapshot": snapshot, **changed}


class NewSnapshot(InWorkspace):
    label: Annotated[Line, Field(max_length=200)] = _BY_HAND
    """What the changes were for."""


@workspace_tool(Kind.WRITE)
async def snapshot(call: Call, args: NewSnapshot) -> JsonObject:
    """Record the changes since the last snapshot. `snapshot` is null if there are none."""
    workspace = workspace_of(call, args)
    async with history_of(call, workspace) as history:
        staged = await history.stage()
        made = await history.record(staged.tree, call.scrubber.text(args.label))
        if made:
            call.emit("workspace.snapshot", workspace.resource, snapshot=made)
        return {**await _summary(history, made), "skipped": staged.skipped}


class Comparison(InWorkspace):
    snapshot: SnapshotId | None = None
    """Leave it out for all that the workspace has and its project has not."""
    path: FilePath | None = None
    """Only this file or folder."""


@workspace_tool(Kind.READ)
async def diff(call: Call, args: Comparison) -> changes.Changes:
    """Show what one snapshot changed, or all of a workspace's changes."""
    async with history_of(call, workspace_of(call, args)) as history:
        if args.snapshot:
            await history.check(args.snapshot)
            span = f"{args.snapshot}^", args.snapshot
        else:
            span = _BASE, (await history.stage()).tree
        only = [args.path] if args.path else []
        return await changes.between(history.git, *span, *only, patches=True)


@workspace_tool(Kind.READ)
async def history_(call: Call, args: InWorkspace) -> JsonObject:
    """List a workspace's latest 200 snapshots, newest first."""
    git = History(call, workspace_of(call, args)).git
    made = await changes.commits(git, [f"{_START}..HEAD"], _LISTED)
    return {"snapshots": [{"id": c["id"], "label": c["message"], "time": c["time"]} for c in made]}


class Undoing(InWorkspace):
    snapshot: SnapshotId


@workspace_tool(Kind.WRITE)
async def undo(call: Call, args: Undoing) -> JsonObject:
    """Take back one snapshot's changes and keep all later ones. An undo is a snapshot too."""
    workspace = workspace_of(call, args)
    async with history_of(call, workspace) as history:
        await history.check(args.snapshot)
        await history.set_aside()
        git = history.git
        (undone,) = await changes.commits(git, [args.snapshot], 1)
        reverse = await git.commit(f"{args.snapshot}^^{{tree}}", "Undo", args.snapshot)
        tree, conflicts = await git.merge_trees("HEAD", reverse)
        if conflicts:
            paths = repositories.some(conflicts)
            raise Conflict(f"Later changes build on these, in {paths}. Undo those first.")
        await history.check_out(tree)
        made = await history.record(tree, f"Undo: {undone['message']}")
        call.emit("workspace.undone", workspace.resource, undone=args.snapshot, snapshot=made)
        return await _summary(history, made)
