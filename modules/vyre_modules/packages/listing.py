"""What is installed, and what has become of it."""

import asyncio
import sys
from typing import Literal

from typing_extensions import TypedDict

from vyre_adapters.packages import installed
from vyre_adapters.packages.declaration import Declaration
from vyre_kernel.contract import Args, Call, JsonObject, Kind, NotFound, VyreError
from vyre_modules.packages.approval import Approval, approvals, the_offer
from vyre_modules.packages.hosting import Host
from vyre_modules.packages.manifest import MODULES, Named, module
from vyre_modules.packages.words import in_words

State = Literal["new", "starting", "running", "changed", "failed", "off", "unusable"]


class ModuleView(TypedDict):
    name: str
    package: str
    version: str
    summary: str
    state: State
    reason: str | None
    enabled: bool
    approvable: bool


class Modules(TypedDict):
    modules: list[ModuleView]
    python: str


Described = tuple[ModuleView, Declaration | None]


async def survey(call: Call) -> dict[str, Described]:
    approved, offers = await approvals(call), await asyncio.to_thread(installed.offers)
    names = offers.keys() | {name for name, approval in approved.items() if approval.enabled}
    host = call.use(Host)
    return {name: await _describe(host, name, offers, approved.get(name)) for name in sorted(names)}


async def _describe(
    host: Host, name: str, offers: dict[str, list[installed.Offer]], approval: Approval | None
) -> Described:
    source = offers[name][0] if name in offers else approval
    assert source is not None
    enabled = bool(approval and approval.enabled)
    declared, state, reason = None, _state(host, approval), None
    try:
        offer = the_offer(offers, name)
        declared = await asyncio.to_thread(offer.declaration)
        host.require_free(name)
        if approval and enabled:
            pins = await asyncio.to_thread(offer.pins)
            reason = approval.change(offer, declared, pins.digest)
            state, reason = ("changed", reason) if reason else (state, host.reasons.get(name))
    except VyreError as obstacle:
        state, reason = "unusable", str(obstacle)
    approvable = state in ("new", "changed", "off")
    if host.runs(name):
        state, reason = "running", reason and f"{reason} It runs as it was until Vyre restarts."
    view = ModuleView(
        name=name,
        package=source.package,
        version=source.version,
        summary=source.summary if isinstance(source, installed.Offer) else "",
        state=state,
        reason=reason,
        enabled=enabled,
        approvable=approvable,
    )
    return view, declared


def _state(host: Host, approval: Approval | None) -> State:
    """That of a usable module that is not running."""
    if approval is None:
        return "new"
    if not approval.enabled:
        return "off"
    return "failed" if approval.name in host.reasons else "starting"


@module.tool(name="modules.list", kind=Kind.READ, resource=MODULES, person_only=True)
async def list_(call: Call, args: Args) -> Modules:
    """List the modules of installed packages, each with its state and why it is not running."""
    views = [view for view, _ in (await survey(call)).values()]
    return {"modules": views, "python": sys.executable}


@module.tool(name="modules.get", kind=Kind.READ, resource=MODULES, person_only=True)
async def get(call: Call, args: Named) -> JsonObject:
    """Describe an installed module and all that it declares, without running any of it."""
    if (found := (await survey(call)).get(args.name)) is None:
        raise NotFound("no such module")
    view, declared = found
    return {**view, "declares": declared and in_words(declared)}
