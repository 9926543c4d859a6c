"""Storing, rotating, listing and erasing secrets."""

from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from vyre_kernel.contract import (
    Access,
    Args,
    Call,
    Conflict,
    Content,
    Identity,
    Invalid,
    JsonObject,
    Kind,
    Need,
    NotFound,
    Secret,
    Vault,
    filtered,
    from_json,
    iso_time,
    placeholder,
)
from vyre_modules.vault.manifest import Hosts, Named, current_version, module


class NewSecret(Named):
    value: Secret
    hosts: Hosts | None = None
    """The host names or addresses that it may be sent to, with no port. A new value keeps them."""


class Storing(Content):
    name: str
    hosts: list[str]
    sealed_value: str
    replaces_version: int | None = None


class Stored(TypedDict):
    name: str
    version: int
    placeholder: str


async def _prepare_put(call: Call, args: NewSecret) -> Storing:
    current = call.use(Vault).current.get(args.name)
    if (hosts := current.hosts if current and args.hosts is None else args.hosts) is None:
        raise Invalid("hosts: required for a new secret")
    return Storing(
        title=f"{'Replace' if current else 'Store'} the secret {args.name}",
        name=args.name,
        hosts=sorted(set(hosts)),
        sealed_value=(await call.attach(args.value.encode())).id,
        replaces_version=current.version if current else None,
    )


@module.tool(kind=Kind.ADMIN, resource="vault/{name}", prepare=_prepare_put)
async def put(call: Call, content: Storing) -> Stored:
    """Store a secret, or replace it, and say which hosts it may go to."""
    value = (await call.attachment(content.sealed_value)).decode()
    version = await call.use(Vault).put(
        call, content.name, value, content.hosts, content.replaces_version
    )
    return {"name": content.name, "version": version, "placeholder": placeholder(content.name)}


class Reissue(Named):
    version: Annotated[int, Field(ge=1)] | None = None
    """The version whose value to go back to. By default the current one."""
    hosts: Hosts | None = None
    """By default those that it has now."""


class Reissuing(Content):
    name: str
    value_of_version: int
    hosts: list[str]
    replaces_version: int


async def _prepare_change(call: Call, args: Reissue) -> Reissuing:
    vault, current = call.use(Vault), current_version(call, args.name)
    version = args.version or current
    if version not in [row["version"] for row in await vault.history(call, args.name)]:
        raise Invalid(f"version: {version} is not kept. See `vyre vault versions {args.name}`.")
    what = "Change the hosts of" if version == current else f"Go back to version {version} of"
    return Reissuing(
        title=f"{what} the secret {args.name}",
        name=args.name,
        value_of_version=version,
        hosts=vault.current[args.name].hosts if args.hosts is None else sorted(set(args.hosts)),
        replaces_version=current,
    )


@module.tool(kind=Kind.ADMIN, resource="vault/{name}", prepare=_prepare_change)
async def change(call: Call, content: Reissuing) -> Stored:
    """Change where a secret may go, or go back to an earlier value. It makes a new version."""
    version = await call.use(Vault).copy(
        call, content.name, content.value_of_version, content.hosts, content.replaces_version
    )
    return {"name": content.name, "version": version, "placeholder": placeholder(content.name)}


class SecretView(Stored):
    hosts: list[str]
    updated: str
    last_used: str | None
    used_by: list[str]
    people: list[str]  # Who can have it sent through those connections, besides owners and admins.


class PersonalView(TypedDict):
    name: str
    person: str
    hosts: list[str]


class Secrets(TypedDict):
    secrets: list[SecretView]
    personal: list[PersonalView]


async def _users(call: Call) -> dict[str, list[JsonObject]]:
    users: dict[str, list[JsonObject]] = {}
    for connection in (await call.call("connections.list", {}))["connections"]:
        for secret in connection.get("secrets", ()):
            users.setdefault(secret, []).append(connection)
    return users


@module.tool(kind=Kind.READ, resource="vault", needs=filtered)
async def list_(call: Call, args: Args) -> Secrets:
    """List the secrets by name, with where they may go, who can use them, and their last use."""
    users, vault, people = await _users(call), call.use(Vault), call.use(Identity).principals
    return {
        "secrets": [
            {
                "name": name,
                "version": secret.version,
                "placeholder": placeholder(name),
                "hosts": secret.hosts,
                "updated": iso_time(secret.created),
                "last_used": iso_time(vault.used.get(name)),
                "used_by": [connection["name"] for connection in users.get(name, ())],
                "people": sorted({p["name"] for one in users.get(name, ()) for p in one["people"]}),
            }
            for name, secret in sorted(vault.current.items())
            if "/" not in name and call.may(Need(Kind.READ, f"vault/{name}"))
        ],
        "personal": [
            {"name": name, "person": people[secret.person].name, "hosts": secret.hosts}
            for name, secret in sorted(vault.current.items())
            if secret.person and call.may(Need(Kind.READ, f"vault/{name}"))
        ],
    }


@module.tool(kind=Kind.READ, resource="vault/{name}")
async def versions(call: Call, args: Named) -> JsonObject:
    """List the kept versions of a secret, newest first."""
    current_version(call, args.name)
    return {
        "versions": [
            {
                "version": version,
                "hosts": from_json(hosts),
                "stored": iso_time(created),
                "last_used": iso_time(used),
            }
            for version, hosts, created, used in await call.use(Vault).history(call, args.name)
        ]
    }


class Removal(Content):
    name: str
    version: int
    stops_connections: list[str]


async def _prepare_remove(call: Call, args: Named) -> Removal:
    return Removal(
        title=f"Erase the secret {args.name}",
        name=args.name,
        version=current_version(call, args.name),
        stops_connections=[one["name"] for one in (await _users(call)).get(args.name, ())],
    )


@module.tool(kind=Kind.ADMIN, resource="vault/{name}", prepare=_prepare_remove)
async def remove(call: Call, content: Removal) -> JsonObject:
    """Erase a secret and all its earlier versions."""
    vault = call.use(Vault)
    if vault.version(content.name) != content.version:
        raise Conflict(f"The secret {content.name} has changed since this was asked.")
    await vault.remove(call, content.name)
    return {}


class Personal(Args):
    name: Annotated[str, Field(max_length=200)]
    """As its placeholder gives it, such as `pa_1234/key`."""


# It takes no proof, since the value that it ends may be one that no request can hold.
@module.tool(kind=Kind.WRITE, resource="vault", person_only=True)
async def revoke(call: Call, args: Personal) -> JsonObject:
    """Erase a person's own secret at once. Their account stops until they give a new one."""
    vault = call.use(Vault)
    if args.name not in vault.current or vault.current[args.name].person is None:
        raise NotFound("no such personal secret")
    await vault.remove(call, args.name)
    call.use(Access).narrow(call)
    return {}
