"""What an admin signed, and whether what is installed is still that."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from vyre_adapters.packages.declaration import Declaration, differences
from vyre_adapters.packages.installed import Offer, read_declaration
from vyre_kernel.contract import Conflict, Work


class Approval(NamedTuple):
    package: str
    version: str
    digest: str  # Of its files.
    declaration: Declaration
    enabled: bool = True
    starting: bool = False  # True on the disk after a start that took the daemon down.

    @property
    def name(self) -> str:
        return self.declaration.name

    def change(self, offer: Offer, declared: Declaration, digest: str) -> str | None:
        """How the offer differs from this, if it does."""
        if (offer.package, offer.version) != (self.package, self.version):
            return (
                f"{offer.package} {offer.version} is installed,"
                f" and {self.package} {self.version} was approved."
            )
        if parts := differences(self.declaration, declared):
            return f"It differs from what was approved in {', '.join(parts)}."
        if digest != self.digest:
            return "Its files are not those that were approved."
        return None


async def approvals(work: Work) -> dict[str, Approval]:
    return {
        row["name"]: Approval(
            row["package"],
            row["version"],
            row["digest"],
            read_declaration(row["declaration"]),
            bool(row["enabled"]),
            bool(row["starting"]),
        )
        for row in await work.db.rows("SELECT * FROM approved_modules ORDER BY rowid")
    }


def the_offer(offers: Mapping[str, Sequence[Offer]], name: str) -> Offer:
    if name not in offers:
        raise Conflict(f"No package in Vyre's environment has a module named {name}.")
    offer, *others = offers[name]
    if others:
        both = " and ".join(sorted((offer.package, others[0].package)))
        raise Conflict(f"{both} both have a module named {name}. Uninstall one.")
    return offer
