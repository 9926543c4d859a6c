"""Checks a Flow, and works out all that turning it on would pin."""

from collections.abc import Mapping

from vyre_kernel.contract import (
    Args,
    Call,
    FlowCheck,
    FlowPlan,
    Flows,
    Invalid,
    JsonObject,
    NotFound,
    Toolbox,
)
from vyre_modules.flows import questions

_NAMED = {"task": ("assignee", "checker"), "ask": ("to",)}


class Helper(Args):
    """An agent or a person, as a step names them."""

    step: str
    field: str
    written: str
    id: str
    name: str
    version: int | None = None


class Pins(Args):
    tools: dict[str, str]  # Each with its kind.
    reach: list[str]
    events: list[str]
    helpers: list[Helper]
    connections: dict[str, str]  # Each with its revision.

    def names(self) -> dict[str, dict[str, dict[str, str]]]:
        found: dict[str, dict[str, dict[str, str]]] = {}
        for one in self.helpers:
            found.setdefault(one.step, {}).setdefault(one.field, {})[one.written] = one.id
        return found


async def review(
    call: Call, text: str, flows: Mapping[str, FlowPlan] | None = None
) -> tuple[FlowCheck, Pins]:
    """`flows` are those that it may run: by default the person's own that are on."""
    engine, known = call.use(Flows), call.use(Toolbox).by_name
    if flows is None:
        own = (one for one in engine.versions.live.values() if one.person == call.chain.person)
        flows = {version.plan.definition.name: version.plan for version in own}
    checked = engine.check(call, text, flows)
    tools, helpers = set(checked.tools), list[Helper]()
    for use in checked.uses:
        try:
            if use.kind == "call" and use.tool == questions.ERRAND.tool:
                raise Invalid("Write this as an `ask` step, which waits for the answer.")
            resolved = await _resolve(call, use.kind, use.fields)
        except Invalid as error:
            checked.report(use.line, str(error))
            continue
        tools.update(resolved.get("tools", ()))
        for field in _NAMED.get(use.kind, ()):
            if found := resolved.get(field):
                helper = Helper(step=use.kind, field=field, written=use.fields[field], **found)
                if helper not in helpers:
                    helpers.append(helper)
    tools = {name for name in tools if not (known[name].for_people or known[name].internal)}
    return checked, Pins(
        tools={name: known[name].kind.value for name in sorted(tools)},
        reach=sorted({known[name].reach for name in tools}),
        events=sorted(checked.events),
        helpers=helpers,
        connections=await _connections(call, checked, tools),
    )


async def _resolve(call: Call, kind: str, fields: JsonObject) -> JsonObject:
    """Whom each field names, and the `tools` that those need of the Flow."""
    named = {field: fields[field] for field in _NAMED.get(kind, ()) if fields.get(field)}
    fixed = {field: name for field, name in named.items() if _is_fixed(name)}
    if kind == "ask" and fixed:
        person = questions.addressee(call, fixed["to"])
        return {"to": {"id": person.id, "name": person.name}}
    if kind != "task":
        return {}
    if loose := named.keys() - fixed.keys():
        raise Invalid(f"{min(loose)}: write a name. It is signed, so it cannot be worked out.")
    uses = {name: bool(fields.get(name)) for name in ("record", "merge")}
    found = await call.call("tasks.needs", fixed | uses)
    return {"tools": found["tools"], **{field: found[field] for field in fixed}}


async def _connections(call: Call, checked: FlowCheck, tools: set[str]) -> dict[str, str]:
    """Those whose own tools it has, and those that it sends mail through."""
    mails = [use for use in checked.uses if use.tool == "gate.request"]
    reaches = (call.use(Toolbox).by_name[name].reach for name in tools)
    if not any(reach.startswith("connections/") for reach in reaches):
        return {}
    try:
        listed = (await call.call("connections.list", {}))["connections"]
    except NotFound:  # A rule may forbid it.
        listed = []
    senders = {one["name"] for one in listed if "gate.request" in one["tools"]}
    vias = {use.fields["via"]: use.line for use in mails if _is_fixed(use.fields.get("via"))}
    # An agent is shown only the connections that it may use itself, so it cannot tell.
    unknown = set() if call.chain.delegated else vias.keys() - senders
    for name in unknown:
        known = ", ".join(sorted(senders)) or "none"
        checked.report(vias[name], f"via: you can send through no {name[:60]}. There are: {known}.")
    return {
        one["name"]: one["revision"]
        for one in listed
        if one["name"] in vias or (tools - {"gate.request"}).intersection(one["tools"])
    }


def _is_fixed(value: object) -> bool:
    return isinstance(value, str) and "${{" not in value
