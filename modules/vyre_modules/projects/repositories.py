"""The repositories: a project's, a workspace's own, and the way from the second to the first.

A workspace's own repository may do anything when git opens it. So git then sees nothing else that
it could change, and all that comes out is a bundle, which is read in a repository of the daemon's.
"""

import re
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from vyre_adapters.content import without_secrets
from vyre_adapters.git.changes import lines
from vyre_adapters.git.program import Git
from vyre_kernel.contract import Call, Conflict, TooLarge
from vyre_modules.projects import bounds, transfers
from vyre_modules.projects.directory import Directory, Workspace, git_for, scratch

PROJECT = "/project"
_BESIDE = "/beside"
TRACKING = "refs/remotes/origin/"
# In a workspace, `origin` is the project and `upstream` is the project's remote.
TRACK = f"""
git fetch -q --prune --no-recurse-submodules {PROJECT} \
    '+refs/heads/*:refs/remotes/origin/*' '+{TRACKING}*:refs/remotes/upstream/*'
"""
LEFT_OUT = ".attachments/\nnode_modules/\n.venv/\n__pycache__/\n"  # Ignored in every workspace.

# What `git check-ref-format --branch` refuses.
_NO_BRANCH = re.compile(
    r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|(^|/)[./]|\.lock(/|$)|[./]$|^-|^(@|HEAD)?$"
)


def _branch(name: str) -> str:
    name = name.strip().removeprefix("refs/heads/")
    if _NO_BRANCH.search(name):
        raise ValueError("give a branch name such as main or fix/login")
    return name


Branch = Annotated[str, Field(max_length=200), AfterValidator(_branch)]


def project_folder(call: Call, project: str) -> Path:
    return call.use(Directory).projects.folder(project)


def work_folder(call: Call, workspace: Workspace) -> Path:
    return call.use(Directory).workspaces.folder(workspace.id) / "work"


