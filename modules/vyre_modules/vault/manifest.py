"""What the vault module uses, and what its tools share."""

from typing import Annotated

from pydantic import Field

from vyre_kernel.contract import (
    SECRET_NAME,
    Access,
    Args,
    Call,
    Host,
    Identity,
    Module,
    NotFound,
    Vault,
)

module = Module("vault", services={Access, Identity, Vault}, calls={"connections.list"})

SecretName = Annotated[str, Field(pattern=f"^{SECRET_NAME}$")]
Hosts = Annotated[list[Host], Field(max_length=50)]


class Named(Args):
    name: SecretName


def current_version(call: Call, name: str) -> int:
    if (version := call.use(Vault).version(name)) is None:
        raise NotFound("no such secret")
    return version
