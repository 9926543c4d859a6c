"""Sites and their snapshots, their addresses, and what is live."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple
from urllib.parse import urlsplit

import msgspec
from pydantic import Field

from vyre_kernel.contract import (
    About,
    Args,
    Blobs,
    Call,
    Chain,
    Conflict,
    Front,
    ModuleWork,
    Need,
    NotFound,
    Row,
    host_of,
)
from vyre_modules.publish.manifest import module

# Browsers lead such a name to this machine. Its final dot keeps it from lying beneath `localhost`.
LOCAL_DOMAIN = "sites.localhost."

SiteName = Annotated[str, Field(pattern=r"^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$")]


class Entry(msgspec.Struct, frozen=True, array_like=True):
    start: int
    size: int
    sha256: str


class Snapshot(NamedTuple):
    id: str
    blob: str
    entries: dict[str, Entry]

    @classmethod
    def of(cls, row: Row) -> "Snapshot":
        entries = msgspec.json.decode(row["entries"], type=dict[str, Entry])
        return cls(row["id"], row["blob"], entries)

    async def open(
        self, work: ModuleWork, path: str, span: range | None = None
    ) -> AsyncIterator[bytes]:
        entry = self.entries[path]
        span = range(entry.size) if span is None else span
        start, end = entry.start + span.start, entry.start + min(span.stop, entry.size)
        return await work.use(Blobs).open(work, self.blob, f"snapshots/{self.id}", start, end)

    async def everything(self, work: ModuleWork) -> AsyncIterator[bytes]:
        return await work.use(Blobs).open(work, self.blob, f"snapshots/{self.id}")


class Preview(NamedTuple):
    chain: Chain
    site: str
    snapshot: str
    expires: int


@dataclass
class Shelf:
    """What is served. Replacing an entry of `live` is the switch from one snapshot to the next."""

    front: Front
    domain: str | None
    live: dict[str, Snapshot]
    previews: dict[str, Preview] = field(default_factory=dict)

    def overlaps(self, domain: str) -> bool:
        """Whether a name under `domain` could be the app's, or lie beneath or above it."""
        return any(
            f".{domain}".endswith(f".{host}") or host.endswith(f".{domain}")
            for host in (*map(host_of, self.front.addresses), "localhost")
        )

    def suffix(self) -> str | None:
        """None if sites have nowhere to be. The app may have moved since the domain was set."""
        if self.domain:
            return None if self.overlaps(self.domain) else self.domain
        return LOCAL_DOMAIN if self.front.configured.startswith("http://") else None

    def address(self, site: str) -> str | None:
        if (suffix := self.suffix()) is None:
            return None
        if self.domain:
            return f"https://{site}.{suffix}/"
        return f"http://{site}.{suffix}:{urlsplit(self.front.configured).port or 80}/"

    def require_address(self, site: str) -> str:
        if (address := self.address(site)) is None:
            raise Conflict(
                "Sites have no domain apart from the app's. An admin sets one with"
                " `vyre publish domain`."
            )
        return address


@module.lifespan
async def _shelf(work: ModuleWork) -> AsyncIterator[Shelf]:
    ((domain,),) = await work.db.rows("SELECT name FROM site_domain")
    live = "SELECT name, one.* FROM sites JOIN site_snapshots AS one ON one.id = live"
    served = {row["name"]: Snapshot.of(row) for row in await work.db.rows(live)}
    yield Shelf(work.use(About).front, domain, served)


class OneSite(Args):
    site: SiteName
    """Its name, which begins its address: small letters, digits and hyphens."""


async def site_named(call: Call, name: str) -> Row | None:
    return await call.db.row("SELECT *, 'sites/' || id AS resource FROM sites WHERE name = ?", name)


async def site_of(call: Call, name: str) -> Row:
    if (site := await site_named(call, name)) is None:
        raise NotFound("no such site")
    return site


async def the_site(call: Call, args: OneSite) -> Sequence[Need]:
    return [Need(call.tool.kind, (await site_of(call, args.site))["resource"])]


async def snapshot_of(call: Call, site: Row, snapshot: str) -> Row:
    one = "SELECT * FROM site_snapshots WHERE site = ? AND id = ?"
    if (row := await call.db.row(one, site["id"], snapshot)) is None:
        raise Conflict(f"snapshot: {site['name']} has no such snapshot. Make a new one.")
    return row


async def drop(call: Call, test: str, *parameters: object) -> None:
    gone = f"DELETE FROM site_snapshots WHERE {test} RETURNING id"
    for (snapshot,) in await call.db.execute(gone, *parameters):
        await call.use(Blobs).erase(call, f"snapshots/{snapshot}")
