"""What every type of connection has in common. `catalogue` lists the types."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal, NamedTuple, Self

from pydantic import Field

from vyre_kernel.contract import PLACEHOLDER, Args, Kind, Line, limits

USE_THE_VAULT = "keep it in the vault, and write {{vault:NAME}} here"
MAIN = "main"  # The endpoint that acts go to.
TOOL_NAME_LENGTH = 50  # With its connection's name and the dot.
# What can leave with nobody reading it is kept small.
UNREAD_BYTES = {Kind.READ: 8 * limits.KIB, Kind.DRAFT: 256 * limits.KIB}

Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_-]{0,31}$")]
OperationName = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,47}$")]
OperationKind = Literal["read", "draft", "change", "send", "spend", "delete"]
Short = Annotated[Line, Field(max_length=2000)]


class Named(Args):
    name: Name


def named_in(*texts: str | None) -> frozenset[str]:
    return frozenset(name for text in texts for name in PLACEHOLDER.findall(text or ""))


class Endpoint(NamedTuple):
    """A server that a connection reaches, and the secrets that go there."""

    host: str
    port: int
    secrets: frozenset[str]


class Settings(Args):
    family: ClassVar[str]  # Its resources lie under `connections/FAMILY`.

    name: Name
    type: str
    accounts: Literal["shared", "personal"] = "shared"
    """One login for all who may use it, or each person links their own."""
    private: bool = False
    """Whether its host names may lead to addresses on a private network."""
    preset: Name | None = None
    """The preset that it was made from."""

    def endpoints(self) -> dict[str, Endpoint]:
        """Each gets a channel, for reads and drafts."""
        return {}

    def typed_secrets(self) -> frozenset[str]:
        """The secrets that each person gives when they link their account."""
        return self._all_secrets() if self.accounts == "personal" else frozenset()

    def own_secrets(self) -> frozenset[str]:
        """The secrets that belong to an account, and have no name in the vault."""
        return self.typed_secrets()

    def shared_secrets(self) -> frozenset[str]:
        return self._all_secrets() - self.own_secrets()

    def asks(self) -> tuple[str, ...]:
        """What a person says of their account when they link it, besides its secrets."""
        return ()

    def for_account(self, details: Mapping[str, str | bool]) -> Self:
        """These settings, completed with what was said when an account was linked."""
        return self

    def login_terms(self) -> object:
        """What people agreed to when they linked their accounts. A change unlinks them."""
        return self.accounts, self.private, self.endpoints(), self.asks()

    def _all_secrets(self) -> frozenset[str]:
        return frozenset(name for place in self.endpoints().values() for name in place.secrets)
