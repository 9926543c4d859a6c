"""Turning a Flow on and off, and removing it."""

import asyncio
from collections.abc import Sequence

from vyre_kernel.contract import (
    Access,
    Call,
    Conflict,
    Content,
    Flows,
    JsonObject,
    Kind,
    Need,
    NotFound,
    ToolLists,
    Unsound,
    plan_from,
)
from vyre_modules.flows import outline, webhooks
from vyre_modules.flows.manifest import (
    FLOWS,
    OWN,
    OneFlow,
    OneVersion,
    draft_of,
    find,
    module,
    the_flow,
)
from vyre_modules.flows.review import Pins, review


class Activation(Content):
    flow: str
    version: int
    replaces: str | None  # The link of the version that is on.
    texts: JsonObject  # Its own, and those of the Flows that it runs. These are what runs.
    description: str
    outline: JsonObject
    changes: list[dict[str, str]]
    pins: Pins


async def _own_flow(call: Call, args: OneFlow) -> Sequence[Need]:
    """It would act as whoever turns it on, and its person would read what they may."""
    if (await find(call, args.flow))["person"] != call.chain.person:
        raise NotFound("only its own person turns a Flow on")
    return [*await the_flow(call, args), Need(Kind.ADMIN, OWN)]


async def _prepare(call: Call, args: OneVersion) -> Activation:
    flow = await find(call, args.flow)
    draft = await draft_of(call, flow, args.version)
    live = call.use(Flows).versions.live.get(flow["id"])
    checked, pins = await review(call, draft["text"])
    checked.require_sound()
    texts, name = checked.plan.texts(), flow["name"]
    return Activation(
        title=f"Turn on the Flow {name}, version {draft['number']}",
        flow=flow["id"],
        version=draft["number"],
        replaces=live.link if live else None,
        texts=texts,
        description=checked.plan.definition.description,
        outline=outline.outline(checked.plan),
        changes=await asyncio.to_thread(outline.changes, live.texts, texts, name) if live else [],
        pins=pins,
    )


@module.tool(kind=Kind.ADMIN, resource=FLOWS, needs=_own_flow, prepare=_prepare, card="flow")
async def turn_on(call: Call, content: Activation) -> JsonObject:
    """Let a version of your Flow run as you, with just the tools that it names."""
    flow, engine = await find(call, content.flow), call.use(Flows)
    signed, live = plan_from(content.texts), engine.versions.live.get(content.flow)
    try:
        checked, pins = await review(call, signed.text, signed.flows)
        checked.require_sound()
    except Unsound as unsound:
        raise Conflict(f"Something that it uses has changed: {unsound}") from None
    changed = [name for name, value in pins if value != getattr(content.pins, name)]
    if changed:
        raise Conflict(f"Its {changed[0]} have changed since this was asked. Revise the request.")
    if (live.link if live else None) != content.replaces:
        raise Conflict("It was turned on or off since this was asked. Revise the request.")
    agents = {
        one.id: {"version": one.version, "tools": call.use(ToolLists).of(one.id)}
        for one in pins.helpers
        if one.version
    }
    await engine.versions.turn_on(
        call, content.flow, checked, pins.tools, pins.names(), content.version, agents
    )
    await call.db.execute(
        """INSERT INTO flow_drafts VALUES (?1, ?2, ?3, ?4, ?4, ?5)
           ON CONFLICT DO UPDATE SET signed = ?4""",
        *(content.flow, content.version, call.chain.person, call.now, signed.text),
    )
    result: JsonObject = {"id": content.flow, "version": content.version}
    if signed.definition.trigger.webhook:
        result["webhook"] = await webhooks.open_for(call, flow)
    return result


@module.tool(kind=Kind.WRITE, resource=FLOWS, needs=the_flow, person_only=True)
async def turn_off(call: Call, args: OneFlow) -> JsonObject:
    """Let no further run start. Those under way go on until you cancel them."""
    await call.use(Flows).versions.turn_off(call, (await find(call, args.flow))["id"])
    return {}


class Removal(Content):
    flow: str
    effect: str


async def _prepare_removal(call: Call, args: OneFlow) -> Removal:
    flow = await find(call, args.flow)
    effect = "Its unfinished runs are cancelled. Its versions and all its runs are erased."
    return Removal(title=f"Remove the Flow {flow['name']}", flow=flow["id"], effect=effect)


@module.tool(
    kind=Kind.DELETE,
    resource=FLOWS,
    needs=the_flow,
    prepare=_prepare_removal,
    local=True,
    person_only=True,
    card="flow_removal",
)
async def remove(call: Call, content: Removal) -> JsonObject:
    """Erase a Flow with its versions and runs. Copies that other Flows have pinned stay."""
    flow = await find(call, content.flow)
    await call.use(Flows).versions.remove(call, content.flow)
    await webhooks.close_for(call, content.flow)
    await call.use(Access).revoke_under(call, f"{FLOWS}/{content.flow}")
    await call.db.execute("DELETE FROM flow_drafts WHERE flow = ?", content.flow)
    await call.db.execute("DELETE FROM flows WHERE id = ?", content.flow)
    call.emit("flow.removed", f"{FLOWS}/{flow['id']}", name=flow["name"])
    return {}
