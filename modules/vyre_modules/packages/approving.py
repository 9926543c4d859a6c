"""Approving a module, trying it again, and switching it off."""

import asyncio

from vyre_adapters.packages import installed
from vyre_adapters.packages.declaration import Declaration, differences
from vyre_kernel.contract import (
    After,
    Call,
    Conflict,
    Content,
    JsonObject,
    Kind,
    NotFound,
    from_json,
    to_json,
)
from vyre_modules.packages.approval import Approval, approvals, the_offer
from vyre_modules.packages.hosting import Host
from vyre_modules.packages.manifest import MODULES, Named, module
from vyre_modules.packages.words import in_words


class Loading(Content):
    package: str
    version: str
    digest_of_files: str
    words: JsonObject
    declaration: JsonObject
    replaces: str | None = None
    changes: list[str] | None = None


def _installed(name: str) -> tuple[installed.Offer, Declaration, str]:
    offer = the_offer(installed.offers(), name)
    return offer, offer.declaration(), offer.pins().digest


async def _require_free(call: Call, name: str) -> None:
    call.use(Host).require_free(name)
    if any(one["name"] == name for one in (await call.call("connections.list", {}))["connections"]):
        raise Conflict(f"The name {name} is taken by a connection.")


async def _prepare(call: Call, args: Named) -> Loading:
    offer, declared, digest = await asyncio.to_thread(_installed, args.name)
    await _require_free(call, args.name)
    earlier = (await approvals(call)).get(args.name)
    return Loading(
        title=f"Run the module {args.name}",
        package=offer.package,
        version=offer.version,
        digest_of_files=digest,
        words=in_words(declared),
        declaration=from_json(to_json(declared)),
        replaces=f"{earlier.package} {earlier.version}" if earlier else None,
        changes=differences(earlier.declaration, declared) if earlier else None,
    )


def _follow(call: Call, name: str) -> After:
    host = call.use(Host)

    async def finish() -> JsonObject:
        await asyncio.shield(host.follow(name, call.chain))
        if reason := host.reasons.get(name):
            return {"name": name, "state": "failed", "reason": reason}
        return {"name": name, "state": "running" if host.runs(name) else "off"}

    return After(finish)


@module.tool(name="modules.approve", kind=Kind.ADMIN, resource=MODULES, prepare=_prepare)
async def approve(call: Call, content: Loading) -> After:
    """Let a package's module run inside the daemon, as it declares. It starts at once."""
    stored = to_json(content.declaration)
    declared = installed.read_declaration(stored)
    signed = Approval(content.package, content.version, content.digest_of_files, declared)
    name = signed.name
    if change := signed.change(*await asyncio.to_thread(_installed, name)):
        raise Conflict(change)
    await _require_free(call, name)
    await call.db.execute(
        "REPLACE INTO approved_modules VALUES (?, ?, ?, ?, ?, 1, 0)",
        *(name, signed.package, signed.version, signed.digest, stored),
    )
    facts = {"name": name, "package": signed.package, "version": signed.version}
    call.emit("module.approved", f"{MODULES}/{name}", **facts, digest=signed.digest)
    return _follow(call, name)


@module.tool(name="modules.retry", kind=Kind.WRITE, resource=MODULES, person_only=True)
async def retry(call: Call, args: Named) -> After:
    """Try again to start an approved module that failed."""
    if (approval := (await approvals(call)).get(args.name)) is None:
        raise NotFound("no such approved module")
    if not approval.enabled:
        raise Conflict(f"It is off. Switch it on with `vyre module approve {args.name}`.")
    if args.name not in call.use(Host).reasons:
        raise Conflict(f"{args.name} has not failed.")
    await _require_free(call, args.name)
    return _follow(call, args.name)


@module.tool(name="modules.disable", kind=Kind.WRITE, resource=MODULES, person_only=True)
async def disable(call: Call, args: Named) -> After:
    """Switch a module off at once. Its data stay, and switching it on needs a new approval."""
    off = "UPDATE approved_modules SET enabled = 0 WHERE name = ? RETURNING 1"
    if not await call.db.execute(off, args.name):
        raise NotFound("no such approved module")
    call.emit("module.disabled", f"{MODULES}/{args.name}", name=args.name)
    call.db.anchored = True
    return _follow(call, args.name)
