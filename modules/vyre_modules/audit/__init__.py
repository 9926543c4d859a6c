"""The log, for people: read it, export it, and have it prove that it has only grown."""

from base64 import b64encode
from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from vyre_kernel.contract import (
    Args,
    Call,
    Download,
    Identity,
    JsonObject,
    Kind,
    Log,
    Module,
    from_json,
    iso_time,
    roles,
)

module = Module("audit", services={Identity, Log})
module.allow([roles.AUDITOR], [Kind.READ], "log")
module.allow(roles.RESTRICTED, [Kind.READ], "checkpoints")


class Paging(Args):
    cursor: Annotated[str, Field(pattern=r"^[0-9]{1,18}$")] | None = None
    """From the page before."""
    limit: Annotated[int, Field(ge=1, le=200)] = 50


class EventView(TypedDict):
    seq: int
    time: str
    type: str
    chain: list[dict[str, str]]
    resource: str
    decision: str
    data: JsonObject | None


class Events(TypedDict):
    events: list[EventView]
    cursor: str | None


@module.tool(name="log.list", kind=Kind.READ, resource="log", person_only=True)
async def list_(call: Call, args: Paging) -> Events:
    """List events, newest first. The `data` of an erased event is null."""
    events: list[EventView] = []
    log = call.use(Log)
    last = int(args.cursor) - 1 if args.cursor else log.size
    for body, data in reversed(await log.after(max(last - args.limit, 0), min(args.limit, last))):
        event = from_json(body)
        events.append(
            {
                "seq": event["seq"],
                "time": iso_time(event["time"]),
                "type": event["type"],
                "chain": call.use(Identity).describe(event["chain"]),
                "resource": event["resource"],
                "decision": event["decision"],
                "data": data and from_json(data),
            }
        )
    more = events and events[-1]["seq"] > 1
    return {"events": events, "cursor": str(events[-1]["seq"]) if more else None}


@module.tool(name="log.export", kind=Kind.READ, resource="log", person_only=True)
async def export(call: Call, args: Args) -> Download:
    """Download the whole log, one event a line, ending with a signed checkpoint."""
    return Download("vyre-log.jsonl", "application/jsonl", call.use(Log).export())


class Since(Args):
    since: Annotated[int, Field(ge=0)] = 0
    """The size of the newest checkpoint that you hold."""


class Witness(TypedDict):
    checkpoint: str
    key: str
    proof: list[str]


@module.tool(name="log.checkpoint", kind=Kind.READ, resource="checkpoints")
async def checkpoint(call: Call, args: Since) -> Witness:
    """Get a signed checkpoint, and the proof that it extends one of an earlier size."""
    log = call.use(Log)
    size, note = await log.publish()
    proof = [b64encode(node).decode() for node in await log.consistency(args.since, size)]
    return {"checkpoint": note, "key": str(log.key), "proof": proof}
