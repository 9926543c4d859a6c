"""What the notices module stores and uses, and whose a notice is."""

from vyre_adapters.http import lasting_client
from vyre_kernel.contract import (
    About,
    Args,
    Egress,
    Gateway,
    Holds,
    Id,
    Jobs,
    Kind,
    Module,
    ModuleWork,
    NotFound,
    Row,
    Seal,
    Vault,
    roles,
)

OWN = "notices/own"

module = Module(
    "notices",
    services={About, Egress, Gateway, Holds, Jobs, Seal, Vault},
    calls={"connections.outbox", "gate.count"},
    migrations=[
        """
        -- `pending` is 0, FOR_A_HOLD or FOR_MORE. Times are in milliseconds.
        CREATE TABLE notices (
            id TEXT PRIMARY KEY, person TEXT NOT NULL, kind TEXT NOT NULL, target TEXT NOT NULL,
            words TEXT NOT NULL, settings BLOB NOT NULL, wait INTEGER NOT NULL,
            quiet INTEGER NOT NULL, pending INTEGER NOT NULL DEFAULT 0, sent INTEGER, error TEXT
        );
        CREATE INDEX notices_by_person ON notices (person);
        """
    ],
    wording={
        "notice.added": "{who} asked to be told by {kind}.",
        "notice.removed": "{who} stopped a notice.",
    },
)
# Every tool here touches only the caller's own.
module.allow([roles.MEMBER, roles.GUEST], [Kind.READ, Kind.DRAFT, Kind.WRITE, Kind.ADMIN], OWN)

module.lifespan(lasting_client)


async def notices_of(work: ModuleWork, person: str) -> list[Row]:
    return await work.db.rows("SELECT * FROM notices WHERE person = ? ORDER BY rowid", person)


class OneNotice(Args):
    id: Id


async def own_notice(work: ModuleWork, notice: str) -> Row:
    for row in await notices_of(work, work.chain.person):
        if row["id"] == notice:
            return row
    raise NotFound("no such notice of the caller's")
