"""All that a module asks for, as data that can be read and signed without running the module."""

import re
from collections.abc import Iterator
from hashlib import sha256

import msgspec

from vyre_kernel.contract import Kind, Module, Tool, roles

NAME = r"[a-z][a-z0-9_]{1,23}"
NAME_RULE = "2 to 24 small letters, digits and underscores, with a letter first"
SERVICES = {
    "About": "Knows the server's address and home folder",
    "Access": "Gives and takes away anybody's rights",
    "Approvals": "Records signatures on requests",
    "Asking": "Revises requests that wait for approval",
    "Blobs": "Stores and reads encrypted files",
    "Egress": "Reaches outside services, with secrets from the vault",
    "Entrance": "Lets people join and sign in",
    "Flows": "Starts and steers Flows",
    "Front": "Takes connections under the server's public names",
    "Gateway": "Works in the background, and calls its tools in people's names",
    "Holds": "Reads and settles requests that wait for approval",
    "Identity": "Reads and changes people, devices and agents",
    "Jobs": "Calls its tools at a later time",
    "Log": "Reads the whole log, and erases from it",
    "Passkeys": "Adds and removes passkeys",
    "Rules": "Adds rules that hold or refuse any call",
    "Seal": "Encrypts and decrypts with the server's key",
    "ToolLists": "Changes which tools agents have",
    "Toolbox": "Sees every tool, and can add tools that are not listed here",
    "Vault": "Reads and changes secrets",
}

_FLAGS = ("person_only", "internal", "default", "named_only", "upload", "local")
Terms = dict[str, str | int]


class _Part(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Reach(_Part, frozen=True):
    kind: Kind
    resource: str


class DeclaredTool(Reach, frozen=True):
    name: str
    description: str
    options: list[str] = []
    also: list[Reach] = []
    conditions: Terms = {}
    card: str = "fields"


class DeclaredGrant(_Part, frozen=True):
    role: str
    kinds: list[Kind]
    resource: str
    conditions: Terms = {}


class DeclaredRoute(_Part, frozen=True):
    path: str
    methods: list[str]


class Declaration(_Part, frozen=True):
    name: str
    tools: list[DeclaredTool] = []
    grants: list[DeclaredGrant] = []
    calls: list[str] = []
    services: list[str] = []
    routes: list[DeclaredRoute] = []
    sites: bool = False
    follows: list[str] = []
    announces: dict[str, str] = {}
    wording: dict[str, str] = {}
    migrations: list[str] = []  # The SHA-256 of each step.


def declare(module: Module) -> Declaration:
    grants = [
        DeclaredGrant(
            role=grant.subject,
            kinds=sorted(map(Kind, grant.actions)),
            resource=grant.resource,
            conditions=grant.conditions,
        )
        for grant in module.grants
    ]
    return Declaration(
        name=module.name,
        tools=sorted(map(_declare_tool, module.tools), key=lambda tool: tool.name),
        grants=grants,
        calls=sorted(module.calls),
        services=sorted(service.__name__ for service in module.services),
        routes=[DeclaredRoute(path=route.path, methods=route.methods) for route in module.routes],
        sites=bool(module.sites),
        follows=sorted({event for _, events in module.subscriptions for event in events}),
        announces={event: told.resource for event, told in module.events.items()},
        wording=module.wording,
        migrations=[sha256(step.encode()).hexdigest() for step in module.migrations],
    )


def _declare_tool(tool: Tool) -> DeclaredTool:
    return DeclaredTool(
        name=tool.name,
        kind=tool.kind,
        resource=tool.resource,
        description=tool.description,
        options=[flag for flag in _FLAGS if getattr(tool, flag)],
        also=[Reach(kind=kind, resource=resource) for kind, resource in tool.also],
        conditions=tool.conditions,
        card=tool.card,
    )


def differences(old: Declaration, new: Declaration) -> list[str]:
    """Names each part that is not the same."""
    before, after = ({tool.name: tool for tool in one.tools} for one in (old, new))
    found = [f"the new tool {name}" for name in sorted(after.keys() - before.keys())]
    found += [f"the removed tool {name}" for name in sorted(before.keys() - after.keys())]
    found += [
        f"the tool {name}" for name in before if after.get(name, before[name]) != before[name]
    ]
    parts = [part for part in old.__struct_fields__ if getattr(old, part) != getattr(new, part)]
    return found + [f"its {part}" for part in parts if part != "tools" or not found]


def faults(declared: Declaration) -> Iterator[str]:
    """A package's module keeps to its own name, so that its card means what it seems to."""
    name = declared.name
    if not re.fullmatch(NAME, name):
        yield f"The name {name} must be {NAME_RULE}."
    yield from _tool_faults(declared)
    reaches = [reach for tool in declared.tools for reach in (tool, *tool.also)]
    touched = {one.resource for one in reaches} | {one.resource for one in declared.grants}
    for resource in sorted(touched | set(declared.announces.values())):
        if resource.partition("/")[0] != name:
            yield f'The resource "{resource}" must be "{name}", or begin with "{name}/".'
    for role in sorted({grant.role for grant in declared.grants} - set(roles.RESTRICTED)):
        yield f"`allow` names {role}. Name roles.MEMBER, roles.GUEST or roles.AUDITOR."
    for event in sorted({*declared.announces, *declared.wording}):
        if not event.startswith(f"{name}."):
            yield f'The event {event} must begin with "{name}.".'
    for route in declared.routes:
        if not route.path.startswith(f"/m/{name}/"):
            yield f"The route {route.path} must begin with /m/{name}/."
    for service in sorted(set(declared.services) - SERVICES.keys()):
        yield f"{service} is not a service that a package's module can use."


def _tool_faults(declared: Declaration) -> Iterator[str]:
    seen = set()
    for tool in declared.tools:
        if not re.fullmatch(rf"{re.escape(declared.name)}\.[a-z][a-z0-9_]*", tool.name):
            yield f"The tool {tool.name} must be named like {declared.name}.small_letters."
        if tool.name in seen:
            yield f"Two tools are named {tool.name}."
        if tool.card != "fields":
            yield f"The tool {tool.name} names a card. Only Vyre's own modules have cards."
        seen.add(tool.name)
