"""What the module declares, and the settings of a public name."""

from vyre_adapters.web_addresses import read_address
from vyre_kernel.contract import (
    About,
    Args,
    Egress,
    Front,
    Gateway,
    Identity,
    Kind,
    Module,
    Passkeys,
    Seal,
    roles,
)

module = Module(
    "expose",
    services={About, Egress, Front, Gateway, Identity, Passkeys, Seal},
    calls={"publish.list"},
    wording={
        "address.added": "{who} made Vyre reachable at {name}.",
        "address.removed": "{who} stopped serving {name}.",
        "address.adopted": "Links now lead to {name}.",
        "certificate.issued": "A certificate for {name} was issued.",
    },
    migrations=[
        """
        -- `adopted` is when an owner or admin first had a passkey for it.
        CREATE TABLE exposures (
            name TEXT PRIMARY KEY, settings BLOB NOT NULL, person TEXT NOT NULL,
            added INTEGER NOT NULL, adopted INTEGER
        );
        """
    ],
)

NAMES, MINE = "expose/names", "expose/mine"
MOST_NAMES = 4

module.allow(roles.RESTRICTED, [Kind.READ], MINE)
module.allow([roles.AUDITOR], [Kind.READ], NAMES)


class Exposure(Args):
    name: str
    url: str
    relay: str | None
    ports: list[int]  # Of this machine, if there is no relay: for TLS, then for challenges.
    authority: str | None  # Without one there is no certificate, and only devices are served.
    ca: str | None

    @property
    def place(self) -> tuple[str, int]:
        """Where a device connects."""
        address = read_address(f"https://{self.relay}" if self.relay else self.url)
        return address.host, address.port

    def channel(self, to: str) -> str:
        return f"expose/{self.name}/{to}"
