"""A project's own files: reading them, its AGENTS.md, and moving them in and out."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from vyre_adapters.git.program import Git
from vyre_adapters.sandbox import WORKSPACE
from vyre_kernel.contract import Call, Conflict, Download, Invalid, JsonObject, Kind, TooLarge
from vyre_modules.projects import bounds, folders, repositories, staging, transfers
from vyre_modules.projects.directory import git_for, scratch
from vyre_modules.projects.manifest import module
from vyre_modules.projects.needs import InProject, project_of
from vyre_modules.projects.projects import ONE

_TYPES = {"040000": "folder", "120000": "link", "160000": "other"}


def _reading(call: Call, args: InProject) -> Git:
    return repositories.of_project(call, project_of(call, args).id)


class Folder(InProject):
    path: folders.FolderPath = ""


@module.tool(kind=Kind.READ, resource=ONE)
async def files(call: Call, args: Folder) -> folders.Listing:
    """List a folder of a project."""
    listed = await _reading(call, args).attempt("ls-tree", "-lz", f"HEAD:{args.path}")
    if listed.code and args.path:
        raise Invalid(f"path: the project has no folder {args.path}.")
    entries = []
    for record in listed.stdout.decode(errors="replace").split("\0")[:-1]:
        facts, _, name = record.partition("\t")
        mode, _, _, size = facts.split()
        kind = _TYPES.get(mode, "file")
        entries.append(
            folders.Entry(name=name, type=kind, size=int(size) if kind == "file" else None)
        )
    return folders.listing(entries)


class File(InProject):
    path: folders.FilePath


@module.tool(kind=Kind.READ, resource=ONE)
async def read(call: Call, args: File) -> folders.Text:
    """Read a project's file. `text` is null if it is over 1 MB or not UTF-8."""
    git, name = _reading(call, args), f"HEAD:{args.path}"
    content = await git.attempt("cat-file", "blob", name, most=bounds.TEXT_BYTES)
    if content.truncated:
        return {"text": None, "size": int(await git.text("cat-file", "-s", name))}
    if content.code:
        raise Invalid(f"path: the project has no file {args.path}.")
    return folders.as_text(content.stdout, len(content.stdout))


class Instructions(InProject):
    text: Annotated[str, Field(max_length=100_000)]


@module.tool(kind=Kind.WRITE, resource=ONE, person_only=True)
async def instruct(call: Call, args: Instructions) -> JsonObject:
    """Write the project's AGENTS.md, which every agent in a new chat reads."""
    text = args.text.replace("\r\n", "\n").removeprefix("\ufeff").encode()
    call.refuse_secrets(text, "text")
    script = """
        test -z "$1" || git read-tree "$1"
        blob=$(git hash-object -w --stdin)
        git update-index --add --replace --cacheinfo "100644,$blob,AGENTS.md"
        git write-tree
    """
    async with repositories.changing(call, args.project) as git:
        if project_of(call, args).cloning:
            raise Conflict("The project is not cloned yet.")
        tip = await git.commit_of("HEAD")
        tree = await git.setting(GIT_INDEX_FILE="/tmp/index").script(script, tip or "", stdin=text)
        return await _advance(call, args, git, tip, tree, "Update AGENTS.md")


async def _advance(
    call: Call, args: InProject, git: Git, tip: str | None, tree: str, message: str
) -> JsonObject:
    if tip is None or await git.text("rev-parse", f"{tip}^{{tree}}") != tree:
        tip = await git.commit(tree, message, tip)
        await git.raw("update-ref", "HEAD", tip)
        call.emit("project.committed", f"projects/{args.project}", commit=tip)
    return {"commit": tip}


class Upload(InProject):
    format: Literal["tar", "bundle"] = "tar"
    """A plain tar becomes the project's files. A git bundle of HEAD is merged into its history."""
    branch: repositories.Branch | None = None
    """What to call the branch, if the project has no commit yet."""


@module.tool(kind=Kind.WRITE, resource=ONE, upload=True, person_only=True)
async def upload(call: Call, args: Upload) -> JsonObject:
    """Put a folder's files or a repository's history into a project."""
    assert call.body
    project_of(call, args)
    async with scratch(call) as folder, repositories.beside(call, args.project) as apart:
        await transfers.save(call.body, folder / "upload", bounds.HISTORY_BYTES, "The upload")
        async with repositories.changing(call, args.project) as git:
            tip = await git.commit_of("HEAD")
            if args.format == "bundle":
                new = await _unbundle(apart.seeing({"/upload": folder / "upload"}))
            else:
                new = await _unpack(call, apart, folder, tip)
            await repositories.admit(call, git, apart, new, "The upload", strict=False)
            if tip is None and args.branch:
                await git.raw("symbolic-ref", "HEAD", f"refs/heads/{args.branch}")
            if args.format == "tar":
                return await _advance(call, args, git, tip, new, "Add files from a folder")
            if conflicts := await repositories.join(git, new, "Merge an upload"):
                paths = repositories.some(conflicts)
                raise Conflict(f"The upload conflicts with the project in {paths}.")
            tip = await git.commit_of("HEAD")
    call.emit("project.committed", f"projects/{args.project}", commit=tip)
    return {"commit": tip}


async def _unpack(call: Call, git: Git, folder: Path, tip: str | None) -> str:
    """The tree of the uploaded tar."""
    files = folder / "files"
    files.mkdir()
    bare = repositories.over(git_for(call), files).seeing({"/upload": folder / "upload"})
    try:
        await bare.script("tar -x --no-same-owner --no-same-permissions -f - < /upload")
    except Conflict:
        raise Invalid("The upload is not a plain tar whose paths stay inside it.") from None
    git = repositories.over(git, files).setting(GIT_WORK_TREE=WORKSPACE)
    await git.raw("read-tree", tip or "--empty")
    staged = await staging.stage(git, files)
    if staged.skipped:
        paths = repositories.some(staged.skipped)
        raise TooLarge(f"{paths}: over the limit of {bounds.FILE_BYTES:,} bytes for a file.")
    return staged.tree


async def _unbundle(git: Git) -> str:
    if heads := (await git.text("bundle", "unbundle", "/upload", "HEAD")).split():
        return heads[0]
    raise Invalid("The bundle has no HEAD. Make it with: git bundle create FILE HEAD")


@module.tool(kind=Kind.READ, resource=ONE)
async def export(call: Call, args: InProject) -> Download:
    """Download a project as a git bundle, from which `git clone` makes a repository."""
    git = _reading(call, args)
    if await git.commit_of("HEAD") is None:
        raise Conflict("The project has no commit yet.")
    bundle = git.stream("git bundle create -q - HEAD --branches --tags")
    return Download(f"{project_of(call, args).name}.bundle", "application/x-git-bundle", bundle)
