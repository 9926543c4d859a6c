"""The domain that sites lie under."""

from dataclasses import replace
from functools import partial

from vyre_kernel.contract import Args, Call, Conflict, Content, Host, Invalid, JsonObject, Kind
from vyre_modules.publish.manifest import DOMAIN, module
from vyre_modules.publish.sites import Shelf


class NewDomain(Args):
    domain: Host | None = None
    """Each site is at NAME.domain. Leave it out to go back to the default."""


class Moving(Content):
    domain: str | None
    live_sites_move_to: list[str]


async def _prepare(call: Call, args: NewDomain) -> Moving:
    shelf = call.use(Shelf)
    if args.domain and (shelf.overlaps(args.domain) or not args.domain[-1].isalpha()):
        raise Invalid(
            "domain: give a name that is not the app's, and lies neither beneath nor above it,"
            " such as example-sites.com"
        )
    moved, live = replace(shelf, domain=args.domain), "SELECT name FROM sites WHERE live NOTNULL"
    return Moving(
        title=f"Serve sites under {args.domain or 'the default name'}",
        domain=args.domain,
        live_sites_move_to=sorted(moved.require_address(r[0]) for r in await call.db.rows(live)),
    )


@module.tool(kind=Kind.ADMIN, resource=DOMAIN, prepare=_prepare)
async def set_domain(call: Call, moving: Moving) -> JsonObject:
    """Choose the domain that sites are served under. Live sites move to it."""
    if await _prepare(call, NewDomain(domain=moving.domain)) != moving:
        raise Conflict("Other sites are live by now.")
    await call.db.execute("UPDATE site_domain SET name = ?", moving.domain)
    call.emit("domain.changed", DOMAIN, name=moving.domain or "the default")
    call.db.on_commit(partial(setattr, call.use(Shelf), "domain", moving.domain))
    return {}
