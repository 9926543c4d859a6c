"""Checking, saving and trying out Flows. Nothing here makes one run."""

from typing import Annotated

from pydantic import AfterValidator

from vyre_kernel.contract import (
    Access,
    Args,
    Call,
    Conflict,
    Flows,
    JsonObject,
    Kind,
    Limit,
    Row,
    Unsound,
    new_id,
    to_json,
)
from vyre_modules.flows import outline
from vyre_modules.flows.manifest import (
    FLOWS,
    OWN,
    Number,
    draft_of,
    module,
)
from vyre_modules.flows.review import review
from vyre_modules.flows.runs import checked_input

MOST_FLOWS = 500  # For each person.
DRAFTS_KEPT = 100  # For each Flow, besides those that were ever on.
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
