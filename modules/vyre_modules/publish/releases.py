"""Going live, rolling back, retiring and erasing. A person signs each."""

from functools import partial
from typing import Annotated

from pydantic import Field

from vyre_adapters import content
from vyre_kernel.contract import Access, Call, Conflict, Content, Id, JsonObject, Kind, Row
from vyre_modules.publish import changes, sites
from vyre_modules.publish.manifest import SNAPSHOTS, module
from vyre_modules.publish.sites import OneSite, Shelf, Snapshot, the_site


class Explained(OneSite):
    reason: Annotated[str, Field(max_length=2000)] = ""
    """Why. The approver reads this."""


class GoLive(Explained):
    snapshot: Id
    """From `publish.draft`."""


class RollBack(Explained):
    snapshot: Id | None = None
    """One that has been live. By default, the one that was live last."""


class Switch(Content):
    site: str
    resource: str
    address: str | None
    snapshot: str | None  # Null takes the site down.
    sha256: str | None  # Of the list of its files, with the hash of each.
    replaces: str | None
    changes: list[changes.Change]
    unchanged: int
    reason: str


async def _switch(call: Call, args: Explained, site: Row, row: Row | None, verb: str) -> Switch:
    shelf, new = call.use(Shelf), Snapshot.of(row) if row else None
    address = shelf.require_address(args.site) if new else shelf.address(args.site)
    if site["live"] == (new and new.id):
        raise Conflict(f"That snapshot of {args.site} is live." if new else "The site is not live.")
    if new:
        await _refuse_secrets(call, new)
    old = Snapshot.of(await sites.snapshot_of(call, site, site["live"])) if site["live"] else None
    differing = await changes.between(call, old, new)
    return Switch(
        title=f"{verb} the site {args.site}",
        site=args.site,
        resource=site["resource"],
        address=address,
        snapshot=new.id if new else None,
        sha256=row["sha256"] if row else None,
        replaces=site["live"],
        changes=differing,
        unchanged=len(new.entries.keys() - {one.path for one in differing}) if new else 0,
        reason=args.reason,
    )


async def _refuse_secrets(call: Call, snapshot: Snapshot) -> None:
    """Again, since the vault may have gained a value after the snapshot was taken."""
    call.refuse_secrets("\n".join(snapshot.entries).encode(), "A file's name")
    chunks = await snapshot.everything(call)
    async for _ in content.without_secrets(call.scrubber, chunks, "The snapshot"):
        pass


async def _apply(call: Call, switch: Switch) -> JsonObject:
    shelf, new = call.use(Shelf), None
    if switch.snapshot:
        with content.reading(call):
            site = await sites.site_of(call, switch.site)
            new = Snapshot.of(await sites.snapshot_of(call, site, switch.snapshot))
            await _refuse_secrets(call, new)
    site = await sites.site_of(call, switch.site)
    now = (site["resource"], site["live"], shelf.address(switch.site))
    if now != (switch.resource, switch.replaces, switch.address):
        raise Conflict("What is live, or its address, has changed since this was asked.")
    await call.db.execute("UPDATE sites SET live = ? WHERE id = ?", switch.snapshot, site["id"])
    if new is None:
        call.emit("site.retired", site["resource"], name=switch.site)
        call.db.on_commit(partial(shelf.live.pop, switch.site, None))
        return {}
    await sites.snapshot_of(call, site, new.id)  # It may have been dropped during the check.
    await call.db.execute("UPDATE site_snapshots SET published = ? WHERE id = ?", call.now, new.id)
    older = f"""id IN (SELECT id FROM site_snapshots WHERE site = ? AND published AND id != ?
                       ORDER BY published DESC LIMIT -1 OFFSET {SNAPSHOTS - 1})"""
    await sites.drop(call, older, site["id"], new.id)
    facts = {"snapshot": new.id, "address": switch.address}
    call.emit("site.published", site["resource"], name=switch.site, **facts)
    call.db.on_commit(partial(shelf.live.__setitem__, switch.site, new))
    return facts


async def _prepare_going_live(call: Call, args: GoLive) -> Switch:
    site = await sites.site_of(call, args.site)
    row = await sites.snapshot_of(call, site, args.snapshot)
    return await _switch(call, args, site, row, "Publish")


async def _prepare_rolling_back(call: Call, args: RollBack) -> Switch:
    site = await sites.site_of(call, args.site)
    row = await call.db.row(
        """SELECT * FROM site_snapshots WHERE site = ? AND published AND id IS NOT ?
           AND id = coalesce(?, id) ORDER BY published DESC LIMIT 1""",
        *(site["id"], site["live"], args.snapshot),
    )
    if row is None:
        raise Conflict("snapshot: there is no such earlier one that has been live.")
    return await _switch(call, args, site, row, "Roll back")


async def _prepare_retiring(call: Call, args: Explained) -> Switch:
    return await _switch(call, args, await sites.site_of(call, args.site), None, "Take down")


_signed = partial(module.tool, resource="sites", needs=the_site, card="site", local=True)


@_signed(kind=Kind.SEND, prepare=_prepare_going_live)
async def go_live(call: Call, switch: Switch) -> JsonObject:
    """Ask to put a snapshot on the site's address, for anyone to see."""
    return await _apply(call, switch)


@_signed(kind=Kind.SEND, prepare=_prepare_rolling_back)
async def roll_back(call: Call, switch: Switch) -> JsonObject:
    """Ask to put an earlier snapshot back."""
    return await _apply(call, switch)


@_signed(kind=Kind.CHANGE, prepare=_prepare_retiring)
async def retire(call: Call, switch: Switch) -> JsonObject:
    """Ask to take a site down. Its snapshots stay."""
    return await _apply(call, switch)


class Erasure(Content):
    site: str
    resource: str


async def _prepare_erasure(call: Call, args: OneSite) -> Erasure:
    site = await sites.site_of(call, args.site)
    if site["live"]:
        raise Conflict(f"{args.site} is live. Retire it first.")
    title = f"Erase the site {args.site} and its snapshots for good"
    return Erasure(title=title, site=args.site, resource=site["resource"])


@_signed(kind=Kind.DELETE, prepare=_prepare_erasure, card="site_erasure")
async def erase(call: Call, erasure: Erasure) -> JsonObject:
    """Erase a site that is not live, and free its name."""
    if await _prepare_erasure(call, OneSite(site=erasure.site)) != erasure:
        raise Conflict("Another site has this name by now.")
    site = await sites.site_of(call, erasure.site)
    await sites.drop(call, "site = ?", site["id"])
    await call.db.execute("DELETE FROM sites WHERE id = ?", site["id"])
    await call.use(Access).revoke_under(call, erasure.resource)
    call.emit("site.erased", erasure.resource, name=erasure.site)
    return {}
