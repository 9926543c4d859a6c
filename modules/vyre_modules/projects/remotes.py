"""A project's repository elsewhere: naming it, cloning it, and fetching from it."""

import re
from typing import Annotated

from pydantic import BeforeValidator, Field

from vyre_adapters.git.changes import lines
from vyre_adapters.git.program import Git
from vyre_adapters.git.remote import Listing, Remote
from vyre_adapters.http import HttpClient, Login
from vyre_adapters.web_addresses import BaseUrl, Certificates, Placeholder, destination_of
from vyre_kernel.contract import (
    PLACEHOLDER,
    Args,
    Call,
    Conflict,
    Content,
    Egress,
    Jobs,
    JsonObject,
    Kind,
    Route,
    Vault,
    VyreError,
    new_id,
)
from vyre_modules.projects import bounds, projects, repositories, transfers
from vyre_modules.projects.directory import Directory, Origin, Project, scratch
from vyre_modules.projects.manifest import DESTINATIONS, module
from vyre_modules.projects.needs import InProject, project_of
from vyre_modules.projects.projects import ONE, ProjectName, ProjectView
from vyre_modules.projects.repositories import TRACKING

_HAVES = 256  # Tips to tell the server of, newest first. More would rarely save anything.


def _not_ssh(url: object) -> object:
    if isinstance(url, str) and url.strip().startswith(("git@", "ssh://")):
        raise ValueError("give the repository's https:// address, since SSH is not supported")
    return url


class Place(Args):
    url: Annotated[BaseUrl, BeforeValidator(_not_ssh)]
    """The repository's https address."""
    token: Placeholder | None = None
    """`{{vault:NAME}}`, for an access token that may go to that host."""
    username: Annotated[str, Field(pattern=r"^[A-Za-z0-9._@+-]{1,100}$")] = "x-access-token"
    """The name that goes with the token. GitHub and GitLab take any."""
    ca: Certificates | None = None
    """A certificate authority to trust in place of the system's, in PEM form."""
    private: bool = False
    """Whether the host is on a private network."""


class Connection(Content, Place):
    project: str
    name: str

    def origin(self) -> Origin:
        return Origin(self.url, self.username, self.token, self.ca, self.private)


def route_of(call: Call, place: Place | Origin) -> Route:
    host, port = destination_of(place.url)
    secrets = call.use(Vault).versions(PLACEHOLDER.findall(place.token or ""), host)
    return Route(host=host, port=port, secrets=dict(secrets), private=place.private)


def origin_of(project: Project) -> Origin:
    if project.remote is None:
        raise Conflict(f"{project.name} has no remote. An admin sets one: vyre projects connect")
    return project.remote


def remote_at(call: Call, origin: Origin) -> Remote:
    basic = (origin.username, origin.token) if origin.token else None
    return Remote(call.use(HttpClient), origin.url, Login(basic=basic, authority=origin.ca))


def _connection(call: Call, title: str, project: Project, place: Place) -> Connection:
    return Connection(
        title=title,
        channels={project.channel("git"): route_of(call, place)},
        project=project.id,
        name=project.name,
        **{name: getattr(place, name) for name in Place.model_fields},
    )


async def _fetch_soon(call: Call, project: Project) -> ProjectView:
    arguments = {"project": project.id}
    await call.use(Jobs).schedule(call, call.chain.lasting, "projects.fetch", arguments)
    call.use(Directory).fetch_errors.pop(project.id, None)
    return projects.view(call, project)


class Cloning(Place):
    name: ProjectName | None = None
    """By default, the repository's."""


async def _prepare_clone(call: Call, args: Cloning) -> Connection:
    name = args.name or args.url.rpartition("/")[2].removesuffix(".git")[:100] or "Project"
    projects.check_name(call, name)
    return _connection(call, f"Clone {name}", Project(new_id("p_"), name, call.now), args)


@module.tool(kind=Kind.ADMIN, resource=DESTINATIONS, prepare=_prepare_clone)
async def clone(call: Call, content: Connection) -> ProjectView:
    """Start a project from a git repository. It is `cloning` until the first fetch ends."""
    new = Project(content.project, content.name, call.now, remote=content.origin(), cloning=True)
    return await _fetch_soon(call, await projects.create(call, new))


class Connecting(InProject, Place):
    pass


