"""A push. It is packed when it is asked for, so what leaves is what was signed."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from typing import Annotated

from pydantic import Field

from vyre_adapters.git import changes
from vyre_adapters.git.program import NO_COMMIT, Git
from vyre_kernel.contract import (
    Args,
    Call,
    Conflict,
    Content,
    Egress,
    JsonObject,
    Kind,
    Refused,
    TooLarge,
    VyreError,
    limits,
)
from vyre_modules.projects import bounds, remotes, repositories
from vyre_modules.projects.directory import Directory, Project, scratch
from vyre_modules.projects.manifest import module
from vyre_modules.projects.merging import project_id
from vyre_modules.projects.needs import (
    InProject,
    InWorkspace,
    project_of,
    the_workspace_and_its_project,
    workspace_of,
)
from vyre_modules.projects.projects import ONE
from vyre_modules.projects.repositories import TRACKING, Branch

# Compressed afresh, so that nothing but the objects themselves comes from the workspace.
_PACK = "git pack-objects -q --revs --stdout --no-reuse-object --delta-base-offset"
_MESSAGE_BYTES = 2 * limits.MIB


class Target(Args):
    branch: Branch | None = None
    """The remote's branch to create or move. By default, the project's."""
    reason: Annotated[str, Field(max_length=2000)] = ""
    """Why, for the person who decides."""
    force: bool = False
    """Whether the branch may lose commits."""


class FilePatch(Args):
    path: str
    patch: str


class Commit(Args):
    id: str
    author: str
    message: str
    headers: list[str] | None = None  # All else that it says, such as another committer.
    files: list[FilePatch] | None = None  # None once the limit on a diff is reached.


class Pack(Args):
    blob: str
    size: int
    sha256: str


class Push(Content):
    project: str
    url: str
    branch: str
    commit: str
    replaces: str | None = None  # The branch must be here, or with None must not exist.
    drops: int  # How many commits the branch loses.
    reason: str
    commits: list[Commit]  # All that the remote does not have, newest first.
    diff_complete: bool
    pack: Pack


async def _prepare(call: Call, project: Project, git: Git, head: str, target: Target) -> Push:
    origin, own = remotes.origin_of(project), repositories.of_project(call, project.id)
    if project.fetched is None:
        raise Conflict(f"Fetch {project.name} first, so that Vyre knows what the remote has.")
    branch = target.branch or await repositories.branch_of(own)
    theirs = await repositories.remote_branches(own)
    if (old := theirs.get(branch)) == head:
        raise Conflict(f"There is nothing to push: {branch} is at this commit already.")
    drops = int(await git.text("rev-list", "--count", f"{head}..{old}")) if old else 0
    if drops and not target.force:
        raise Conflict(
            f"{branch} has {_count(drops)} that this push lacks. Update from the project first,"
            " or push to another branch."
        )
    span = [head, *(f"^{tip}" for tip in set(theirs.values()))]
    await repositories.refuse_secrets(call, git, span, "The push")
    # A commit that the remote has on another branch is new to this one, and is shown too.
    commits, complete = await _describe(git, [head, f"^{old}"] if old else span)
    async with aclosing(git.stream(_PACK, stdin=changes.lines(span))) as chunks:
        pack = await call.attach(_bounded(chunks))
    verb = "Force-push" if drops else "Push"
    return Push(
        title=f"{verb} {_count(len(commits))} to {branch} of {project.name}",
        route=remotes.route_of(call, origin),
        project=project.id,
        url=origin.url,
        branch=branch,
        commit=head,
        replaces=old,
        drops=drops,
        reason=target.reason,
        commits=commits,
        diff_complete=complete,
        pack=Pack(blob=pack.id, size=pack.size, sha256=pack.sha256),
    )


def _count(commits: int) -> str:
    return "1 commit" if commits == 1 else f"{commits:,} commits"


async def _describe(git: Git, span: list[str]) -> tuple[list[Commit], bool]:
    """Each commit with its own diff: what one adds and the next removes leaves all the same."""
    listed = await changes.commits(git, span, bounds.PUSH_COMMITS + 1)
    stored = await changes.as_stored(git, [commit["id"] for commit in listed])
    unusual = [
        _unusual(headers, commit["author"])
        for commit, (headers, _) in zip(listed, stored, strict=True)
    ]
    said = [*(one["author"] for one in listed), *(message for _, message in stored)]
    words = sum(map(len, said)) + sum(len(line) for headers in unusual for line in headers)
    if len(listed) > bounds.PUSH_COMMITS or words > _MESSAGE_BYTES:
        raise TooLarge(f"A push has at most {bounds.PUSH_COMMITS:,} commits and 2 MB of messages.")
    patches, cut = await changes.patches_of(git, span)
    described = []
    for commit, (_, message), headers in zip(listed, stored, unusual, strict=True):
        by_path = patches.get(commit["id"])
        files = [FilePatch(path=path, patch=patch) for path, patch in (by_path or {}).items()]
        facts = {"id": commit["id"], "author": commit["author"], "message": message}
        shown = None if by_path is None else files
        described.append(Commit(**facts, headers=headers or None, files=shown))
    return described, not cut


def _unusual(headers: list[str], author: str) -> list[str]:
    """Those that say more than its tree, its parents, its author and when."""
    signature = re.escape(author) + r" \d{1,11} [+-]\d{4}"
    usual = rf"tree \w{{40}}\n(parent \w{{40}}\n)*author {signature}\n(committer {signature}\n)?"
    text = "".join(f"{line}\n" for line in headers)
    found = re.match(usual, text)
    return text[found.end() if found else 0 :].split("\n")[:-1]


async def _bounded(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in chunks:
        if (size := size + len(chunk)) > bounds.PUSH_BYTES:
            raise TooLarge(
                f"A push is at most {bounds.PUSH_BYTES // limits.MIB} MB. Push in parts."
            )
        yield chunk


async def _send(call: Call, push: Push) -> JsonObject:
    origin = remotes.origin_of(call.use(Directory).projects.get(push.project))
    if origin.url != push.url:
        raise Conflict("The project's remote has changed. Revise the request.")
    pack, permit = await call.attachment(push.pack.blob), call.use(Egress).for_act(call)
    move = (f"refs/heads/{push.branch}", push.replaces or NO_COMMIT, push.commit)
    try:
        remarks = await remotes.remote_at(call, origin).push(permit, *move, pack)
    except Refused as refusal:
        advice = "If the branch has moved, fetch the project and ask again."
        raise Refused(f"{str(refusal).strip()} {advice}") from None
    with suppress(VyreError, OSError):  # It has happened. The next fetch would find that out too.
        await _remember(call, push, pack)
    return {"branch": push.branch, "commit": push.commit, "remarks": remarks}


async def _remember(call: Call, push: Push, pack: bytes) -> None:
    async with repositories.changing(call, push.project) as git, scratch(call) as folder:
        await asyncio.to_thread((folder / "pack").write_bytes, pack)
        await repositories.adopt(git, folder / "pack", strict=False)
        await git.raw("update-ref", TRACKING + push.branch, push.commit)


class FromWorkspace(InWorkspace, Target):
    pass


async def _from_workspace(call: Call, args: FromWorkspace) -> Push:
    workspace = workspace_of(call, args)
    project = call.use(Directory).projects.get(project_id(workspace))
    remotes.origin_of(project)
    head = await repositories.head_of(call, workspace)
    async with repositories.exported(call, workspace, head) as git:
        return await _prepare(call, project, git, head, args)


@module.tool(
    name="workspaces.push",
    kind=Kind.SEND,
    resource="workspaces",
    needs=the_workspace_and_its_project,
    also=[(Kind.SEND, "projects")],
    prepare=_from_workspace,
    card="push",
)
async def push_workspace(call: Call, content: Push) -> JsonObject:
    """Ask to push the workspace's HEAD to the project's remote. Commit first: only commits go.

    `git push` itself cannot reach the remote. A person reads the commits and decides.
    """
    return await _send(call, content)


class FromProject(InProject, Target):
    pass


async def _from_project(call: Call, args: FromProject) -> Push:
    project = project_of(call, args)
    git = repositories.of_project(call, project.id)
    if (head := await git.commit_of("HEAD")) is None:
        raise Conflict("The project has no commit yet.")
    return await _prepare(call, project, git, head, args)


@module.tool(kind=Kind.SEND, resource=ONE, prepare=_from_project, card="push")
async def push(call: Call, content: Push) -> JsonObject:
    """Ask to push a project's branch, with all that was merged into it, to its remote."""
    return await _send(call, content)