def lay_out(folder: Path, project: str | None = None) -> None:
    """Makes an empty bare repository, which may borrow a project's objects."""
    files = {
        "HEAD": "ref: refs/heads/main\n",
        "config": "[core]\nbare = true\nfsync = committed\nfsyncMethod = batch\n",
        "info/attributes": "* !diff -filter\n",  # No file can hide its changes.
        "info/exclude": LEFT_OUT,
        "objects/info/alternates": f"{PROJECT}/objects\n" if project else "",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    (folder / "refs").mkdir()


def beside_project(call: Call, git: Git, project: str | None) -> Git:
    return git.seeing({PROJECT: project_folder(call, project)}) if project else git


def of_project(call: Call, project: str, *, writable: bool = False) -> Git:
    mounts = {PROJECT: project_folder(call, project)}
    return git_for(call).seeing(mounts, writable=writable).setting(GIT_DIR=PROJECT)


def over(git: Git, folder: Path) -> Git:
    """With `folder` as the sandbox's workspace."""
    return replace(git, box=replace(git.box, workspace=folder))


def of_workspace(call: Call, workspace: Workspace) -> Git:
    return over(git_for(call), work_folder(call, workspace))


async def head_of(call: Call, workspace: Workspace) -> str:
    head = await of_workspace(call, workspace).commit_of("HEAD")
    if head is None or not re.fullmatch("[0-9a-f]{40}", head):
        raise Conflict("The workspace has no commit yet. Commit its changes first.")
    return head


async def save_bundle(call: Call, workspace: Workspace, path: Path, known: list[str]) -> None:
    """The workspace's HEAD, with all that leads to it except the `known` commits."""
    script = "git bundle create -q - --ignore-missing HEAD --stdin"
    excluded = lines([f"^{commit}" for commit in known])
    bundle = of_workspace(call, workspace).stream(script, stdin=excluded)
    await transfers.save(bundle, path, bounds.HISTORY_BYTES, "The workspace's history")


@asynccontextmanager
async def beside(call: Call, project: str) -> AsyncIterator[Git]:
    """A passing repository that sees the project's objects, in which to examine new ones."""
    async with scratch(call) as folder:
        lay_out(folder, project)
        git = of_project(call, project).seeing({_BESIDE: folder}, writable=True)
        yield git.setting(GIT_DIR=_BESIDE, GIT_CONFIG_PARAMETERS="'core.fsync=none'")


@asynccontextmanager
async def exported(call: Call, workspace: Workspace, head: str) -> AsyncIterator[Git]:
    """Such a repository, with the workspace's `head` in it."""
    assert workspace.project
    project = of_project(call, workspace.project)
    async with beside(call, workspace.project) as git, scratch(call) as folder:
        if await project.commit_of(head) is None:
            known = (await project.text("rev-parse", "--branches", "--remotes")).split()
            await save_bundle(call, workspace, folder / "bundle", known)
            await git.seeing({"/bundle": folder / "bundle"}).raw("bundle", "unbundle", "/bundle")
        yield git


async def admit(
    call: Call, project: Git, source: Git, new: str, what: str, *, strict: bool
) -> None:
    """Copies `new` and what leads to it. Agents read all of a project, so no secret may enter."""
    tip = await project.commit_of("HEAD")
    span = [new, *([f"^{tip}"] if tip else [])]
    await refuse_secrets(call, source, span, what)
    async with scratch(call) as folder:
        pack = source.stream("git pack-objects -q --revs --stdout", stdin=lines(span))
        await transfers.save(pack, folder / "pack", bounds.HISTORY_BYTES, what)
        await adopt(project, folder / "pack", strict=strict)


async def receive(call: Call, project: str, pack: Path, span: list[str]) -> None:
    """Takes in a remote's pack, once `span` is found to be whole and to hold no secret."""
    async with beside(call, project) as git:
        await adopt(git.setting(GIT_CONFIG_PARAMETERS=""), pack, strict=False)
        await refuse_secrets(call, git, span, "The repository")
        packs = project_folder(call, project) / "objects/pack"
        packs.mkdir(exist_ok=True)
        indexed = (git.box.writable[_BESIDE] / "objects/pack").glob("pack-*")
        for file in sorted(indexed, reverse=True):  # Git sees a pack once its .idx is there.
            file.rename(packs / file.name)


async def adopt(project: Git, pack: Path, *, strict: bool) -> None:
    """Adds a pack's objects. `strict` refuses malformed ones, which old histories often have."""
    script = 'git index-pack --stdin "$@" < /pack'
    await project.seeing({"/pack": pack}).script(script, *(["--strict"] if strict else []))


async def join(project: Git, commit: str, message: str) -> list[str]:
    """Brings `commit` into the project's branch, or gives the paths that conflict."""
    script = """
        tip=$(git rev-parse -q --verify HEAD) || tip=
        if test -z "$tip" || git merge-base --is-ancestor "$tip" "$1"
        then git update-ref HEAD "$1" "$tip"
        elif ! git merge-base --is-ancestor "$1" "$tip"
        then echo "$tip"
        fi
    """
    if tip := await project.script(script, commit):  # Each has commits that the other lacks.
        tree, conflicts = await project.merge_trees(tip, commit)
        if conflicts:
            return conflicts
        merged = await project.commit(tree, message, tip, commit)
        await project.raw("update-ref", "HEAD", merged, tip)
    return []


def some(paths: list[str]) -> str:
    """The first few, for a message."""
    return ", ".join(paths[:5]) + (f" and {len(paths) - 5} more" if len(paths) > 5 else "")


async def branch_of(project: Git) -> str:
    return (await project.text("symbolic-ref", "HEAD")).removeprefix("refs/heads/")


async def remote_branches(project: Git) -> dict[str, str]:
    """Where each of the remote's branches was at the last fetch or push."""
    form = "--format=%(refname:lstrip=3) %(objectname)"
    listed = (await project.text("for-each-ref", form, TRACKING)).split("\n")
    return dict(line.rsplit(" ", 1) for line in listed if line)


@asynccontextmanager
async def changing(call: Call, project: str) -> AsyncIterator[Git]:
    async with call.use(Directory).lock(project):
        call.use(Directory).projects.get(project)  # It may have been removed during the wait.
        yield of_project(call, project, writable=True)


async def refuse_secrets(call: Call, git: Git, revisions: list[str], place: str) -> None:
    """Reads every object in the range: each version of each file, each name and each message."""
    script = "git rev-list --objects --no-object-names --stdin | git cat-file --batch --buffer"
    size = 0
    async with aclosing(git.stream(script, stdin=lines(revisions))) as objects:
        async for chunk in without_secrets(call.scrubber, objects, place):
            if (size := size + len(chunk)) > bounds.UNPACKED_BYTES:
                raise TooLarge(f"{place} unpacks to over {bounds.UNPACKED_BYTES:,} bytes.")