async def _prepare_connection(call: Call, args: Connecting) -> Connection:
    project = project_of(call, args)
    return _connection(call, f"Connect {project.name} to a git repository", project, args)


@module.tool(kind=Kind.ADMIN, resource=DESTINATIONS, prepare=_prepare_connection)
async def connect(call: Call, content: Connection) -> ProjectView:
    """Set the repository that a project fetches from and pushes to."""
    fields: dict[str, object] = {"remote": content.origin(), "fetched": None}
    project = await call.use(Directory).projects.change(call, content.project, lambda _: fields)
    call.emit("project.connected", project.resource, url=content.url)
    return await _fetch_soon(call, project)


@module.tool(kind=Kind.WRITE, resource=ONE, also=[(Kind.READ, "projects")])
async def fetch(call: Call, args: InProject) -> JsonObject:
    """Fetch the remote's branches and tags, and merge what is new into the project's branch.

    If that conflicts, the branch stays as it is, and `conflicts` names the files.
    """
    directory, origin = call.use(Directory), origin_of(project_of(call, args))
    try:
        async with repositories.changing(call, args.project) as git:
            listing = Listing(**await call.call("projects.download", {"project": args.project}))
            result = await _follow(git, listing)
    except VyreError as fault:
        directory.fetch_errors[args.project] = call.scrubber.text(str(fault))
        raise
    directory.fetch_errors.pop(args.project, None)
    if conflicts := result["conflicts"]:
        directory.fetch_errors[args.project] = (
            f"The remote and the project both changed {repositories.some(conflicts)}. In a chat,"
            " have upstream's branch merged with git, then merge the chat into the project."
        )

    def fetched(project: Project) -> dict[str, object]:
        return {"fetched": call.now, "cloning": False} if project.remote == origin else {}

    project = await directory.projects.change(call, args.project, fetched)
    call.emit("project.fetched", project.resource, **result)
    return result


@module.tool(kind=Kind.READ, resource=ONE, internal=True, most_bytes=1000)
async def download(call: Call, args: InProject) -> JsonObject:
    """The part of `projects.fetch` that reads from the remote. It gives the remote's refs."""
    project, egress = project_of(call, args), call.use(Egress)
    remote, channel = remote_at(call, origin_of(project)), project.channel("git")
    listing = await remote.list(await egress.for_channel(call, channel))
    git = repositories.of_project(call, project.id)
    known = await git.text("cat-file", "--batch-check", stdin=_tips(listing))
    if wanted := [line[:40] for line in known.split("\n") if line.endswith(" missing")]:
        newest = ("--sort=-committerdate", f"--count={_HAVES}", "--format=%(objectname)")
        had = (await git.text("for-each-ref", *newest, TRACKING)).split()
        async with scratch(call) as folder:
            pack = remote.pack(await egress.for_channel(call, channel), wanted, had)
            await transfers.save(pack, folder / "pack", bounds.HISTORY_BYTES, "The repository")
            span = [*wanted, *(f"^{commit}" for commit in had)]
            await repositories.receive(call, project.id, folder / "pack", span)
    return listing._asdict()


def _tips(listing: Listing) -> bytes:
    return lines(list(set(listing.refs.values())))


async def _follow(git: Git, listing: Listing) -> JsonObject:
    tips = _tips(listing)
    await git.raw("rev-list", "--objects", "--quiet", "--stdin", "--not", "--all", stdin=tips)
    # Two steps, since a branch `a` may have given way to a branch `a/b`.
    gone = [
        f"delete {TRACKING}{branch}"
        for branch in await repositories.remote_branches(git)
        if f"refs/heads/{branch}" not in listing.refs
    ]
    moved = [
        f"update {re.sub('^refs/heads/', TRACKING, ref)} {tip}" for ref, tip in listing.refs.items()
    ]
    for commands in filter(None, (gone, moved)):
        await git.raw("update-ref", "--stdin", stdin=lines(commands))
    before = await git.commit_of("HEAD")
    if before is None and listing.default:
        await git.raw("symbolic-ref", "HEAD", listing.default)
    branch, conflicts = await repositories.branch_of(git), []
    if theirs := listing.refs.get(f"refs/heads/{branch}"):
        conflicts = await repositories.join(git, theirs, f"Merge the remote's {branch}")
    after = await git.commit_of("HEAD")
    return {"commit": after, "changed": after != before, "conflicts": conflicts}
