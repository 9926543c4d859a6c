"""Has the log prove itself: an export, and checkpoints."""

from base64 import b64encode
from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from vyre_kernel.contract import Args, Call, Download, Kind, Log
from vyre_modules.audit.manifest import module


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
