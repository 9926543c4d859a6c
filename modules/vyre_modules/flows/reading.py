"""Listing Flows, and reading and comparing their versions."""

import asyncio

from vyre_kernel.contract import (
    Args,
    Call,
    Flows,
    Identity,
    JsonObject,
    Kind,
    Row,
    Rows,
    filtered,
    iso_time,
    plan_from,
)
from vyre_modules.flows import outline, webhooks
from vyre_modules.flows.manifest import (
    FLOWS,
    Number,
    OneFlow,
    OneVersion,
    draft_of,
    find,
    is_given,
    module,
    name_of,
    the_flow,
)

_ROWS = Rows(FLOWS, "'flows/' || id", {}, key="id")


def _view(call: Call, flow: Row) -> JsonObject:
    engine = call.use(Flows)
    live = engine.versions.live.get(flow["id"])
    return {
        **{field: flow[field] for field in ("id", "name", "description", "newest")},
        "person": name_of(call, flow["person"]),
        "yours": flow["person"] == call.chain.person,
        "on": live and live.pins.number,
        "trigger": live and outline.trigger_words(live.trigger),
        "next": iso_time(live.due) if live and live.due else None,
        "lost": engine.lost(live) if live else [],
    }


@module.tool(kind=Kind.READ, resource=FLOWS, needs=filtered)
async def list_(call: Call, args: Args) -> JsonObject:
    """List Flows. `on` is the version that runs, and `lost` what that version no longer has."""
    visible = call.readable(_ROWS)
    rows = await call.db.rows(
        f"SELECT * FROM flows WHERE {visible.sql} ORDER BY person != ?, name",
        *(*visible.parameters, call.chain.person),
    )
    return {"flows": [_view(call, flow) for flow in rows]}


@module.tool(kind=Kind.READ, resource=FLOWS, needs=the_flow)
async def get(call: Call, args: OneVersion) -> JsonObject:
    """Read a version of a Flow, as YAML and as an outline."""
    flow = await find(call, args.flow)
    draft = await draft_of(call, flow, args.version)
    live = call.use(Flows).versions.live.get(flow["id"])
    is_live = live and live.pins.number == draft["number"]
    plan = live.plan if live and is_live else plan_from({"text": draft["text"], "flows": {}})
    return {
        **_view(call, flow),
        "version": draft["number"],
        "text": draft["text"],
        "outline": outline.outline(plan),
        "inputs": live.plan.definition.inputs if live else {},
        "tools": live.pins.tools if live else [],
        "newer_agents": _newer_agents(call, live.link) if live else [],
        "webhook": webhooks.view(call, live) if live and live.trigger.webhook else None,
        "may_read_runs": is_given(call, Kind.READ, flow["id"]),
        "may_start": is_given(call, Kind.WRITE, flow["id"]),
    }


def _newer_agents(call: Call, link: str) -> list[str]:
    """The names of those that have changed since this version pinned them."""
    known = call.use(Identity).principals
    return [
        known[agent].name
        for agent, pin in known[link].details["agents"].items()
        if known[agent].details["version"] != pin["version"]
    ]


@module.tool(kind=Kind.READ, resource=FLOWS, needs=the_flow)
async def versions(call: Call, args: OneFlow) -> JsonObject:
    """List a Flow's versions, newest first, with who saved each and when it was last turned on."""
    flow = await find(call, args.flow)
    listed = "SELECT number, author, saved, signed FROM flow_drafts WHERE flow = ? ORDER BY 1 DESC"
    return {
        "versions": [
            {
                "version": number,
                "author": name_of(call, author),
                "saved": iso_time(saved),
                "turned_on": iso_time(signed),
            }
            for number, author, saved, signed in await call.db.rows(listed, flow["id"])
        ]
    }


class TwoVersions(OneVersion):
    against: Number | None = None
    """By default the version before it."""


@module.tool(kind=Kind.READ, resource=FLOWS, needs=the_flow)
async def diff(call: Call, args: TwoVersions) -> JsonObject:
    """Compare two versions of a Flow."""
    flow = await find(call, args.flow)
    new = await draft_of(call, flow, args.version)
    before = "SELECT * FROM flow_drafts WHERE flow = ? AND number < ? ORDER BY number DESC LIMIT 1"
    old = await call.db.row(before, flow["id"], new["number"])
    if args.against:
        old = await draft_of(call, flow, args.against)
    earlier = {"text": old["text"], "flows": {}} if old else None
    later = {"text": new["text"], "flows": {}}
    files = await asyncio.to_thread(outline.changes, earlier, later, flow["name"])
    return {"version": new["number"], "against": old and old["number"], "files": files}
