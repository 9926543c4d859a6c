"""Secrets: stored once, used by name, never shown."""

from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from vyre_kernel.contract import (
    SECRET_NAME,
    Args,
    Call,
    Conflict,
    Content,
    Host,
    JsonObject,
    Kind,
    Module,
    Need,
    NotFound,
    Secret,
    Vault,
    filtered,
    iso_time,
    placeholder,
)

module = Module("vault", services={Vault}, calls={"connections.list"})


class Named(Args):
    name: Annotated[str, Field(pattern=f"^{SECRET_NAME}$")]


class NewSecret(Named):
    value: Secret
    hosts: Annotated[list[Host], Field(max_length=50)]
    """The host names or addresses that it may be sent to, with no port."""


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
    return Storing(
        title=f"{'Replace' if current else 'Store'} the secret {args.name}",
        name=args.name,
        hosts=sorted(set(args.hosts)),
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


class SecretView(Stored):
    hosts: list[str]
    updated: str
    used_by: list[str]


class Secrets(TypedDict):
    secrets: list[SecretView]


async def _users(call: Call) -> dict[str, list[str]]:
    users: dict[str, list[str]] = {}
    for connection in (await call.call("connections.list", {}))["connections"]:
        for secret in connection["secrets"]:
            users.setdefault(secret, []).append(connection["name"])
    return users


@module.tool(kind=Kind.READ, resource="vault", needs=filtered)
async def list_(call: Call, args: Args) -> Secrets:
    """List the secrets by name. No tool gives their values."""
    users = await _users(call)
    return {
        "secrets": [
            {
                "name": name,
                "version": secret.version,
                "placeholder": placeholder(name),
                "hosts": secret.hosts,
                "updated": iso_time(secret.created),
                "used_by": users.get(name, []),
            }
            for name, secret in sorted(call.use(Vault).current.items())
            if call.may(Need(Kind.READ, f"vault/{name}"))
        ]
    }


class Removal(Content):
    name: str
    version: int
    stops_connections: list[str]


async def _prepare_remove(call: Call, args: Named) -> Removal:
    if (secret := call.use(Vault).current.get(args.name)) is None:
        raise NotFound("no such secret")
    return Removal(
        title=f"Erase the secret {args.name}",
        name=args.name,
        version=secret.version,
        stops_connections=(await _users(call)).get(args.name, []),
    )


@module.tool(kind=Kind.ADMIN, resource="vault/{name}", prepare=_prepare_remove)
async def remove(call: Call, content: Removal) -> JsonObject:
    """Erase a secret and all its earlier versions."""
    vault = call.use(Vault)
    current = vault.current.get(content.name)
    if current is None or current.version != content.version:
        raise Conflict(f"The secret {content.name} has changed since this was asked.")
    await vault.remove(call, content.name)
    return {}
