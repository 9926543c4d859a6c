"""Explains a decision from the log alone: its outcome, and what each link had at that time."""

from collections.abc import Iterable
from typing import Literal

import msgspec
from typing_extensions import TypedDict

from vyre_kernel.contract import (
    SELF,
    Access,
    Args,
    Call,
    Event,
    Grant,
    Id,
    Identity,
    Kind,
    Log,
    Need,
    NotFound,
    Tool,
    Toolbox,
    iso_time,
    roles,
)
from vyre_modules.rules.manifest import module

Answer = Literal["allows", "asks", "depends", "refuses", "passes", "unknown"]

_OUTCOMES = {
    "call.allowed": "allowed",
    "call.asked": "held",
    "call.denied": "denied",
    "call.failed": "failed",
}
_PASSING = {roles.DEVICE, roles.SESSION, roles.MODULE}
_EVENTS = 50  # A decision's own record comes first among its events.


class Decision(Args):
    decision: Id
    """Its id, from a reply, a request or the log."""


class LinkView(TypedDict):
    id: str
    kind: str
    name: str
    answer: Answer
    because: str


class Explanation(TypedDict):
    decision: str
    time: str
    tool: str | None
    resource: str
    outcome: str
    reason: str | None
    hold: str | None
    links: list[LinkView]


@module.tool(kind=Kind.READ, resource="decisions", person_only=True)
async def why(call: Call, args: Decision) -> Explanation:
    """Explain a decision link by link. Only those who read the log see refusals, or others'."""
    events = [Event.read(*row) for row in await call.use(Log).of_decision(args.decision, _EVENTS)]
    event = next((event for event in events if event.type in _OUTCOMES), None)
    reads_log = call.may(Need(Kind.READ, "log"))
    if event is None:
        raise NotFound("no such decision")
    if not reads_log and (event.type == "call.denied" or event.chain.person != call.chain.person):
        raise NotFound("the decision is a refusal, or someone else's")

    data, identity = event.data or {}, call.use(Identity)
    tool = call.use(Toolbox).by_name.get(data.get("tool", ""))
    links: list[LinkView] = []
    for link in identity.describe(event.chain.links):
        answer, because = await _explain(call, event, tool, link["id"])
        if not reads_log and link["kind"] == "person" and link["id"] != call.chain.person:
            because = "What another person was given is not shown."
        links.append(
            LinkView(
                id=link["id"], kind=link["kind"], name=link["name"], answer=answer, because=because
            )
        )
    reason = data.get("why") or data.get("error", {}).get("message")
    for view in links:
        reason = reason and reason.replace(view["id"], view["name"])
    holds = (one.resource for one in events if one.type in ("hold.prepared", "call.repeated"))
    return {
        "decision": event.decision,
        "time": iso_time(event.time),
        "tool": data.get("tool"),
        "resource": event.resource,
        "outcome": _OUTCOMES[event.type],
        "reason": reason,
        "hold": next((one.removeprefix("holds/") for one in holds if one[:6] == "holds/"), None),
        "links": links,
    }


async def _earlier(call: Call, event: Event, kind: str, about: Iterable[str]) -> list[Event]:
    """A long call is logged when it ends, so what changed while it ran is left out."""
    rows = await call.use(Log).changes(kind, event.seq, about)
    return [one for row in rows if (one := Event.read(*row)).time <= event.time]


async def _roles_then(call: Call, event: Event, link: str) -> list[str] | None:
    kind, resource = link.partition(":")[0], [f"principals/{link}"]
    if kind == "module":
        return [roles.MODULE]
    saved = await _earlier(call, event, f"{kind}.changed", resource)
    saved = saved or await _earlier(call, event, f"{kind}.added", resource)
    return saved[-1].data["roles"] if saved and saved[-1].data else None


async def _grants_then(call: Call, event: Event, subjects: list[str]) -> list[Grant]:
    added = await _earlier(call, event, "grant.added", subjects)
    grants = {one.resource: msgspec.convert(one.data["grant"], Grant) for one in added if one.data}
    for removal in await _earlier(call, event, "grant.removed", grants):
        del grants[removal.resource]
    declared = call.use(Access).policy.of_people.values()
    of_roles = [grant for grant in declared if grant.id.startswith("role:")]
    return [
        grant
        for grant in (*of_roles, *grants.values())
        if grant.subject in subjects and (grant.expires is None or grant.expires > event.time)
    ]


async def _explain(call: Call, event: Event, tool: Tool | None, link: str) -> tuple[Answer, str]:
    held = await _roles_then(call, event, link)
    if held and _PASSING.intersection(held):
        return "passes", "It narrows nothing by itself."
    if held is None or event.data is None:
        return "unknown", "That part of the log has been erased."
    if tool is None:
        return "unknown", "There is no such tool now."
    if await _earlier(call, event, f"{link.partition(':')[0]}.revoked", [f"principals/{link}"]):
        return "refuses", "It had been revoked."
    if tool.for_people and not link.startswith("person:"):
        return "refuses", f"{tool.name} is for people only."

    grants = await _grants_then(call, event, [*held, link])
    if not event.chain.by_module and not _covering(grants, *tool.listing[:2]):
        return "refuses", f"{tool.name} was not among its tools."
    # A call that is refused before its arguments are read has no resource of its own.
    resource = tool.reach if event.resource == "tools" else event.resource
    if covering := _covering(grants, tool.kind, resource):
        best = min(covering, key=lambda grant: (bool(grant.conditions), grant.effect == "ask"))
        return _judge(call, event, best, tool.kind)
    if event.type == "call.allowed":
        return "allows", "The tool gave only what it had grants for."
    return "refuses", f"No role or grant gave {tool.kind} on {resource}."


def _covering(grants: list[Grant], action: str, resource: str) -> list[Grant]:
    return [
        grant
        for grant in grants
        if action in grant.actions
        and (not grant.resource or f"{resource}/".startswith(f"{grant.resource}/"))
    ]


def _judge(call: Call, event: Event, grant: Grant, action: str) -> tuple[Answer, str]:
    kind = grant.subject.partition(":")[0]
    source = "A grant"
    if kind in ("role", "group"):
        source = f"The {kind} {call.use(Identity).describe([grant.subject])[0]['name']}"
    verb = "asking to " * (grant.effect == "ask") + action
    terms = " and ".join(
        f"they are its {attribute}" if value == SELF else f"{attribute} is {value}"
        for attribute, value in grant.conditions.items()
    )
    where = f", where {terms}" if terms else ""
    words = f"{source} gave {verb} on {grant.resource or 'everything'}{where}."
    if terms and event.type in ("call.denied", "call.failed"):
        return "depends", words  # The log does not keep the attributes.
    return "asks" if grant.effect == "ask" else "allows", words
