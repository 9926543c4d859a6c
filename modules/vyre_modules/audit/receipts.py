"""Gathers the events that prove an approved act. `spec/receipts.md` defines the file."""

import json
from collections.abc import Sequence

from vyre_adapters.content import once
from vyre_kernel.contract import (
    Args,
    Call,
    Conflict,
    Download,
    Event,
    Holds,
    Id,
    JsonObject,
    Kind,
    Log,
    Need,
    from_json,
)
from vyre_modules.audit.index import END, Index, Query
from vyre_modules.audit.manifest import module

_OUTCOMES = ("hold.done", "hold.settled_done", "hold.doubted")
_FIRST_OF_AN_APPROVAL = 5  # Its proof comes before the events of the holds that it signs.


class OneHold(Args):
    id: Id
    """The request's id."""


async def _the_hold(call: Call, args: OneHold) -> Sequence[Need]:
    return [await call.use(Holds).need(call, Kind.READ, args.id)]


@module.tool(
    name="receipts.get", kind=Kind.READ, resource="holds", needs=_the_hold, person_only=True
)
async def get(call: Call, args: OneHold) -> Download:
    """Download the proof of an approved act: its words, who signed them, and what became of it."""
    hold, resource = await call.use(Holds).get(call, args.id), f"holds/{args.id}"
    if from_json(hold["content"]).get("erased"):
        raise Conflict("This request has been erased, so it has no receipt.")
    if hold["state"] not in ("done", "unknown"):
        raise Conflict(f"This request is {hold['state']}. It has a receipt only once it has run.")
    outcome = (await _events(call, resource, _OUTCOMES))[0]
    approvals = await _events(call, resource, ["hold.approved"])
    if not approvals or _facts(approvals[0])["round"] != hold["round"]:
        raise Conflict("The log has no approval of this request, so it has no receipt.")
    asked = (await _events(call, resource, ["hold.prepared"]))[-1]
    signings = await _events(call, resource, ["hold.signed"])

    log = call.use(Log)
    size, note = await log.publish()

    async def logged(event: Event, with_data: bool = True) -> JsonObject:
        ((body, data),) = await log.after(event.seq - 1, 1)
        path = [node.hex() for node in await log.inclusion(event.seq, size)]
        return {"event": body.decode(), "path": path} | (
            {"data": data.decode()} if with_data else {}
        )

    signatures = []
    for person in _facts(approvals[0])["signers"]:
        signing = next(event for event in signings if event.chain.person == person)
        parts = await _signature(call, person, signing)
        signatures.append({name: await logged(event) for name, event in parts.items()})
    receipt = {
        "format": "vyre.receipt.v1",
        "content": hold["content"].decode(),
        "asked": await logged(asked, with_data=False),  # Its data may be an earlier wording.
        "signatures": signatures,
        "approved": await logged(approvals[0]),
        "outcome": await logged(outcome),
        "checkpoint": note,
    }
    text = json.dumps(receipt, indent=2).encode() + b"\n"
    return Download(f"receipt-{args.id}.json", "application/octet-stream", once(text))


async def _signature(call: Call, person: str, signing: Event) -> dict[str, Event]:
    rows = await call.use(Log).of_decision(signing.decision, _FIRST_OF_AN_APPROVAL)
    proof = next(event for row in rows if (event := Event.read(*row)).type == "proof.accepted")
    account, used = f"principals/{person}", _facts(proof)["passkey"]["id"]
    passkeys = await _events(call, account, ["passkey.added"], proof.seq)
    return {
        "person": (await _events(call, account, ["person.added"]))[0],
        "passkey": next(event for event in passkeys if _facts(event)["id"] == used),
        "proof": proof,
    }


async def _events(
    call: Call, resource: str, types: Sequence[str], before: int = END
) -> list[Event]:
    """Newest first."""
    query = Query([[f"under {resource}"], [f"type {kind}" for kind in types]], before=before)
    rows = await call.use(Log).pick(await call.use(Index).find(query), 2**16)
    return [Event.read(row["body"], row["data"]) for row in reversed(rows)]


def _facts(event: Event) -> JsonObject:
    if event.data is None:
        raise Conflict(f"The data of event {event.seq} has been erased, so there is no receipt.")
    return event.data
