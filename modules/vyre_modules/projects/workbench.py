"""A workspace's files, and commands run among them."""

import asyncio
from collections.abc import AsyncIterable
from functools import partial
from typing import Annotated

from pydantic import Field

from vyre_adapters import sandbox
from vyre_adapters.content import media_type, once, without_secrets
from vyre_kernel.contract import (
    About,
    After,
    Call,
    Download,
    Gateway,
    JsonObject,
    Kind,
    Limit,
    Reply,
)
from vyre_modules.projects import bounds, folders, transfers
from vyre_modules.projects.directory import Directory, scratch
from vyre_modules.projects.needs import InWorkspace, workspace_of, workspace_tool
from vyre_modules.projects.repositories import work_folder


class Folder(InWorkspace):
    path: folders.FolderPath = ""
    """A folder, from the top of the workspace."""


class File(InWorkspace):
    path: folders.FilePath
    """From the top of the workspace."""


class NewText(File):
    text: str


@workspace_tool(Kind.READ)
async def files(call: Call, args: Folder) -> folders.Listing:
    """List a folder of a workspace."""
    root = work_folder(call, workspace_of(call, args))
    return await asyncio.to_thread(folders.entries, root, args.path)


@workspace_tool(Kind.READ)
async def read(call: Call, args: File) -> folders.Text:
    """Read a workspace's file. `text` is null if it is over 1 MB or not UTF-8: download those."""
    root = work_folder(call, workspace_of(call, args))
    return await asyncio.to_thread(folders.read, root, args.path)


@workspace_tool(Kind.READ)
async def download(call: Call, args: File) -> Download:
    """Download a workspace's file."""
    root = work_folder(call, workspace_of(call, args))
    file = await asyncio.to_thread(folders.open_file, root, args.path)
    name = args.path.rpartition("/")[2]
    return Download(name, media_type(name), transfers.chunks_of(file))


async def _store(call: Call, args: File, content: AsyncIterable[bytes]) -> JsonObject:
    workspace = workspace_of(call, args)
    async with scratch(call) as folder:
        draft = folder / "file"
        checked = without_secrets(call.scrubber, content, args.path)
        size = await transfers.save(checked, draft, bounds.FILE_BYTES, args.path)
        await asyncio.to_thread(folders.place, work_folder(call, workspace), args.path, draft)
    call.emit("workspace.written", workspace.resource, path=args.path, size=size)
    return {"path": args.path, "size": size}


@workspace_tool(Kind.WRITE, most_bytes=4 * bounds.TEXT_BYTES)
async def write(call: Call, args: NewText) -> JsonObject:
    """Create or replace a text file in a workspace, along with the folders that lead to it."""
    return await _store(call, args, once(args.text.encode()))


@workspace_tool(Kind.WRITE, upload=True)
async def upload(call: Call, args: File) -> JsonObject:
    """Create or replace a file of any type in a workspace."""
    assert call.body
    return await _store(call, args, call.body)


@workspace_tool(Kind.WRITE)
async def delete(call: Call, args: File) -> JsonObject:
    """Delete a workspace's file or folder. What a snapshot has of it can be brought back."""
    workspace = workspace_of(call, args)
    await asyncio.to_thread(folders.delete, work_folder(call, workspace), args.path)
    call.emit("workspace.deleted", workspace.resource, path=args.path)
    return {}


class Command(InWorkspace):
    command: Annotated[str, Field(min_length=1, max_length=30_000)]
    """A line for bash."""
    seconds: Annotated[int, Field(ge=1, le=bounds.COMMAND_SECONDS)] = 60
    """When to stop it."""


@workspace_tool(Kind.WRITE)
async def run(call: Call, args: Command) -> After:
    """Run a command in a workspace's sandbox. It can download from the project's approved hosts."""
    call.refuse_secrets(args.command.encode(), "command")
    # It is on record even if the daemon stops while it runs, and no Flow then runs it again.
    return After(partial(_run, call, args))


async def _run(call: Call, args: Command) -> JsonObject:
    from vyre_adapters.web_proxy import WebProxy, authority

    workspace, directory = workspace_of(call, args), call.use(Directory)
    trusted = authority(call.use(About).home.keys)

    async def relay(request: JsonObject) -> Reply:
        arguments = {**request, "workspace": workspace.id}
        return await call.use(Gateway).call(call.chain, "workspaces.proxy", arguments)

    if directory.commands >= bounds.COMMANDS:
        raise Limit(f"{bounds.COMMANDS} commands are running, which is the limit. Wait for one.")
    directory.commands += 1
    try:
        async with scratch(call) as door, WebProxy(trusted, relay).listening(door):
            folder = work_folder(call, workspace)
            box = sandbox.Sandbox(
                vyre_home=directory.home, workspace=folder, door=door, authority=trusted.file
            )
            line = ["bash", "-c", 'exec bash -c "$0" 2>&1', args.command]
            done = await sandbox.run(box, line, seconds=args.seconds)
    finally:
        directory.commands -= 1
    return {
        "code": done.code,
        "output": (done.stdout + done.stderr).decode(errors="replace"),
        "timed_out": done.timed_out,
        "truncated": done.truncated,
    }
