"""Writing Flows, and reading them. Nothing here makes one run."""

import asyncio
from functools import cache
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from vyre_kernel.contract import (
    Access,
    Args,
    Call,
    Conflict,
    FlowDefinition,
    Flows,
    Gateway,
    Identity,
    JsonObject,
    Kind,
    Limit,
    Row,
    Rows,
    Unsound,
    filtered,
    iso_time,
    new_id,
    plan_from,
    to_json,
)
from vyre_modules.flows import outline, webhooks
from vyre_modules.flows.manifest import (
    FLOWS,
    OWN,
    Number,
    OneFlow,
    draft_of,
    find,
    is_given,
    module,
    name_of,
    the_flow,
)
from vyre_modules.flows.review import review
from vyre_modules.flows.runs import checked_input

MOST_FLOWS = 500  # For each person.
DRAFTS_KEPT = 100  # For each Flow, besides those that were ever on.
_ROWS = Rows(FLOWS, "'flows/' || id", {}, key="id")
_REVIEWING = [(Kind.READ, OWN), (Kind.READ, "agents")]


def _plain(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


class Text(Args):
    text: Annotated[str, AfterValidator(_plain)]
    """The Flow, as YAML. flows.reference describes it."""


@module.tool(kind=Kind.READ, resource=OWN, also=_REVIEWING, named_only=True)
async def check(call: Call, args: Text) -> JsonObject:
    """Find all that is wrong with a Flow, each with its line. Nothing is saved."""
    try:
        checked, pins = await review(call, args.text)
        checked.require_sound()
    except Unsound as unsound:
        return {"problems": [problem._asdict() for problem in unsound.problems]}
    name, drawn = checked.plan.definition.name, outline.outline(checked.plan)
    return {"problems": [], "name": name, "outline": drawn, "pins": pins.model_dump()}


class Draft(Text):
    after: Number | None = None
    """The version that you edited, or 0 for a new Flow. It must still be the newest."""


@module.tool(kind=Kind.WRITE, resource=OWN, also=_REVIEWING)
async def save(call: Call, args: Draft) -> JsonObject:
    """Save a Flow as the next version of its name. It does not run until a person turns it on."""
    call.refuse_secrets(to_json(args.text), "text")
    checked, _ = await review(call, args.text)
    checked.require_sound()
    defined, person = checked.plan.definition, call.chain.person
    own = "SELECT * FROM flows WHERE person = ? AND name = ?"
    flow = await call.db.row(own, person, defined.name) or await _add(call, defined.name)
    saved = {"id": flow["id"], "name": defined.name, "version": flow["newest"]}
    if flow["newest"] and (await draft_of(call, flow, None))["text"] == args.text:
        return saved
    if flow["newest"] and args.after == 0:
        raise Conflict(f"You already have a Flow named {defined.name}. Choose another name.")
    if flow["newest"] and args.after not in (None, flow["newest"]):
        raise Conflict(f"Version {flow['newest']} was saved meanwhile. Read it, and edit that.")
    number = flow["newest"] + 1
    await call.db.execute(
        "INSERT INTO flow_drafts VALUES (?, ?, ?, ?, NULL, ?)",
        *(flow["id"], number, call.chain.asker, call.now, args.text),
    )
    newest = "UPDATE flows SET newest = ?, description = ? WHERE id = ?"
    await call.db.execute(newest, number, defined.description, flow["id"])
    old = "DELETE FROM flow_drafts WHERE flow = ? AND number <= ? AND signed IS NULL"
    await call.db.execute(old, flow["id"], number - DRAFTS_KEPT)
    call.emit("flow.saved", f"{FLOWS}/{flow['id']}", name=defined.name, version=number)
    call.use(Flows).announce(call, flow["id"])
    return saved | {"version": number}


async def _add(call: Call, name: str) -> Row:
    person, flow = call.chain.person, new_id("F_")  # No name has a capital, so none is an id.
    counted = await call.db.rows("SELECT count(*) FROM flows WHERE person = ?", person)
    if counted[0][0] >= MOST_FLOWS:
        raise Limit(f"A person has at most {MOST_FLOWS} Flows. Remove one.")
    await call.use(Access).give(call, person, Kind, f"{FLOWS}/{flow}")
    add = "INSERT INTO flows VALUES (?, ?, ?, '', 0) RETURNING *"
    return (await call.db.execute(add, flow, person, name))[0]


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


class OneVersion(OneFlow):
    version: Number | None = None
    """By default the newest."""


@module.tool(kind=Kind.READ, resource=FLOWS, needs=the_flow)
async def get(call: Call, args: OneVersion) -> JsonObject:
    """Read a version of a Flow, as YAML and as an outline."""
    flow = await find(call, args.flow)
    draft, live = (
        await draft_of(call, flow, args.version),
        call.use(Flows).versions.live.get(flow["id"]),
    )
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


class Trial(Text):
    input: JsonObject = {}
    results: JsonObject = {}
    """By step id, what to pretend that a step which is not taken would give."""


@module.tool(kind=Kind.READ, resource=OWN, also=_REVIEWING, named_only=True)
async def dry_run(call: Call, args: Trial) -> JsonObject:
    """Show what a run would do. Its reads are made, as you. Nothing else is."""
    checked, _ = await review(call, args.text)
    checked.require_sound()
    plan = checked.plan
    dry = await call.use(Flows).dry_run(
        call, plan, checked_input(call, plan, args.input), args.results
    )
    steps = [step | outline.heading(outline.step_at(plan, step["path"])) for step in dry.steps]
    return {"steps": steps, "complete": dry.complete, "output": dry.output}


@module.tool(kind=Kind.READ, resource=OWN)
async def reference(call: Call, args: Args) -> JsonObject:
    """Learn to write a Flow: its JSON Schema, the events that it can follow, and examples."""
    events = {name: event.description for name, event in call.use(Flows).events().items()}
    return {
        "schema": flow_schema(),
        "events": events,
        "examples": await asyncio.to_thread(_examples),
    }


def _examples() -> list[JsonObject]:
    found = []
    for path in sorted(Path(__file__).with_name("examples").glob("*.yaml")):
        flow = plan_from({"text": (text := path.read_text()), "flows": {}}).definition
        found.append({"name": flow.name, "description": flow.description, "text": text})
    return found


@cache
def flow_schema() -> JsonObject:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | FlowDefinition.model_json_schema() | {"title": "Vyre Flow"}


@module.route("/v1/flow.schema.json", "GET")
async def published_schema(gateway: Gateway, request: Request) -> Response:
    return JSONResponse(flow_schema())
