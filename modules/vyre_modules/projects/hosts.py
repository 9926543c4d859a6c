"""The hosts that a project's sandboxes may download from, and each request to one."""

from collections.abc import AsyncIterator
from typing import Annotated, Literal

from pydantic import Field

from vyre_adapters.http import HttpClient, Login
from vyre_adapters.web_addresses import Certificates, Endpoint, address_of, route_to
from vyre_kernel.contract import (
    Args,
    Call,
    Content,
    Download,
    Egress,
    Invalid,
    JsonObject,
    Kind,
    Limit,
    Need,
    filtered,
)
from vyre_modules.projects import bounds, projects
from vyre_modules.projects.directory import Directory, Project
from vyre_modules.projects.manifest import DESTINATIONS, module
from vyre_modules.projects.needs import (
    InProject,
    InWorkspace,
    project_of,
    session_workspace,
    workspace_of,
    workspace_tool,
)
from vyre_modules.projects.projects import ONE, ProjectView

PRESETS = {"pip": ["pypi.org", "files.pythonhosted.org"], "npm": ["registry.npmjs.org"]}

# No other header leaves, so a request cannot carry a login or name a different site.
_PASSED = (
    *("accept", "accept-encoding", "cache-control", "if-modified-since", "if-none-match"),
    *("if-range", "range", "user-agent"),
)
_HEADER_LENGTH = 1024
_IDLE_SECONDS = 120

Hosts = Annotated[list[Endpoint], Field(max_length=bounds.HOSTS)]


class NewHosts(InProject):
    hosts: Hosts = []
    """Names, each with a port if that is not 443."""
    presets: list[Literal["pip", "npm"]] = []
    """The public hosts of these package managers."""
    ca: Certificates | None = None
    """A certificate authority to trust in place of the system's, in PEM form."""
    private: bool = False
    """Whether the hosts are on a private network."""


class Approval(Content):
    project: str
    hosts: list[str]
    ca: str | None = None


async def _prepare(call: Call, args: NewHosts) -> Approval:
    project = project_of(call, args)
    hosts = sorted({*args.hosts, *(host for name in args.presets for host in PRESETS[name])})
    if not hosts:
        raise Invalid("hosts: name a host or a preset.")
    return Approval(
        title=f"Let agents in {project.name} download from {', '.join(hosts)}",
        channels={project.channel(f"hosts/{h}"): route_to(h, args.private) for h in hosts},
        project=project.id,
        hosts=hosts,
        ca=args.ca,
    )


@module.tool(kind=Kind.ADMIN, resource=DESTINATIONS, prepare=_prepare)
async def approve_hosts(call: Call, content: Approval) -> ProjectView:
    """Let a project's sandboxes make GET and HEAD requests to these hosts, with nobody asked."""

    def widened(project: Project) -> dict[str, object]:
        if len(hosts := project.hosts | dict.fromkeys(content.hosts, content.ca)) > bounds.HOSTS:
            raise Limit(f"A project has at most {bounds.HOSTS} approved hosts.")
        return {"hosts": hosts}

    project = await call.use(Directory).projects.change(call, content.project, widened)
    return projects.view(call, project)


class OldHosts(InProject):
    hosts: Hosts


@module.tool(kind=Kind.WRITE, resource=ONE, person_only=True)
async def revoke_hosts(call: Call, args: OldHosts) -> ProjectView:
    """Stop a project's sandboxes from reaching these hosts, at once."""

    def narrowed(project: Project) -> dict[str, object]:
        if unknown := [host for host in args.hosts if host not in project.hosts]:
            raise Invalid(f"hosts: {unknown[0]} is not approved.")
        return {"hosts": {host: ca for host, ca in project.hosts.items() if host not in args.hosts}}

    project = await call.use(Directory).projects.change(call, args.project, narrowed)
    for host in args.hosts:
        await call.use(Egress).close_channel(call, project.channel(f"hosts/{host}"))
    return projects.view(call, project)


class Request(InWorkspace):
    method: str
    url: str
    headers: dict[str, str] = {}
    has_body: bool = False


def _passed_headers(call: Call, request: Request) -> dict[str, str]:
    passed = {name: value for name, value in request.headers.items() if name in _PASSED}
    for name, value in passed.items():
        if len(value) > _HEADER_LENGTH or not value.isprintable():
            raise Invalid(f"{name}: a header is plain text of at most {_HEADER_LENGTH} characters.")
        call.refuse_secrets(value.encode(), name)
    return passed


@workspace_tool(Kind.READ, internal=True)
async def proxy(call: Call, request: Request) -> Download:
    """Pass on one request of the web proxy. The download starts with the status and headers."""
    from vyre_adapters.web_proxy import reply_head

    if request.method not in ("GET", "HEAD") or request.has_body:
        raise Invalid("Only GET and HEAD, with no body, leave the sandbox. To send, use a tool.")
    address, workspace = address_of(request.url), workspace_of(call, request)
    if workspace.project is None:
        raise Invalid(f"{address.endpoint} is out of reach: only a project has approved hosts.")
    project = call.use(Directory).projects.get(workspace.project)
    if address.endpoint not in project.hosts:
        raise Invalid(
            f"{address.endpoint} is not an approved host of this project. An admin can approve it"
            " on the project's page."
        )
    address.refuse_secrets(call)
    headers = _passed_headers(call, request)
    permit = await call.use(Egress).for_channel(call, project.channel(f"hosts/{address.endpoint}"))
    exchange = call.use(HttpClient).stream(
        *(permit, request.method, address.url),
        headers=headers,
        login=Login(authority=project.hosts[address.endpoint]),
        decompress=False,
        idle_seconds=_IDLE_SECONDS,
    )

    async def reply() -> AsyncIterator[bytes]:
        async with exchange as response:
            yield reply_head(response.status, response.headers)
            async for chunk in response.chunks:
                yield chunk

    return Download("reply", "application/octet-stream", reply())


@module.tool(
    name="workspaces.hosts", kind=Kind.READ, resource="workspaces", needs=filtered, internal=True
)
async def hosts(call: Call, args: Args) -> JsonObject:
    """The approved hosts of the project that the calling session works in, if any."""
    workspace = session_workspace(call)
    if not workspace or not workspace.project:
        return {"hosts": {}}
    project = call.use(Directory).projects.get(workspace.project)
    approved = {
        host: {"channel": project.channel(f"hosts/{host}"), "ca": ca}
        for host, ca in project.hosts.items()
    }
    return {"hosts": approved if call.may(Need(Kind.READ, project.resource)) else {}}
